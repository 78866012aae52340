//! The probes that list a server's resources, templates and prompts, and then ask for each.

use rehearsal_wire::jsonrpc::METHOD_NOT_FOUND;
use serde_json::{Value, json};

use super::lists::paged;
use super::probe::{Miss, Probe};
use crate::base::{DOES_NOT_APPLY, HostErrorKind, excerpt};
use crate::mcp::rules;
use crate::mcp::session::Session;

/// How many of each kind are read.
const LIMIT: usize = 20;
/// How many of the rest are named.
const NAMED: usize = 5;
/// The value of each variable of a template, and of each argument that a prompt requires.
const MADE_UP: &str = "rehearsal";

/// One of the things that a server lists.
struct Kind {
    capability: &'static str,
    list: &'static str,
    key: &'static str,
    /// The member that tells one from another.
    name: &'static str,
    plural: &'static str,
    ask: fn(&str, &Value) -> Ask,
}

struct Ask {
    method: &'static str,
    params: Value,
    is_made_up: bool,
}

const TEMPLATES: &str = "resources/templates/list";
const KINDS: [Kind; 3] = [
    Kind {
        capability: "resources",
        list: "resources/list",
        key: "resources",
        name: "uri",
        plural: "resources",
        ask: |uri, _| read(uri, false),
    },
    Kind {
        capability: "resources",
        list: TEMPLATES,
        key: "resourceTemplates",
        name: "uriTemplate",
        plural: "templates",
        ask: |template, _| read(&expanded(template), true),
    },
    Kind {
        capability: "prompts",
        list: "prompts/list",
        key: "prompts",
        name: "name",
        plural: "prompts",
        ask: get,
    },
];

pub(super) async fn all(probe: &mut Probe<'_>) {
    let run = probe.run;
    for kind in &KINDS {
        if !probe.declares(kind.capability) {
            continue;
        }
        let list = async |it: &Session| match it.list(kind.list, kind.key).await {
            // Clients take that for having none.
            Err(error) if kind.list == TEMPLATES && error.code() == Some(METHOD_NOT_FOUND) => {
                Ok(Vec::new())
            }
            listed => paged(run, listed),
        };
        match probe.step(&rules::LISTS, list).await {
            Some(items) => each(probe, kind, &items).await,
            None => run.skip(
                &rules::READS,
                format!("its {} could not be listed", kind.plural),
            ),
        }
    }
    if probe.session.is_some() {
        run.skip_unjudged(&[&rules::READS], DOES_NOT_APPLY);
    }
}

async fn each(probe: &mut Probe<'_>, kind: &Kind, items: &[Value]) {
    // One without a name is off the schema, which has been recorded.
    let items = Vec::from_iter(
        items
            .iter()
            .filter_map(|it| Some((it[kind.name].as_str()?, it))),
    );
    let (mut refused, mut tried) = (Vec::new(), 0);
    for (name, item) in items.iter().take(LIMIT) {
        let mut is_lost = probe.session.is_none();
        let step = async |session: &Session| {
            tried += 1;
            let outcome = fetch(session, name, (kind.ask)(name, item)).await;
            is_lost = matches!(outcome, Err(Miss::Failed(_)));
            refused.extend(matches!(outcome, Err(Miss::Untried(_))).then_some(*name));
            outcome
        };
        probe.step(&rules::READS, step).await;
        // Each of the others might take as long to fail.
        if is_lost {
            break;
        }
    }
    let left = Vec::from_iter(items[tried..].iter().map(|(name, _)| *name));
    let why = if tried == LIMIT {
        format!("as only the first {LIMIT} are")
    } else {
        "as the server stopped answering".into()
    };
    let unread = [(refused, "for want of real values"), (left, &*why)];
    let unread = unread.iter().filter(|(names, _)| !names.is_empty());
    let unread =
        Vec::from_iter(unread.map(|(names, why)| format!("not read, {why}: {}", some(names))));
    if !unread.is_empty() {
        // A row of its own, since a pass for the others would hide it.
        (probe.run.about(kind.plural)).skip(&rules::READS, unread.join("; "));
    }
}

/// The watch judges the result.
async fn fetch(session: &Session, name: &str, ask: Ask) -> Result<(), Miss> {
    let Err(error) = session.request(ask.method, ask.params).await else {
        return Ok(());
    };
    let error = error.during(format!("`{}`", excerpt(name)));
    // A client may fetch such a resource from the web by itself.
    let is_on_the_web = name.starts_with("https://");
    Err(match error.kind {
        HostErrorKind::Plugin if error.code() == Some(METHOD_NOT_FOUND) && !is_on_the_web => {
            Miss::Broke(error.message)
        }
        // It may only lack a key or a network here.
        HostErrorKind::Plugin if !ask.is_made_up => Miss::Doubt(error.message),
        HostErrorKind::Plugin | HostErrorKind::Refused => Miss::Untried(DOES_NOT_APPLY.into()),
        _ => error.into(),
    })
}

fn some(names: &[&str]) -> String {
    let shown = Vec::from_iter(names.iter().take(NAMED).map(excerpt)).join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn read(uri: &str, is_made_up: bool) -> Ask {
    Ask {
        method: "resources/read",
        params: json!({"uri": uri}),
        is_made_up,
    }
}

fn get(name: &str, prompt: &Value) -> Ask {
    let arguments = prompt["arguments"].as_array().into_iter().flatten();
    let required = arguments.filter(|it| it["required"] == true);
    let arguments =
        Value::from_iter(required.filter_map(|it| Some((it["name"].as_str()?, MADE_UP))));
    Ask {
        method: "prompts/get",
        is_made_up: arguments != json!({}),
        params: json!({"name": name, "arguments": arguments}),
    }
}

/// A URI of an RFC 6570 template, with its optional parameters left out.
fn expanded(template: &str) -> String {
    let (mut uri, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{')
        && let Some((expression, after)) = after.split_once('}')
    {
        let values = vec![MADE_UP; expression.split(',').count()];
        uri += before;
        uri += &match expression.chars().next() {
            Some('?' | '&' | ';' | '#') => String::new(),
            Some(mark @ ('/' | '.')) => format!("{mark}{}", values.join(&mark.to_string())),
            _ => values.join(","),
        };
        rest = after;
    }
    uri + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_template_gets_a_value_for_each_variable_that_it_needs() {
        let uri = super::expanded("a://{x}/{+y}{/z,w}{.e}{?q,r}{");
        assert_eq!(uri.replace(super::MADE_UP, "V"), "a://V/V/V/V.V{");
    }
}
