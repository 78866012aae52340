//! Tests a byob plugin as its author would. `cargo test --example byob_plugin` runs the tests, and
//! `cargo run --example byob_plugin` prints its check.

#[cfg(unix)]
const PLUGIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plugins/byob-tally");

#[cfg(unix)]
fn check() -> rehearsal::fakehost::Report {
    let checker = rehearsal::fakehost::Checker::new().call("add", serde_json::json!({"n": 2}));
    checker.path(PLUGIN).block()
}

#[expect(clippy::print_stdout, reason = "the report is the result")]
fn main() {
    #[cfg(unix)]
    println!("{}", check());
}

#[cfg(all(test, unix))]
mod tests {
    use rehearsal::fakehost::byob::Host;
    use serde_json::json;

    use super::PLUGIN;

    #[test]
    fn it_conforms() {
        super::check().assert_passed();
    }

    #[test]
    fn it_adds_up_in_the_unit_of_its_setting() {
        let host = Host::builder()
            .setting("TALLY_UNIT", "m")
            .load(PLUGIN)
            .block()
            .unwrap();
        let add = |n| host.call_tool("add", json!({"n": n})).block().unwrap();
        assert_eq!([add(2), add(3)], ["2 m", "5 m"]);
        assert_eq!(host.view("main").block().unwrap()["text"], "5 m");
        assert_eq!(host.violations(), []);
    }

    #[test]
    fn it_denies_a_negative_amount() {
        let host = Host::load(PLUGIN).block().unwrap();
        let call = json!({"tool": "add", "args": {"n": -1}});
        let verdict = host.hook("before_tool_call", call).block().unwrap();
        assert_eq!(verdict["action"], "deny");
    }

    #[test]
    fn it_reports_after_a_turn() {
        let host = Host::load(PLUGIN).block().unwrap();
        host.event("turn_finished", json!({})).unwrap();
        let notices = host.wait_messages("notice", 1).block();
        assert_eq!(notices[0]["text"], "the tally is 0 kg");
    }
}
