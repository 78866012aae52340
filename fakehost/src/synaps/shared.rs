//! What outlasts each process of one plugin.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rehearsal_support::child::Program;
use rehearsal_support::lock;
use rehearsal_wire::synaps::manifest::Hook;
use serde_json::Value;

use super::Memory;
use super::rules::{PERMISSIONS, RESULTS};
use super::settings::Settings;
use super::subscription::Subscribers;
use crate::base::{HostContext, Rule};

/// All that is settled before a plugin is started.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) id: String,
    /// With no folder and no id given, nobody knows the plugin's own namespace.
    pub(super) is_id_made_up: bool,
    pub(super) program: Program,
    pub(super) settings: Settings,
    pub(super) permissions: Vec<String>,
    /// Those of its manifest. If it lacks one, the test has taken that away.
    pub(super) declared_permissions: Vec<String>,
    /// With no manifest, it is asked about every event.
    pub(super) hooks: Option<Vec<Hook>>,
    /// The `config` of `initialize`.
    pub(super) config: Value,
    /// The plugin's config file.
    pub(super) stored_config: BTreeMap<String, String>,
    pub(super) memories: Vec<Memory>,
    /// Values to keep out of failures' texts.
    pub(super) secrets: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) cx: HostContext,
    pub(super) plan: Plan,
    pub(super) permissions: Mutex<Vec<String>>,
    pub(super) config: Mutex<BTreeMap<String, String>>,
    pub(super) memories: Mutex<Vec<Memory>>,
    pub(super) subscribers: Subscribers,
    pub(super) last_id: AtomicU64,
    /// While a check provokes the plugin, only that check judges what it does.
    pub(super) is_provoked: AtomicBool,
}

impl Shared {
    pub(super) fn new(plan: Plan, cx: HostContext) -> Self {
        plan.secrets.iter().for_each(|it| cx.journal.mask(it));
        Self {
            cx,
            permissions: plan.permissions.clone().into(),
            config: plan.stored_config.clone().into(),
            memories: plan.memories.clone().into(),
            plan,
            subscribers: Subscribers::default(),
            last_id: 0.into(),
            is_provoked: false.into(),
        }
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.plan.settings
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(super) fn is_granted(&self, permission: &str) -> bool {
        lock(&self.permissions).iter().any(|it| it == permission)
    }

    /// It has used a permission that it does not have.
    pub(super) fn lacks(&self, permission: &str, evidence: String) {
        let was_taken_away = (self.plan.declared_permissions.iter()).any(|it| it == permission);
        if was_taken_away {
            return self.cx.provoked_violation(&PERMISSIONS, evidence);
        }
        self.violation(&PERMISSIONS, evidence);
    }

    /// For a result that Synaps takes from the plugin, and then cannot use.
    pub(super) fn judge_result(&self, method: &str, outcome: Result<(), String>) {
        if let Err(why) = outcome {
            self.violation(&RESULTS, format!("in the result of {method}, {why}"));
        }
    }

    pub(super) fn violation(&self, rule: &'static Rule, detail: impl AsRef<str>) {
        if !self.is_provoked.load(Ordering::SeqCst) {
            self.cx.violation(rule, detail);
        }
    }
}
