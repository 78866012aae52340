//! The filters behind which Claude Code drops a valid message: repeats and floods.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::refuse;
use crate::record::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timers {
    pub(crate) idle: Duration,
    pub(crate) repeat_window: Duration,
    pub(crate) burst: u32,
    pub(crate) refill: Duration,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            idle: Duration::from_secs(30),
            repeat_window: Duration::from_secs(30),
            burst: 30,
            refill: Duration::from_secs(2),
        }
    }
}

#[derive(Debug)]
pub(super) struct Delivery {
    pub(super) timers: Timers,
    senders: HashMap<String, Sender>,
}

/// As of its last delivered message.
#[derive(Debug)]
struct Sender {
    content: String,
    at: Instant,
    /// How long it would take to earn the whole burst back, in nanoseconds.
    debt: u128,
}

impl Delivery {
    pub(super) fn new(timers: Timers) -> Self {
        let senders = HashMap::new();
        Self { timers, senders }
    }

    pub(super) fn admit(
        &mut self,
        from: String,
        content: &str,
        at: Instant,
    ) -> Result<(), (Verdict, String)> {
        let Timers {
            repeat_window,
            burst,
            refill,
            ..
        } = self.timers;
        let mut debt = refill.as_nanos();
        if let Some(last) = self.senders.get(&from) {
            let since = at.duration_since(last.at);
            if last.content == content && since < repeat_window {
                let why = format!("the same as the last from {from:?}, within {repeat_window:?}");
                return refuse(Verdict::Repeat, why);
            }
            debt += last.debt.saturating_sub(since.as_nanos());
        }
        if debt > refill.as_nanos() * u128::from(burst) {
            let why = format!("{from:?} is over a burst of {burst}, then one every {refill:?}");
            return refuse(Verdict::RateLimited, why);
        }
        let content = content.to_owned();
        self.senders.insert(from, Sender { content, at, debt });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(messages: &[(u64, &str, &str)]) -> Vec<Option<Verdict>> {
        let (mut delivery, start) = (Delivery::new(Timers::default()), Instant::now());
        let admit = |&(millis, from, content): &(u64, &str, &str)| {
            let at = start + Duration::from_millis(millis);
            delivery
                .admit(from.into(), content, at)
                .err()
                .map(|(verdict, _)| verdict)
        };
        messages.iter().map(admit).collect()
    }

    #[test]
    fn a_repeat_is_dropped_for_thirty_seconds_and_only_for_its_sender() {
        let sent = [
            (0, "a", "x"),
            (1, "b", "x"),
            (29_999, "a", "x"),
            (30_000, "a", "x"),
        ];
        assert_eq!(verdicts(&sent), [None, None, Some(Verdict::Repeat), None]);
    }

    #[test]
    fn thirty_pass_at_once_and_then_one_every_two_seconds() {
        let contents: Vec<String> = (0..30).map(|n| n.to_string()).collect();
        let mut sent: Vec<_> = contents
            .iter()
            .map(|content| (0, "a", &**content))
            .collect();
        sent.extend([
            (0, "a", "p"),
            (0, "b", "q"),
            (1999, "a", "r"),
            (2000, "a", "s"),
            (2001, "a", "t"),
        ]);
        let (got, limited) = (verdicts(&sent), Some(Verdict::RateLimited));
        assert_eq!(got[..30], [None; 30]);
        assert_eq!(got[30..], [limited, None, limited, None, limited]);
    }
}
