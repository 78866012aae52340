//! What a caller got wrong in a request, in words that lead to the plugin at fault.

use rehearsal_support::lock;
use rehearsal_vendors::requests;
use rehearsal_wire::apis::Breach;

use super::{Shared, decide};
use crate::api::Input;
use crate::api::limits::{self, Subject, pairs};
use crate::record::Origin;
use crate::{Api, Caller, Message};

#[derive(Default)]
pub(super) struct Judgement {
    pub(super) violations: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// The vendors name only the first thing that they refuse.
    pub(super) refused_for: Option<Breach>,
}

pub(super) fn judge(
    shared: &Shared,
    api: Api,
    origin: &Origin,
    subject: &Subject<'_>,
) -> Judgement {
    let (mut judgement, mut breaches) = (Judgement::default(), limits::judge(api, subject));
    if origin.side.is_none() {
        let decided = lock(&shared.decided);
        breaches.extend(without_results(api, &decided, subject.input));
        let strays = pairs::stray_results(subject.input).into_iter();
        let own_doing = strays.filter(|id| !decided.spoiled_calls.contains(*id));
        (judgement.violations)
            .extend(own_doing.map(|id| format!("the tool result {id:?} has no call")));
    }
    for breach in breaches {
        let text = describe(shared, origin.caller, &breach);
        if breach.rule.is_certain {
            judgement.violations.push(text);
            judgement.refused_for.get_or_insert(breach);
        } else {
            judgement.warnings.push(text);
        }
    }
    judgement
}

/// A request may name a reply instead of repeating it, and then owes the results of its calls too.
fn without_results(api: Api, decided: &decide::State, input: &Input) -> Vec<Breach> {
    let has_result =
        |id: &str| (input.messages.iter().flat_map(Message::tool_results)).any(|it| it.id == id);
    let named =
        (input.continues.as_ref()).and_then(|id| decided.calls.get(id.strip_prefix("resp_")?));
    let named = named.into_iter().flatten().map(|(id, name)| (id, name));
    let open = pairs::open_calls(api, input)
        .into_iter()
        .map(|it| (&it.id, &it.name));
    (open.chain(named.filter(|(id, _)| !has_result(id))))
        .filter(|(id, _)| !decided.spoiled_calls.contains(*id))
        .map(|(id, name)| pairs::no_result(api, name, id, has_result(id)))
        .collect()
}

fn describe(shared: &Shared, caller: Option<Caller>, breach: &Breach) -> String {
    let Some(tool) = &breach.tool else {
        return breach.to_string();
    };
    let servers = lock(&shared.plugin_servers);
    let owner = requests::owner_of(caller, tool, &servers);
    let owner = owner
        .map(|(server, plugin)| format!(", from the server {server:?} of the plugin {plugin},"));
    format!("the tool {tool:?}{} {breach}", owner.unwrap_or_default())
}
