//! The same plugin in the engine and in our host. Each side takes the same steps and writes down
//! what came of them, and the two accounts have to be equal.
//!
//! They differ on purpose where the engine has a defect; `hazards` has those.

mod cases;
mod direct;
mod ours;
mod shapes;
mod theirs;

use rehearsal::fakehost::synaps::HookEvent;
use rehearsal::fakeplugin::{FakePlugin, FakePluginBuilder, On, Record};
use rehearsal::staging::synaps::{Plugin, Root};
use serde_json::{Value, json};

use crate::engine::ID;
use crate::reaction::{Reaction, fence};

#[derive(Clone, Debug)]
enum Step {
    Tool(&'static str, Value),
    /// A call of `echo` that times out, once the host has read all that the plugin wrote for it.
    Unanswered,
    /// A call of `echo`, after which the transport is lost.
    Last,
    Hook(HookEvent),
    HookNoSpawn(HookEvent),
    Complete,
    Stream,
    Command,
    Info,
    Sidecar,
    Editor,
    /// The plugin's own request.
    Ask(&'static str, Value),
    Shutdown,
}

/// The items of a JSON list.
macro_rules! list {
    ($($json:tt)*) => { serde_json::from_value::<Vec<Value>>(json!([$($json)*])).unwrap() };
}
use list;

fn fake() -> FakePluginBuilder {
    FakePlugin::synaps().provider("lab", ["tiny"])
}

/// One that gives these results, one after another.
fn giving(method: &str, results: &[Value]) -> FakePluginBuilder {
    (results.iter().zip(1..)).fold(fake(), |fake, (result, n)| {
        fake.answer(On::method(method).nth(n), result.clone())
    })
}

fn echo() -> Step {
    Step::Tool("echo", json!("€"))
}

/// A failed call: its broad cause, or the plugin's own words.
fn failure(cause: &str, was_retried: bool) -> Value {
    json!({"error": cause, "was_retried": was_retried})
}

async fn ask(plugin: &FakePlugin, method: &str, params: &Value) -> Value {
    let mut reply = json!(plugin.request(method, params.clone()).await);
    forget_times(&mut reply);
    // The engine sorts memories by a time in whole milliseconds, and leaves ties to chance. So the
    // next request has to come in a later one. No load can make this pause too short.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    reply
}

fn forget_times(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_times),
        Value::Object(members) => {
            if let Some(time) = members.get_mut("timestamp_ms") {
                *time = time.is_u64().into();
            }
            members.values_mut().for_each(forget_times);
        }
        _ => {}
    }
}

/// Each message that the plugin got, and how each launch was made.
fn seen_by(plugin: &FakePlugin) -> Value {
    let launches = plugin.launches();
    let messages = plugin
        .journal()
        .into_iter()
        .filter_map(|record| match record {
            Record::Received {
                launch, message, ..
            } => Some(json!([launch, message])),
            _ => None,
        });
    let made = launches
        .iter()
        .map(|it| json!([it.args(), it.dir, Vec::from_iter(it.env.keys())]));
    let seen = json!([Value::from_iter(made), Value::from_iter(messages)]).to_string();
    let folder = launches
        .first()
        .map_or("<folder>", |it| it.dir.to_str().unwrap());
    let mut seen = serde_json::from_str(&seen.replace(folder, "<folder>")).unwrap();
    forget_times(&mut seen);
    seen
}

/// Gives the account, in which a test can make sure that it tried what it meant to.
async fn assert_same(
    fake: FakePluginBuilder,
    stage: impl Fn(Plugin) -> Plugin,
    steps: &[Step],
) -> Vec<Value> {
    let [theirs, ours] = [fake.clone(), fake].map(FakePluginBuilder::start);
    let root = |fake| {
        Root::builder()
            .plugin(stage(Plugin::new(ID).fake(fake)))
            .build()
    };
    let account = theirs::take(root(&theirs), &theirs, steps).await;
    // The engine's side has set this process's variables, which ours reads too.
    let our_account = ours::take(root(&ours), &ours, steps).await;
    for (n, (ours, theirs)) in our_account.iter().zip(&account).enumerate() {
        let step = n.checked_sub(1).and_then(|n| steps.get(n));
        assert!(
            ours == theirs,
            "at {n}, {step:?}\n  ours: {ours}\nengine: {theirs}"
        );
    }
    assert_eq!(our_account.len(), account.len());
    account
}

pub async fn assert_same_reaction(fake: FakePluginBuilder, reaction: Reaction) {
    let (fake, steps) = match reaction {
        Reaction::Unanswered => {
            let fake = fake.fault(On::any_tool().after_reply(), fence());
            (fake, vec![Step::Unanswered])
        }
        Reaction::LostAfterwards => (fake, vec![Step::Last, Step::Info]),
        _ => (fake, vec![echo(), echo()]),
    };
    assert_same(fake, |it| it, &steps).await;
}
