//! The probes of bad input, and of each way of ending.

use std::sync::atomic::Ordering::SeqCst;

use rehearsal_wire::framing::Framing;
use serde_json::Value;

use super::subject::{Probed, Subject};
use crate::base::{HostError, endings};
use crate::synaps::link::Link;
use crate::synaps::rules;

pub(super) async fn check(subject: &mut Subject<'_>) -> Probed {
    let (run, link) = (subject.run, subject.ready().await?);
    // Synaps ignores the reply. The ticket only keeps it from being taken for a late one.
    let opened = link.open(subject.shared().next_id(), "shutdown", &Value::Null);
    if let Ok((message, _)) = &opened {
        link.process.send(Framing::ContentLength, message);
    }
    let has_ended = endings::exits(run, &rules::SHUTDOWN, &link.process, "`shutdown`").await;
    see_off(subject, &link, has_ended).await;

    bad_input(subject).await?;
    let link = subject.ready().await?;
    subject.provoke();
    let has_ended = endings::exits_on_eof(run, &rules::EXITS_ON_EOF, &link.process).await;
    see_off(subject, &link, has_ended).await;

    let link = subject.ready().await?;
    link.was_told_to_stop.store(true, SeqCst);
    let has_ended = endings::exits_on_sigterm(run, &rules::EXITS_ON_SIGTERM, &link.process).await;
    see_off(subject, &link, has_ended).await;
    Ok(())
}

async fn see_off(subject: &mut Subject<'_>, link: &Link, has_ended: bool) {
    subject.spend();
    if has_ended {
        endings::leaves_no_child(subject.run, &rules::LEAVES_NO_CHILD, &link.process).await;
    }
}

async fn bad_input(subject: &mut Subject<'_>) -> Probed {
    if !subject.has_fence {
        (subject.run).skip(&rules::BAD_INPUT, "it ignores unknown methods");
        return Ok(());
    }
    let frame = Framing::ContentLength.frame(b"nope");
    let inputs = [
        ("the line `nope`", b"nope\n".to_vec()),
        ("a frame that holds `nope`", frame),
    ];
    for (name, bytes) in inputs {
        let link = subject.ready().await?;
        subject.provoke();
        link.process.write(&bytes);
        let outcome = subject.fence().await;
        let evidence = |error: HostError| error.during(format!("after {name}")).brief();
        if !(subject.run).judge(&rules::BAD_INPUT, outcome.map_err(evidence)) {
            subject.spend();
        }
    }
    Ok(())
}
