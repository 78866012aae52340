//! The tests that the author of an MCP server would write. `cargo run --example mcp_plugin` prints
//! its conformance report.

#![allow(clippy::print_stdout, reason = "the report is the result")]

#[cfg(unix)]
fn server() -> std::process::Command {
    let script = "/fixtures/plugins/mcp-notes/server.py";
    std::process::Command::new(env!("CARGO_MANIFEST_DIR").to_owned() + script)
}

fn main() {
    #[cfg(unix)]
    println!("{}", rehearsal::fakehost::mcp::check(server()).block());
}

#[cfg(all(test, unix))]
mod tests {
    use rehearsal::fakehost::{Checker, mcp};
    use serde_json::json;

    use super::server;

    #[test]
    fn finds_a_note_and_reads_it() {
        let host = mcp::Host::spawn(server()).block().unwrap();
        assert_eq!(host.tools().block().unwrap()[0].name, "search");

        let found = host
            .call_tool("search", json!({"text": "ci"}))
            .block()
            .unwrap();
        assert_eq!(found.structured, json!({"uris": ["notes://release"]}));
        let note = host.read_resource("notes://release").block().unwrap();
        assert_eq!(
            note["contents"][0]["text"],
            "Tag the release once CI is green."
        );
        assert_eq!(host.violations(), []);
    }

    #[test]
    fn says_when_a_note_is_missing() {
        let host = mcp::Host::spawn(server()).block().unwrap();
        let error = host.read_resource("notes://lost").block().unwrap_err();
        assert_eq!(error.code(), Some(-32002));
    }

    #[test]
    fn conforms() {
        Checker::new()
            .call("search", json!({"text": "why"}))
            .call("search", json!({"text": 7}))
            .mcp(server())
            .block()
            .assert_passed();
    }
}
