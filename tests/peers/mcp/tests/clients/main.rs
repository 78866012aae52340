//! Every scenario, with each official client in each era that it speaks.

mod driver;
mod over_http;
mod scenarios;

use driver::{Driver, Sdk};
use rehearsal::fakeplugin::{Era, FakePlugin, Record};
use scenarios::{Client, LEGACY, MODERN};
use serde_json::json;

/// A module for each client, with a test for each scenario.
macro_rules! clients {
    ($is_over_http:literal $scenarios:tt $($name:ident: $sdk:ident, $era:ident $own:tt;)+) => {$(
        mod $name {
            use super::*;

            clients!(@each $sdk, $era, $is_over_http: $scenarios);
            clients!(@each $sdk, $era, $is_over_http: $own);
        }
    )+};
    (@each $sdk:ident, $era:ident, $is_over_http:literal: [$($module:ident::$scenario:ident)*]) => {$(
        #[test]
        fn $scenario() {
            $module::$scenario(Client { sdk: Sdk::$sdk, era: Era::$era, is_over_http: $is_over_http });
        }
    )*};
}

clients! {
    false [
        scenarios::lists_and_calls_tools
        scenarios::tells_a_failed_tool_from_a_protocol_error
        scenarios::reads_resources
        scenarios::fills_in_prompts
        scenarios::walks_every_page
        scenarios::hears_progress
        scenarios::cancels_a_call
        scenarios::hears_that_lists_changed
        scenarios::answers_the_servers_requests
        scenarios::reads_replies_that_are_awkward_but_valid
        scenarios::sees_the_server_exit
    ]
    rmcp_legacy: Rmcp, Legacy [];
    rmcp_modern: Rmcp, Modern [];
    npm_v1: NpmV1, Legacy [];
    npm_v2_legacy: NpmV2, Legacy [];
    npm_v2_modern: NpmV2, Modern [];
    python_legacy: Python, Legacy [];
    python_modern: Python, Modern [];
}

clients! {
    true [
        scenarios::hears_progress
        scenarios::cancels_a_call
        scenarios::hears_that_lists_changed
        scenarios::answers_the_servers_requests
        over_http::reads_awkward_streams
    ]
    rmcp_legacy_over_http: Rmcp, Legacy [over_http::resumes_a_stream];
    rmcp_modern_over_http: Rmcp, Modern [
        scenarios::reads_resources over_http::repeats_arguments_in_headers over_http::falls_back_to_a_session
    ];
    npm_v1_over_http: NpmV1, Legacy [over_http::resumes_a_stream];
    python_legacy_over_http: Python, Legacy [over_http::resumes_a_stream];
    npm_v2_modern_over_http: NpmV2, Modern [
        scenarios::reads_resources over_http::repeats_arguments_in_headers over_http::falls_back_to_a_session
    ];
    python_modern_over_http: Python, Modern [
        scenarios::reads_resources over_http::repeats_arguments_in_headers over_http::falls_back_to_a_session
    ];
}

#[test]
fn a_client_of_both_eras_takes_the_one_that_the_fake_is_held_to() {
    for sdk in [Sdk::Rmcp, Sdk::NpmV2, Sdk::Python] {
        for (era, version) in [(Era::Legacy, LEGACY), (Era::Modern, MODERN)] {
            let plugin = FakePlugin::mcp().era(era).start();
            let mut driver = Driver::start(sdk, "auto", &[&plugin]);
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
        assert!(!Driver::start(sdk, "legacy", &[&plugin]).close().success());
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
