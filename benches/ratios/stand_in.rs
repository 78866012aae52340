//! A line written to a program's stdin, and read back from its stdout.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rehearsal::StandIn;
use rehearsal_support::journal::Journal;
use rehearsal_support::standin::{ProcessEvent, Relay, Remote};

use crate::measure::{Outcome, ratio, time};

/// As the toolkit's own fakes answer.
pub(crate) fn on_the_runtime() -> Outcome {
    let journal = Journal::<ProcessEvent>::new("bench").unwrap();
    let echo = |remote: Remote| async move {
        let _ = tokio::io::copy(&mut remote.take_fd(0), &mut remote.take_fd(1)).await;
    };
    let relay = Relay::start(&journal, echo).unwrap();
    let path = relay.dir().join("echo");
    relay.install(&path).unwrap();
    beside_cat(&path)
}

pub(crate) fn by_closure() -> Outcome {
    let echo = StandIn::start("echo", |process| {
        io::copy(&mut process.stdin(), &mut process.stdout()).map(|_| 0)
    });
    beside_cat(echo.path())
}

fn beside_cat(stand_in: &Path) -> Outcome {
    let start = |path: &Path| {
        Command::new(path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let [mut ours, mut cat] = [stand_in, Path::new("cat")].map(start);
    let outcome = ratio(
        (100, 100),
        [
            ("ours", &mut || round_trip(&mut ours)),
            ("cat", &mut || round_trip(&mut cat)),
        ],
    );
    for mut child in [ours, cat] {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    outcome
}

fn round_trip(child: &mut Child) -> Duration {
    const LINE: &[u8] = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";
    let mut back = [0; LINE.len()];
    let elapsed = time(|| {
        child.stdin.as_mut().unwrap().write_all(LINE).unwrap();
        child
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut back)
            .unwrap();
    });
    assert_eq!(back, LINE);
    elapsed
}
