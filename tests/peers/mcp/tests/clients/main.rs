//! Every scenario, with each official client in each era that it speaks.

mod driver;
mod scenarios;

use driver::{Driver, Sdk};
use rehearsal::fakeplugin::{Era, FakePlugin, Record};
use scenarios::{Client, LEGACY, MODERN};
use serde_json::json;

macro_rules! clients {
    ($($name:ident: $sdk:ident, $era:ident;)+) => {$(
        mod $name {
            use super::*;

            clients!(@each $sdk, $era:
                lists_and_calls_tools
                tells_a_failed_tool_from_a_protocol_error
                reads_resources
                fills_in_prompts
                walks_every_page
                hears_progress
                cancels_a_call
                hears_that_lists_changed
                answers_the_servers_requests
                reads_replies_that_are_awkward_but_valid
                sees_the_server_exit
            );
        }
    )+};
    (@each $sdk:ident, $era:ident: $($scenario:ident)+) => {$(
        #[test]
        fn $scenario() {
            scenarios::$scenario(Client { sdk: Sdk::$sdk, era: Era::$era });
        }
    )+};
}

clients! {
    rmcp_legacy: Rmcp, Legacy;
    rmcp_modern: Rmcp, Modern;
    npm_v1: NpmV1, Legacy;
    npm_v2_legacy: NpmV2, Legacy;
    npm_v2_modern: NpmV2, Modern;
    python_legacy: Python, Legacy;
    python_modern: Python, Modern;
}

#[test]
fn a_client_of_both_eras_takes_the_one_that_the_fake_is_held_to() {
    for sdk in [Sdk::Rmcp, Sdk::NpmV2, Sdk::Python] {
        for (era, version) in [(Era::Legacy, LEGACY), (Era::Modern, MODERN)] {
            let plugin = FakePlugin::mcp().era(era).start();
            let mut driver = Driver::start(sdk, "auto", plugin.path());
            assert_eq!(driver.outcome(), Ok(json!(version)), "{sdk:?}");
            assert_eq!(driver.run("tools", json!({}))[0]["name"], "echo");
            assert!(driver.close().success());
            assert_eq!(plugin.calls("server/discover").len(), 1, "{sdk:?}");
            assert_eq!(plugin.violations(), [], "{sdk:?}");
        }
    }
}

#[test]
fn a_legacy_client_cannot_connect_to_a_modern_fake() {
    for sdk in [Sdk::Rmcp, Sdk::NpmV1, Sdk::NpmV2, Sdk::Python] {
        let plugin = FakePlugin::mcp().era(Era::Modern).start();
        assert!(
            !Driver::start(sdk, "legacy", plugin.path())
                .close()
                .success()
        );
        let codes = plugin
            .journal()
            .into_iter()
            .filter_map(|record| match record {
                Record::Sent { message, .. } => Some(message["error"]["code"].clone()),
                _ => None,
            });
        assert_eq!(Vec::from_iter(codes), [-32022], "{sdk:?}");
    }
}
