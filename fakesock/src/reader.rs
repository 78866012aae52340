//! What one connection's bytes amount to. No I/O happens here.

use rehearsal_support::journal::Expectation;

use crate::event::Seen;
use crate::fault::Fault;
use crate::lines::{Line, Lines};
use crate::profile::Judge;
use crate::record::End;

/// Why a connection is read no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Hold,
    Close(End),
}

#[derive(Debug)]
pub(crate) struct Reader {
    lines: Lines,
    fault: Option<(Fault, Expectation)>,
    bytes_read: usize,
    pub(crate) lines_read: usize,
}

impl Reader {
    pub(crate) fn new(judge: &Judge, fault: Option<(Fault, Expectation)>) -> Self {
        Self {
            lines: Lines::new(judge.measure()),
            fault,
            bytes_read: 0,
            lines_read: 0,
        }
    }

    /// The most that the next read may take.
    pub(crate) fn appetite(&self) -> usize {
        match self.fault.as_ref().map(|(fault, _)| *fault) {
            Some(Fault::CloseAfterBytes(n) | Fault::StallAfterBytes(n)) => n - self.bytes_read,
            Some(Fault::ReadSlowly { bytes, .. }) => bytes,
            _ => usize::MAX,
        }
    }

    /// What the fault does now, if its time has come.
    pub(crate) fn due(&self) -> Option<Stop> {
        let (fault, expectation) = self.fault.as_ref()?;
        let stop = match *fault {
            Fault::CloseAfterBytes(n) if self.bytes_read == n => Some(Stop::Close(End::Fault)),
            Fault::CloseAfterLines(n) if self.lines_read == n => Some(Stop::Close(End::Fault)),
            Fault::StallAfterBytes(n) if self.bytes_read == n => Some(Stop::Hold),
            Fault::StallAfterLines(n) if self.lines_read == n => Some(Stop::Hold),
            Fault::ReadSlowly { .. } => None,
            _ => return None,
        };
        expectation.reach();
        stop
    }

    /// Takes one read's bytes; none is the end of input.
    pub(crate) fn take(
        &mut self,
        mut bytes: &[u8],
        judge: &mut Judge,
        seen: &mut Vec<Seen>,
    ) -> Option<Stop> {
        let (len, at_end) = (bytes.len(), bytes.is_empty());
        while let Some(line) = if at_end {
            self.lines.last()
        } else {
            self.lines.next(&mut bytes)
        } {
            seen.push(judge.judge(&line));
            self.lines_read += 1;
            if line == Line::Overlong && judge.closes_on_overlong() {
                return Some(Stop::Close(End::Overlong));
            }
            // Once the poster has closed, a fault can no longer fire.
            if !at_end && let Some(stop) = self.due() {
                return Some(stop);
            }
        }
        self.bytes_read += len;
        if at_end {
            Some(Stop::Close(End::PosterClosed))
        } else {
            self.due()
        }
    }

    /// The start of a line whose end has not come.
    pub(crate) fn unfinished(&self) -> &[u8] {
        self.lines.unfinished()
    }

    /// What is left to record when reading stops.
    pub(crate) fn stop(&self, stop: Stop) -> impl Iterator<Item = Seen> + use<> {
        let partial = Some(self.unfinished()).filter(|partial| !partial.is_empty());
        let partial =
            partial.map(|bytes| Seen::Partial(String::from_utf8_lossy(bytes).into_owned()));
        partial.into_iter().chain([match stop {
            Stop::Hold => Seen::Held,
            Stop::Close(end) => Seen::Done(end),
        }])
    }
}

#[cfg(test)]
mod tests {
    use rehearsal_support::journal::Journal;

    use super::*;
    use crate::Profile;
    use crate::event::Event;
    use crate::profile::Timers;

    fn read(
        profile: Profile,
        fault: Fault,
        mut bytes: &[u8],
        mut size: impl FnMut() -> usize,
    ) -> Vec<Seen> {
        let mut judge = Judge::new(profile, "t".into(), "s".into(), Timers::default());
        let expectation = Journal::<Event>::new("").unwrap().expect("");
        let (mut reader, mut seen) = (Reader::new(&judge, Some((fault, expectation))), Vec::new());
        let mut stop = reader.due();
        while stop.is_none() {
            let read;
            (read, bytes) = bytes.split_at(size().min(reader.appetite()).min(bytes.len()));
            stop = reader.take(read, &mut judge, &mut seen);
        }
        seen.extend(reader.stop(stop.unwrap()));
        seen
    }

    #[test]
    fn any_split_of_any_bytes_is_recorded_alike_under_any_fault() {
        let pieces: [&[u8]; 8] = [
            br#"{"type":"auth","token":"t"}"#,
            r#"{"type":"user","message":{"role":"user","content":"é"}}"#.as_bytes(),
            b"\n",
            b"\n",
            b"\r\n",
            b"\r",
            b"\xff",
            b"\xef\xbb\xbf",
        ];
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let bytes = [(); 10]
                .map(|()| pieces[rng.usize(..pieces.len())])
                .concat();
            let fault = [
                Fault::CloseAfterBytes(rng.usize(..200)),
                Fault::StallAfterBytes(rng.usize(..200)),
                Fault::CloseAfterLines(rng.usize(..6)),
                Fault::StallAfterLines(rng.usize(..6)),
            ][rng.usize(..4)];
            let profile = [Profile::Strict, Profile::Claude][rng.usize(..2)];
            assert_eq!(
                read(profile, fault, &bytes, || rng.usize(1..9)),
                read(profile, fault, &bytes, || usize::MAX),
                "{profile:?} {fault:?} {}",
                bytes.escape_ascii()
            );
        }
    }
}
