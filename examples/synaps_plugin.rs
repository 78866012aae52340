//! The tests that the author of a Synaps plugin would write. Running it prints the plugin's check.

use std::process::ExitCode;

use rehearsal::fakehost::{Checker, Report};
use serde_json::json;

const TALLY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plugins/synaps-tally");

fn check() -> Report {
    let checker = Checker::new().call("add", json!({"n": 2}));
    checker.path(TALLY).block()
}

#[expect(clippy::print_stdout, reason = "the report is this program's output")]
fn main() -> ExitCode {
    let report = check();
    println!("{report}");
    ExitCode::from(u8::from(!report.passed()))
}

#[cfg(test)]
mod tests {
    use rehearsal::fakehost::synaps::{CommandEvent, HookEvent, HookResult};
    use rehearsal::fakehost::{self, synaps};

    use super::*;

    #[test]
    fn it_conforms() {
        fakehost::check(TALLY).block().assert_passed();
        check().assert_passed();
    }

    #[test]
    fn it_adds() {
        let host = synaps::Host::load(TALLY).block().unwrap();
        let add = |n| host.call_tool("add", json!({"n": n})).block().unwrap();
        assert_eq!([add(2), add(3)], [json!(2), json!(5)]);
        assert_eq!(host.memories()[1].content, "3");
        assert_eq!(host.violations(), []);
    }

    #[test]
    fn it_keeps_to_its_limit() {
        let builder = synaps::Host::builder().setting("limit", "1");
        let host = builder.load(TALLY).block().unwrap();
        let error = host.call_tool("add", json!({"n": 2})).block().unwrap_err();
        assert_eq!(error.reply.unwrap().message, "2 is over the limit of 1");
    }

    #[test]
    fn the_total_survives_a_restart() {
        let host = synaps::Host::load(TALLY).block().unwrap();
        host.call_tool("add", json!({"n": 2})).block().unwrap();
        host.force_shutdown().block();
        assert_eq!(host.call_tool("add", json!({"n": 1})).block(), Ok(json!(3)));
        assert_eq!(host.restart_count(), 1);
    }

    #[test]
    fn its_command_shows_what_it_remembers() {
        let builder = synaps::Host::builder().memory("7", ["step"]);
        let host = builder.load(TALLY).block().unwrap();
        let content = "The total is 7.".into();
        assert_eq!(
            host.command("tally", []).block().unwrap().events,
            [CommandEvent::Text { content }, CommandEvent::Done]
        );
    }

    #[test]
    fn it_keeps_sums_out_of_the_shell() {
        let host = synaps::Host::load(TALLY).block().unwrap();
        let before = |command| {
            let event = HookEvent::before_tool_call("bash", json!({"command": command}));
            host.hook(event).block()
        };
        assert!(matches!(before("expr 1 + 1"), HookResult::Block { .. }));
        assert_eq!(before("ls"), HookResult::Continue);
        // A hook that fails also continues, but leaves a violation.
        assert_eq!(host.violations(), []);
    }
}
