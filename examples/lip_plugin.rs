//! Tests a LIP backend plugin as its author would: from the plugin's own package, which is
//! `fixtures/plugins/lip-shout`, so that cargo builds it first. `cargo test --test lip_plugin` runs it.

#![cfg(unix)]

use rehearsal::fakehost::lip::Host;
use rehearsal::fakehost::{Checker, Outcome};
use rehearsal::staging::lip::{Plugin, Root};
use serde_json::json;

fn root() -> Root {
    let plugin = Plugin::new("org.example.shout").export("shout");
    Root::builder()
        .plugin(plugin.executable(env!("CARGO_BIN_EXE_lip-shout")))
        .build()
}

#[test]
fn it_shouts_the_prompt_back() {
    let root = root();
    let host = Host::load(root.path()).block().unwrap();
    let answer = host.execute(host.invocation("capitals", "who is there"));
    let answer = answer.block().unwrap();
    assert_eq!(answer.text(), "WHO IS THERE!");
    assert_eq!(answer.usage().unwrap().output_tokens, Some(3));
    host.shutdown().block().unwrap();
    assert_eq!(host.violations(), []);
}

#[test]
fn its_config_sets_the_ending() {
    let root = root();
    let load = |config| Host::builder().config(config).load(root.path()).block();
    let host = load("ending: '?'").unwrap();
    let answer = host.execute(host.invocation("capitals", "why")).block();
    assert_eq!(answer.unwrap().text(), "WHY?");
    assert!(
        load("volume: 11")
            .unwrap_err()
            .message
            .contains("the only setting is")
    );
}

#[test]
fn an_unknown_model_fails_the_request_but_does_not_get_it_killed() {
    let root = root();
    let host = Host::load(root.path()).block().unwrap();
    let failure = host
        .execute(host.invocation("whispers", "hi"))
        .block()
        .unwrap_err();
    assert_eq!((&*failure.code, failure.killed), ("not_found", false));
}

#[test]
fn it_conforms() {
    let root = root();
    // Naming the kind allows Execute, which costs nothing with this plugin.
    let report = Checker::new()
        .call("shout", json!({}))
        .path(root.path())
        .block();
    report.assert_passed();
    assert_eq!(report.ids(Outcome::Warn), [""; 0], "{report}");
}
