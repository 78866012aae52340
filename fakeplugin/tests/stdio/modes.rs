use std::time::Duration;

use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, Protocol};
use serde_json::json;

use crate::STDIO;
use crate::host::Host;

#[test]
fn every_mode_fires_for_a_host_that_opens_lists_and_calls() {
    for protocol in STDIO {
        for mode in Mode::all(protocol) {
            // Dropping it checks that each of the mode's faults fired.
            let plugin = FakePlugin::builder(protocol)
                .mode(mode)
                .allow_violations()
                .start();
            let mut host = Host::launch(&plugin);
            host.open();
            if protocol == Protocol::Mcp {
                host.request(1, "tools/list", json!({}));
            }
            host.echo(2);
            let faults = match mode {
                Mode::Valid => 0,
                Mode::SplitWrite | Mode::CutFrame | Mode::BlockedCancel | Mode::LeavesChild => 2,
                Mode::IgnoresShutdown | Mode::IgnoresSigterm => 2,
                _ => 1,
            };
            assert_eq!(
                plugin.wait_fired(faults).block().is_empty(),
                mode == Mode::Valid,
                "{protocol} {mode}"
            );
        }
    }
}

#[test]
fn a_time_in_a_report_is_in_milliseconds() {
    let faults = [
        Fault::Delay(Duration::from_secs(2)),
        Fault::Drip {
            bytes: 1,
            pause: Duration::MAX,
        },
    ];
    assert_eq!(
        json!(faults),
        json!([{"delay": 2000}, {"drip": {"bytes": 1, "pause": u64::MAX}}])
    );
}

#[test]
fn the_names_of_the_modes_are_stable() {
    let names = |protocol| Vec::from_iter(Mode::all(protocol).into_iter().map(Mode::name));
    let common = "valid banner bom split_write drip invalid_utf8 malformed_frame cut_frame large_reply \
        endless_line error no_reply slow_output duplicate_reply reorder wrong_id retyped_id \
        early_notification notification_flood slow_start process_exit crash_once crash_loop exit_when_idle \
        killed closed_stdout stops_reading stderr_flood ignores_eof ignores_sigterm leaves_child";
    for (protocol, own) in [
        (
            Protocol::Mcp,
            "crlf blocked_cancel wrong_version endless_cursor",
        ),
        (
            Protocol::Synaps,
            "bare_lf wrong_length missing_length unframed at_limit oversize wrong_version ignores_shutdown",
        ),
        (
            Protocol::Byob,
            "crlf at_limit oversize blocked_cancel ignores_shutdown",
        ),
    ] {
        let (mut found, mut expected) = (
            names(protocol),
            Vec::from_iter(common.split(' ').chain(own.split(' '))),
        );
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{protocol}");
    }
    for mode in Protocol::ALL
        .iter()
        .flat_map(|&protocol| Mode::all(protocol))
    {
        assert_eq!(
            (json!(mode), mode.name().parse()),
            (json!(mode.name()), Ok(mode))
        );
    }
}

#[test]
fn lip_has_the_modes_of_its_own_fake_first_and_then_those_that_suit_grpc() {
    let own = "valid malformed_frame slow_output blocked_cancel process_exit commit_then_fail \
        duplicate_terminal oversize shutdown unknown_event_kind secret_terminal exact_reasoning_event \
        unauthorized_peer";
    let shared = "drip invalid_utf8 cut_frame wrong_length large_reply at_limit error no_reply \
        duplicate_reply reorder wrong_version notification_flood slow_start crash_once crash_loop \
        exit_when_idle killed closed_stdout stops_reading stderr_flood ignores_eof ignores_shutdown \
        ignores_sigterm leaves_child";
    let names = Vec::from_iter(Mode::all(Protocol::Lip).into_iter().map(Mode::name));
    assert_eq!(names.join(" "), format!("{own} {shared}"));
}
