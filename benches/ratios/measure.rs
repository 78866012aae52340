//! Timing two things in turn, so that a busy machine slows both.

use std::fmt;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    pub(crate) fn is_met_by(self, ratio: f64) -> bool {
        match self {
            Self::AtLeast(least) => ratio >= least,
            Self::AtMost(most) => ratio <= most,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, ">= {least}"),
            Self::AtMost(most) => write!(f, "<= {most}"),
        }
    }
}

pub(crate) struct Outcome {
    pub(crate) ratio: f64,
    pub(crate) detail: String,
}

/// How long `work` takes. What it gives is dropped afterwards.
pub(crate) fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let _result = work();
    started.elapsed()
}

/// The median time of the first over that of the second. They take turns, `batch` samples at a time,
/// after one turn each to warm up.
pub(crate) fn ratio(
    (turns, batch): (usize, usize),
    mut sides: [(&str, &mut dyn FnMut() -> Duration); 2],
) -> Outcome {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..=turns {
        for ((_, sample), samples) in sides.iter_mut().zip(&mut samples) {
            samples.extend((0..batch).map(|_| sample()));
        }
    }
    let [first, second] = samples.map(|mut samples| {
        let samples = &mut samples[batch..];
        samples.sort();
        samples[samples.len() / 2]
    });
    Outcome {
        ratio: first.as_secs_f64() / second.as_secs_f64(),
        detail: format!("{} {first:.1?}, {} {second:.1?}", sides[0].0, sides[1].0),
    }
}
