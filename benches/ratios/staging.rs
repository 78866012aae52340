//! Building a root from a fake, beside a plain copy of that fake's executable.

use rehearsal::Scratch;
use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal::staging::lip::Root;

use crate::measure::{Outcome, ratio, time};

pub(crate) fn fake() -> Outcome {
    let (source, dir) = (FakeBackend::start(Mode::Valid), Scratch::new("bench"));
    let (executable, copy) = (source.path(), dir.path().join("copy"));
    let mut ours = || {
        // A new fake each time, as in a test: its first staging also sets up its socket.
        let backend = FakeBackend::start(Mode::Valid);
        time(|| Root::builder().fake(&backend).build())
    };
    let mut plain = || {
        let elapsed = time(|| std::fs::copy(executable, &copy).unwrap());
        std::fs::remove_file(&copy).unwrap();
        elapsed
    };
    ratio((300, 1), [("staging", &mut ours), ("copy", &mut plain)])
}
