//! The engine's extension manager, pointed at a staged root.

use std::env;
use std::sync::Arc;

use agent_engine::ToolRegistry;
use agent_engine::extensions::hooks::HookBus;
use agent_engine::extensions::manager::ExtensionManager;
use agent_engine::extensions::runtime::process::{
    ProviderCompleteParams, ProviderCompleteResult, ProviderStreamEvent,
};
use agent_engine::extensions::runtime::{ExtensionHandler, InvokeCommandEvent};
use rehearsal::Scratch;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::synaps::Root;
use serde_json::{Value, json};
use tokio::sync::{RwLock, mpsc};

/// The id that a root gives its fake.
pub const ID: &str = "fake";
pub const TOOL_TIMEOUT: &str = "Extension 'fake' method 'tool.call' timed out after 120s";

pub struct Engine {
    pub manager: ExtensionManager,
    pub root: Root,
    _home: Scratch,
}

impl Engine {
    /// The engine reads its settings from this process's environment, which this replaces.
    pub fn new(root: Root) -> Self {
        let mode = env::var("NEXTEST_EXECUTION_MODE");
        assert_eq!(
            mode.as_deref(),
            Ok("process-per-test"),
            "run scripts/test --peer synaps"
        );
        let home = Scratch::new("home");
        let is_kept = |name: &str| {
            ["REHEARSAL_", "NEXTEST_", "TMPDIR"]
                .iter()
                .any(|ours| name.starts_with(ours))
        };
        let inherited = env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(is_kept));
        // SAFETY: this process runs one test, whose other threads read variables only through std.
        unsafe {
            inherited.for_each(|(name, _)| env::remove_var(name));
            env::set_var("HOME", home.path());
            root.env()
                .into_iter()
                .for_each(|(name, value)| env::set_var(name, value));
        }
        env::set_current_dir(home.path()).unwrap();
        let tools = Arc::new(RwLock::new(ToolRegistry::empty()));
        let manager = ExtensionManager::new_with_tools(Arc::new(HookBus::new()), tools);
        Self {
            manager,
            root,
            _home: home,
        }
    }

    pub fn staging(plugin: &FakePlugin) -> Self {
        Self::new(Root::builder().fake(plugin).build())
    }

    pub async fn load(plugin: &FakePlugin) -> Self {
        Self::staging(plugin).loaded().await
    }

    pub async fn loaded(mut self) -> Self {
        assert_eq!(self.discover().await, (vec![ID.to_owned()], vec![]));
        self
    }

    /// The ids that loaded, and the reasons for which others did not.
    pub async fn discover(&mut self) -> (Vec<String>, Vec<String>) {
        let (loaded, failed) = self.manager.discover_and_load().await;
        (
            loaded,
            failed.into_iter().map(|failure| failure.reason).collect(),
        )
    }

    pub fn extension(&self) -> Arc<dyn ExtensionHandler> {
        self.manager.user_action_handler(ID).unwrap()
    }

    pub async fn echo(&self, input: &str) -> Result<Value, String> {
        self.extension().call_tool("echo", json!(input)).await
    }

    pub async fn complete(&self) -> Result<ProviderCompleteResult, String> {
        self.extension()
            .provider_complete(completion_params())
            .await
    }

    pub async fn stream(
        &self,
    ) -> (
        Result<ProviderCompleteResult, String>,
        Vec<ProviderStreamEvent>,
    ) {
        let (sink, mut received) = mpsc::channel(64);
        let result = self
            .extension()
            .provider_stream(completion_params(), sink)
            .await;
        (
            result,
            std::iter::from_fn(|| received.try_recv().ok()).collect(),
        )
    }

    pub async fn command(&self) -> (Result<Value, String>, Vec<InvokeCommandEvent>) {
        let args = vec!["one".into(), "two".into()];
        let (result, report) = self
            .manager
            .invoke_command_collected(ID, "count", args, "r1")
            .await;
        (result, report.events)
    }
}

fn completion_params() -> ProviderCompleteParams {
    ProviderCompleteParams {
        provider_id: "lab".into(),
        model_id: "tiny".into(),
        model: "fake:lab:tiny".into(),
        messages: vec![Arc::new(json!({"role": "user", "content": "hi"}))],
        system_prompt: None,
        tools: Vec::new(),
        temperature: None,
        max_tokens: Some(5),
        thinking_budget: 0,
    }
}

pub fn text_delta(text: &str) -> ProviderStreamEvent {
    ProviderStreamEvent::TextDelta { text: text.into() }
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}
