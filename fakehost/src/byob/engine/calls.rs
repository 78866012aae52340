//! What byob's engine asks of a backend: tools, hooks, views and events. With a manifest, only
//! what that declares.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_wire::byob::manifest::{EVENTS, FILE, Hook, Run, View, is_inside};
use rehearsal_wire::byob::{messages, shapes};
use serde_json::Value;

use super::Engine;
use crate::base::{HostError, HostErrorKind};
use crate::byob::rules::RESULTS;

const HOOK_TIMEOUT: Duration = Duration::from_secs(2);

fn refused(cause: String) -> HostError {
    HostErrorKind::Refused.because(cause)
}

/// The one among those that the manifest gives the backend whose name is `wanted`.
fn declared<'a, T>(
    kind: &str,
    wanted: &str,
    all: impl Iterator<Item = &'a T> + Clone,
    name: fn(&T) -> &String,
) -> Result<&'a T, HostError> {
    all.clone().find(|it| name(it) == wanted).ok_or_else(|| {
        let names = Vec::from_iter(all.map(name));
        refused(format!(
            "{FILE} gives the backend no {kind} {wanted:?}, only {names:?}"
        ))
    })
}

fn fields(given: Value) -> Result<Value, HostError> {
    match given {
        Value::Object(_) | Value::Null => Ok(given),
        _ => Err(refused(format!("fields are an object, not {given}"))),
    }
}

impl Engine {
    pub(in crate::byob) fn longest_timeout(&self) -> Duration {
        let hooks = self.plugin.manifest.iter().flat_map(|it| &it.hooks);
        let hooks = hooks
            .map(Some)
            .chain([None])
            .map(|it| self.hook_timeout(it));
        hooks.fold(self.options.timeout, Duration::max)
    }

    fn hook_timeout(&self, hook: Option<&Hook>) -> Duration {
        let declared = hook.map(|hook| Duration::from_millis(hook.timeout_ms));
        (self.options.hook_timeout.or(declared)).unwrap_or(HOOK_TIMEOUT)
    }

    pub(in crate::byob) fn event(
        self: &Arc<Self>,
        name: &str,
        given: Value,
    ) -> Result<(), HostError> {
        let closed = self.change(|state| state.replies.closed());
        if EVENTS.contains(&name) && !self.wants(name) {
            let unwanted = || refused(format!("the backend is not subscribed to {name}"));
            return Err(closed.unwrap_or_else(unwanted));
        }
        self.send(messages::event(name, &self.workspace, fields(given)?))
    }

    pub(in crate::byob) async fn call_tool(
        self: &Arc<Self>,
        name: &str,
        args: Value,
    ) -> Result<Value, HostError> {
        if let Some(manifest) = &self.plugin.manifest {
            let served = manifest.tools.iter().filter(|it| it.run == Run::Backend);
            declared("tool", name, served, |it| &it.name)?;
        }
        let params = messages::tool(name, &self.workspace, args);
        let result = self.request("tool", params, self.options.timeout).await?;
        let about = |flaw| format!("the result of {name}: {flaw}");
        for file in result["files"].as_array().into_iter().flatten() {
            let is_there = |path| is_inside(path) && self.workspace.join(path).is_file();
            if !file.as_str().is_some_and(is_there) {
                let flaw = format!("{file} is not a file within the workspace");
                self.cx.violation(&RESULTS, about(flaw));
            }
        }
        if let Err(flaw) = self.card(&result) {
            self.change(|state| self.breach(state, &RESULTS, &about(flaw)));
        }
        Ok(result)
    }

    fn card(&self, result: &Value) -> Result<(), String> {
        let Some(card) = result.get("card").filter(|card| card.is_object()) else {
            return Ok(());
        };
        let named = result["card_view"].as_str();
        let fits = |view: &&View| view.site == "card" && named.is_none_or(|id| id == view.id);
        let view = (self.plugin.manifest.as_ref()).map(|it| it.views.iter().find(fits));
        match view {
            Some(None) => Err(format!("{FILE} has no view for its card")),
            // A page gets its card as plain data.
            Some(Some(view)) if view.html.is_some() => Ok(()),
            // With no manifest, what has no `type` may be meant for a page.
            None if card.get("type").is_none() => Ok(()),
            _ => shapes::tree(card),
        }
    }

    pub(in crate::byob) async fn hook(
        self: &Arc<Self>,
        event: &str,
        given: Value,
    ) -> Result<Value, HostError> {
        let params = messages::hook(event, &self.workspace, fields(given)?);
        let limit = self.hook_timeout(self.declared_hook(event, &params["tool"])?);
        let verdict = self.request("hook", params, limit).await;
        let verdict = verdict.inspect_err(|error| {
            if matches!(error.kind, HostErrorKind::Plugin | HostErrorKind::TimedOut) {
                let fault = format!("the hook {event} failed: {}", error.message);
                self.change(|state| self.fault(state, &fault));
            }
        })?;
        self.usable(shapes::verdict(event, &verdict))?;
        Ok(verdict)
    }

    fn declared_hook(&self, event: &str, tool: &Value) -> Result<Option<&Hook>, HostError> {
        let Some(manifest) = &self.plugin.manifest else {
            return Ok(None);
        };
        let served = manifest.hooks.iter().filter(|hook| hook.native.is_none());
        declared("hook", event, served.clone(), |it| &it.event)?;
        let mut of_the_event = served.filter(|hook| hook.event == event);
        let takes = |hook: &&Hook| hook.tools.is_empty() || hook.tools.iter().any(|it| tool == it);
        let other_tools = || refused(format!("the hook {event} is not for the tool {tool}"));
        of_the_event.find(takes).map(Some).ok_or_else(other_tools)
    }

    pub(in crate::byob) async fn view(self: &Arc<Self>, id: &str) -> Result<Value, HostError> {
        let view = match &self.plugin.manifest {
            Some(manifest) => {
                let drawn = manifest.views.iter().filter(|it| it.html.is_none());
                declared("view", id, drawn, |it| &it.id)?.clone()
            }
            None => View::pane(id),
        };
        let params = messages::view(&view, &self.workspace);
        let mut tree = self
            .request("view", params, self.options.view_timeout)
            .await?;
        if tree.get("type").is_none() && tree.get("view").is_some() {
            tree = tree["view"].take();
        }
        self.usable(shapes::tree(&tree).map_err(|flaw| format!("the view {id}: {flaw}")))?;
        Ok(tree)
    }

    fn usable(self: &Arc<Self>, shape: Result<(), String>) -> Result<(), HostError> {
        shape.map_err(|flaw| {
            self.change(|state| self.breach(state, &RESULTS, &flaw));
            self.with_stderr(HostErrorKind::Protocol.because(flaw))
        })
    }
}
