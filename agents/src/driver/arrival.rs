//! Gathering after each turn what shows which of the plugins' parts have reached the agent.

use rehearsal_fakemodel::{Request, internal};
use rehearsal_vendors::requests;

use super::comparison::{Seen, compare};
use super::parts::{self, PluginPart};
use super::state::SessionState;

const MOST_SHOWN: usize = 10;

impl SessionState {
    /// Whether this session's agent sent it, and no subagent. Other sessions may share the model.
    pub(super) fn is_own(&self, request: &Request) -> bool {
        let ids = request.session.clone().zip(self.state().id.clone());
        request.subagent.is_none()
            && ids.map_or_else(
                || request.saw(&self.launch.dir.to_string_lossy()),
                |(its, ours)| its == ours,
            )
    }

    pub(super) fn parts(&self) -> Vec<PluginPart> {
        let known = self.state().parts.clone();
        known.unwrap_or_else(|| compare(self, &Seen::default()))
    }

    /// Takes in the `requests` of a turn, and what the agent `printed` in it. Says which parts have
    /// turned out to be missing.
    pub(super) fn judge_parts(
        &self,
        requests: &[Request],
        has_replied: bool,
        printed: &str,
    ) -> Option<String> {
        if self.launch.plugins.is_empty() || !self.launch.is_observed {
            return None;
        }
        let mut own = requests.iter().rev().filter(|it| self.is_own(it));
        let (last, before) = (own.next(), own.next());
        let said = [self.complaint_texts(), vec![printed.into()]].concat();
        let mut state = self.state();
        let mut seen = Seen {
            has_started: last.is_some() || (has_replied && self.launch.url.is_none()),
            previous: before.map_or(state.last_request, |it| it.number),
            commands: state.commands.clone(),
            dropped_tools: state.dropped_tools.clone(),
            said,
            ..Seen::default()
        };
        state.last_request = last.map_or(state.last_request, |it| it.number);
        let body = last
            .zip(state.model.as_ref())
            .and_then(|(it, model)| internal::parsed(model, it.number));
        drop(state);
        let offer = body.as_ref().map(internal::Parsed::for_rules);
        if let Some((request, offer)) = last.zip(offer.as_ref()) {
            let rules = requests::rules(request.caller);
            seen.request = Some((request, offer));
            (seen.skills, seen.subagents) = ((rules.skills)(offer), (rules.subagents)(offer));
        }
        let found = compare(self, &seen);
        let missing = parts::update(self.state().parts.get_or_insert_default(), found);
        let mut lines = Vec::from_iter(missing.iter().take(MOST_SHOWN).map(ToString::to_string));
        let more = missing.len() - lines.len();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
