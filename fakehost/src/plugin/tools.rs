//! How each agent and model API takes the tools of an MCP server.

use rehearsal_vendors::tools::{Fate, is_for_model, offer};
use rehearsal_vendors::{Layout, vendor};
use rehearsal_wire::apis::Breach;

use super::Found;
use crate::base::{Finding, Outcome, Rule, Run, rules};
use crate::mcp::Tool;

/// What the user might call a server that no plugin declares.
const BARE_SERVER: &str = "server";

rules! {
    MCP_TOOLS Must "agents.mcp_tools"
        "Each agent offers each tool to its model, and the model's API takes it. One refused tool fails every request."
        "Use a short name of letters, digits and `_`, and a plain object schema in JSON Schema 2020-12.";
}

/// `declared` is the plugin that has the server, and the server's name in it.
pub(crate) fn judge(run: &Run, declared: Option<(&Found, &str)>, tools: &[Tool]) {
    let tools = Vec::from_iter(
        tools
            .iter()
            .map(|it| &it.json)
            .filter(|it| is_for_model(it)),
    );
    // A bare server, or a plugin in a standard layout, may never meet some of the agents.
    let own = declared.and_then(|(found, _)| found.reader.id.parse::<Layout>().ok());
    let plugin = declared.map(|it| &it.0.plugin).filter(|it| !it.is_project);
    let server = declared.map_or(BARE_SERVER, |it| it.1);
    let agents = Layout::ALL
        .iter()
        .filter(|it| own.is_none_or(|own| own == **it));
    let offers = Vec::from_iter(agents.filter_map(|&agent| {
        let offer = offer(agent, plugin.map(|it| &*it.name), server, &tools)?;
        Some((vendor(agent).title, offer))
    }));
    let report = |is_lost: bool, text: String| {
        let is_failure = is_lost && own.is_some();
        let outcome = if is_failure {
            Outcome::Fail
        } else {
            Outcome::Warn
        };
        match declared.map(|(found, name)| &found.plugin.servers[name].place) {
            Some(at) => run.found(&MCP_TOOLS, Finding::at(&at.file, at.line, outcome, text)),
            None => run.warn(&MCP_TOOLS, text),
        }
    };
    if !tools.is_empty() {
        run.pass(&MCP_TOOLS);
    }
    for (agent, offer) in &offers {
        for breach in &offer.breaches {
            report(
                breach.rule.is_certain,
                format!("{agent} sends all the tools, but {breach}"),
            );
        }
    }
    for (at, tool) in tools.iter().enumerate() {
        let fates = || {
            offers
                .iter()
                .map(|(agent, offer)| (*agent, &offer.fates[at]))
        };
        if fates().any(|(_, fate)| tell(fate).is_some()) {
            let is_refused = |it: &Breach| it.rule.is_certain;
            let is_lost = |it: &Fate| it.dropped.is_some() || it.breaches.iter().any(is_refused);
            let text = format!("the tool {}, {}", tool["name"], by_agent(fates()));
            report(fates().any(|(_, fate)| is_lost(fate)), text);
        }
    }
}

/// Completes "in AGENT: …", unless there is nothing to tell.
fn tell(fate: &Fate) -> Option<String> {
    if let Some(why) = &fate.dropped {
        return Some(format!("it is left out, since it {why}"));
    }
    let changes = fate.changes.iter().map(|it| format!("the agent {it}"));
    let breaches = fate
        .breaches
        .iter()
        .map(|it| format!("it is sent, but {it}"));
    let all = Vec::from_iter(changes.chain(breaches));
    (!all.is_empty()).then(|| all.join(", and "))
}

/// Agents that do the same are named together.
fn by_agent<'a>(fates: impl Iterator<Item = (&'a str, &'a Fate)>) -> String {
    let mut groups = Vec::<(String, Vec<&str>)>::new();
    for (agent, fate) in fates {
        let text = tell(fate).unwrap_or_else(|| "it is sent, and taken".into());
        match groups.iter_mut().find(|it| it.0 == text) {
            Some((_, agents)) => agents.push(agent),
            None => groups.push((text, vec![agent])),
        }
    }
    let told = groups
        .iter()
        .map(|(text, agents)| format!("in {}: {text}", agents.join(", ")));
    Vec::from_iter(told).join("; ")
}

#[cfg(all(test, feature = "schema"))]
mod tests {
    use rehearsal_wire::apis::schema::find;
    use serde_json::json;

    use crate::base::schema::judge;
    use crate::damage::{self, each};

    #[test]
    fn the_apis_rule_on_valid_schemas_agrees_with_a_validator() {
        let text = json!({"type": ["string", "null"], "minLength": 1, "title": "T", "enum": ["a"]});
        let number =
            json!({"type": "number", "exclusiveMinimum": 0, "multipleOf": 2, "deprecated": true});
        let list =
            json!({"type": "array", "items": text, "prefixItems": [true], "uniqueItems": true});
        let schema = json!({
            "type": "object", "properties": {"a": list, "b": {"anyOf": [number, {"not": {}}]}},
            "required": ["a", "b"], "dependentRequired": {"a": ["b"]}, "additionalProperties": false,
        });
        each(
            400,
            |rng| json!({"allOf": [damage::json(rng, &schema)]}),
            |schema| {
                let (ours, theirs) = (find(schema, |it| it.flaw()), judge(schema, None));
                assert_eq!(ours.is_none(), theirs.is_ok(), "{ours:?}, {theirs:?}");
                ours.is_none()
            },
        );
    }
}
