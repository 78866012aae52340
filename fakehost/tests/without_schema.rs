//! What a build without the feature `schema` or `http` cannot do fails, and names the feature.

#![cfg(all(unix, not(feature = "schema")))]

use std::process::Command;

use rehearsal_fakehost::{Checker, Outcome};
use serde_json::json;

const PLUGINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/plugins");

#[test]
#[cfg(not(feature = "http"))]
fn a_url_is_refused() {
    let checking = Checker::new().mcp_url("http://127.0.0.1/mcp");
    let error = checking.fallible().block().unwrap_err().to_string();
    assert!(error.contains("feature `http`"), "{error}");
}

#[test]
fn each_check_that_needs_the_validator_fails() {
    let server = Command::new(format!("{PLUGINS}/mcp-notes/server.py"));
    let calling = Checker::new().call("search", json!({"text": "why"}));
    for (report, ids) in [
        (
            calling.mcp(server),
            &["mcp.tool_schemas", "mcp.named_calls", "mcp.validates_input"][..],
        ),
        (
            Checker::new().path(format!("{PLUGINS}/byob-tally")),
            &["byob.tool_schemas"],
        ),
    ] {
        let report = report.block();
        assert_eq!(report.ids(Outcome::Fail), ids, "{report}");
        for id in ids {
            assert!(
                report.get(id).unwrap().detail.contains("feature `schema`"),
                "{report}"
            );
        }
    }
}
