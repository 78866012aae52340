//! What the engine's manager does not offer: a bare command, and a forced shutdown.

use std::process::Command;
use std::time::Duration;

use agent_engine::extensions::runtime::process::ProcessExtension;
use agent_engine::extensions::runtime::{ExtensionHandler, RestartPolicy};
use rehearsal::fakehost::synaps::{self, Host};
use rehearsal::fakeplugin::{Fault, On};
use serde_json::{Value, json};

use super::{fake, ours, seen_by, theirs};
use crate::engine::{Engine, ID};

#[tokio::test]
async fn a_bare_command_from_a_refused_handshake_to_forced_shutdowns() {
    let fake = fake().fault(On::handshake().once(), Fault::WrongVersion);
    let plugins = [fake.clone().start(), fake.start()];
    let _environment = Engine::staging(&plugins[0]);
    let base_delay = Duration::from_millis(1);
    let policy = RestartPolicy {
        base_delay,
        ..RestartPolicy::default()
    };
    let engine = ProcessExtension::spawn(ID, plugins[0].path().to_str().unwrap(), &[]).await;
    let engine = engine.unwrap().with_restart_policy(policy);
    let policy = synaps::RestartPolicy::default().base_delay(base_delay);
    let builder = Host::builder().id(ID).restart_policy(policy);
    let host = builder
        .uninitialized()
        .spawn(Command::new(plugins[1].path()));
    let host = host.await.unwrap();

    let (root, config) = (std::path::Path::new("/root"), || json!({"n": 1}));
    for step in "look initialize initialize force call force look initialize call".split(' ') {
        let (their_outcome, our_outcome) = match step {
            "initialize" => (
                json!(engine.initialize(Some(root.into()), config()).await.is_ok()),
                json!(host.initialize(Some(root), config()).await.is_ok()),
            ),
            "call" => (
                theirs::told(engine.call_tool("echo", json!(1)).await),
                ours::told(host.call_tool("echo", json!(1)).await),
            ),
            "force" => {
                tokio::join!(engine.force_shutdown(), host.force_shutdown());
                (Value::Null, Value::Null)
            }
            _ => (Value::Null, Value::Null),
        };
        let theirs = theirs::with_state(their_outcome, &engine).await;
        assert_eq!(ours::with_state(our_outcome, &host), theirs, "{step}");
    }
    assert_eq!(host.lifecycle().generation, 6);
    let [theirs, ours] = plugins.each_ref().map(|plugin| seen_by(plugin)[1].take());
    assert_eq!(ours, theirs);
}
