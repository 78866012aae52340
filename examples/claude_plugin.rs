//! Tests a Claude Code plugin as its author would, with no agent. `cargo test --example
//! claude_plugin` runs the tests, and `cargo run --example claude_plugin` prints its check.

#[cfg(unix)]
const PLUGIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plugins/claude-guard");

#[expect(clippy::print_stdout, reason = "the report is the result")]
fn main() {
    #[cfg(unix)]
    println!("{}", rehearsal::fakehost::check(PLUGIN).block());
}

#[cfg(all(test, unix))]
mod tests {
    use rehearsal::fakehost::hooks::{Decision, Event, Host};
    use serde_json::json;

    use super::PLUGIN;

    fn write(path: &str) -> Event {
        Event::new("PreToolUse").tool("Write", json!({"file_path": path, "content": "KEY=1"}))
    }

    #[test]
    fn it_conforms() {
        rehearsal::fakehost::check(PLUGIN).block().assert_passed();
    }

    #[test]
    fn it_refuses_to_write_secrets() {
        let host = Host::load(PLUGIN).block().unwrap();
        let verdict = host.fire(write("api/.env")).block().verdict;
        assert_eq!(verdict.decision, Decision::Block);
        assert_eq!(verdict.reason, "secrets stay out of the repository");
    }

    #[test]
    fn it_lets_the_example_through_on_purpose() {
        let host = Host::load(PLUGIN).block().unwrap();
        let fired = host.fire(write(".env.example")).block();
        assert_eq!(fired.verdict.decision, Decision::Proceed);
    }

    #[test]
    fn it_tells_the_model_the_rule_at_the_start() {
        let host = Host::load(PLUGIN).block().unwrap();
        let verdict = host.fire("SessionStart").block().verdict;
        assert_eq!(
            verdict.context,
            ["Files named .env are written by people only."]
        );
    }
}
