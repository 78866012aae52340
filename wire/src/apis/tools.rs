//! The rules on tools' names and schemas.

use std::collections::BTreeSet;

use serde_json::Value;

use super::rules::{anthropic, gemini, openai};
use super::schema::{COMBINATORS, Node, find, items};
use super::{Api, Breach, Rule};

/// Those of Google's `Schema`, without their underscores and capitals, since it takes both spellings.
const GEMINI_MEMBERS: &str = "additionalproperties anyof default defs description enum example \
    format items maximum maxitems maxlength maxproperties minimum minitems minlength minproperties \
    nullable pattern properties propertyordering ref required title type";

/// A tool that a request declares, other than a vendor's own.
#[derive(Clone, Debug)]
pub struct Tool<'a> {
    /// With its namespace.
    pub name: String,
    /// The schema of its input, or null.
    pub schema: &'a Value,
    /// Whether the vendor is to enforce the schema, which limits what that may hold. For Gemini,
    /// whether it is under `parameters`.
    pub is_strict: bool,
    /// Its index in `tools`, and then in its namespace or group.
    pub index: (usize, Option<usize>),
}

/// Every rule that these tools of one request break.
pub fn judge_tools(api: Api, tools: &[Tool<'_>]) -> Vec<Breach> {
    let mut breaches = Vec::from_iter(match api {
        Api::Anthropic => anthropic_list(tools),
        Api::Chat => too_many(openai::TOOL_COUNT, 128, tools).map(|(rule, cause)| {
            let message = format!(
                "Invalid 'tools': array too long. Expected an array with maximum length 128, \
                but got an array with length {} instead.",
                tools.len()
            );
            (rule.breach(cause, message)).at("tools", "array_above_max_length")
        }),
        Api::Responses => None,
        Api::Gemini => too_many(gemini::TOOL_COUNT, 512, tools).map(|(rule, cause)| {
            rule.breach(cause, "At most 512 function declarations can be specified.")
        }),
    });
    let mut names = BTreeSet::new();
    for tool in tools {
        let own = match api {
            Api::Anthropic => anthropic_tool(tool, !names.insert(&tool.name)),
            Api::Chat | Api::Responses => openai_tool(tool, api == Api::Chat),
            Api::Gemini => gemini_tool(tool),
        };
        breaches.extend(own.into_iter().flatten().map(|breach| Breach {
            tool: Some(tool.name.clone()),
            ..breach
        }));
    }
    breaches
}

/// The rule on a name by which the result of a search refers to one of Anthropic's tools.
pub fn judge_reference(name: &str) -> Option<Breach> {
    let cause = format!(
        "is referred to by a name of {} characters, over 64",
        name.len()
    );
    let message = "tool_name: String should have at most 64 characters";
    (name.len() > 64).then(|| Breach {
        tool: Some(name.into()),
        ..anthropic::TOOL_REFERENCE.breach(cause, message)
    })
}

fn too_many(
    rule: &'static Rule,
    most: usize,
    tools: &[Tool<'_>],
) -> Option<(&'static Rule, String)> {
    let count = tools.len();
    (count > most).then(|| (rule, format!("there are {count} tools, over {most}")))
}

/// What is wrong with a name that may have letters, digits and `others`.
fn name_flaw(name: &str, others: &str, longest: usize) -> Option<String> {
    let odd = (name.chars()).find(|c| !c.is_ascii_alphanumeric() && !others.contains(*c));
    match (odd, name.len()) {
        (Some(odd), _) => Some(format!("with {odd:?} in it")),
        (_, 0) => Some("that is empty".into()),
        (_, len) => (len > longest).then(|| format!("of {len} characters, over {longest}")),
    }
}

fn at_root<'a>(schema: &Value, keywords: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let keyword = keywords.into_iter().find(|it| schema.get(it).is_some())?;
    Some(format!("has `{keyword}` at the root of its schema"))
}

fn no_object(schema: &Value) -> Option<String> {
    (schema["type"] != "object").then(|| "lacks `type: object` at the root of its schema".into())
}

fn without_items(node: &Node<'_>) -> Option<String> {
    (node.lacks_items()).then(|| format!("has an array without `items` {}", node.place()))
}

fn anthropic_list(tools: &[Tool<'_>]) -> Option<Breach> {
    let (mut strict, mut optional, mut unions) = (0, 0, 0);
    for tool in tools.iter().filter(|it| it.is_strict) {
        strict += 1;
        find(tool.schema, |node| {
            let is_union = |it: &Value| it["type"].is_array() || it["anyOf"].is_array();
            optional += node.optional().count();
            unions += node.properties().filter(|it| is_union(it.1)).count();
            None::<()>
        });
    }
    let limits = [
        (strict, 20, "strict tools"),
        (optional, 24, "optional parameters of strict tools"),
        (unions, 16, "union parameters of strict tools"),
    ];
    let (count, most, what) = limits.into_iter().find(|it| it.0 > it.1)?;
    Some(anthropic::STRICT.breach(
        format!("there are {count} {what}, over {most}"),
        format!("Too many {what} ({count}). The maximum is {most}."),
    ))
}

fn anthropic_tool(tool: &Tool<'_>, is_repeated: bool) -> Vec<Option<Breach>> {
    let Tool { name, schema, .. } = tool;
    let broke = |rule: &'static Rule, cause: Option<String>, message: &str| {
        Some(rule.breach(cause?, format!("tools.{}.custom.{message}", tool.index.0)))
    };
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    let odd_property = properties.find_map(|(name, _)| {
        let flaw = name_flaw(name, "_.-", 64)?;
        Some(format!("has the property {name:?}, a name {flaw}"))
    });
    let looks_around = |node: &Node<'_>| {
        let pattern = node.get("pattern").as_str()?;
        let mut starts = ["(?=", "(?!", "(?<=", "(?<!"].into_iter();
        (starts.any(|it| pattern.contains(it)))
            .then(|| format!("is strict, and has look-around {}", node.place()))
    };
    vec![
        broke(
            anthropic::TOOL_NAME,
            name_flaw(name, "_-", 128).map(|it| format!("has a name {it}")),
            "name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'",
        ),
        is_repeated.then(|| {
            anthropic::UNIQUE_NAMES.breach("is there twice", "tools: Tool names must be unique.")
        }),
        broke(
            anthropic::SCHEMA_TYPE,
            no_object(schema),
            "input_schema.type: Input should be 'object'",
        ),
        broke(
            anthropic::SCHEMA_ROOT,
            at_root(schema, COMBINATORS),
            "input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
        ),
        broke(
            anthropic::PROPERTY_NAMES,
            odd_property,
            "input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
        ),
        broke(
            anthropic::VALID_SCHEMA,
            find(schema, |node| node.flaw()),
            "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12",
        ),
        broke(
            anthropic::STRICT,
            tool.is_strict.then(|| find(schema, looks_around)).flatten(),
            "input_schema: Look-around is not supported in a pattern",
        ),
    ]
}

fn openai_tool(tool: &Tool<'_>, is_chat: bool) -> Vec<Option<Breach>> {
    let Tool { name, schema, .. } = tool;
    let param = |member: &str| match tool.index {
        (at, _) if is_chat => format!("tools[{at}].function.{member}"),
        (at, None) => format!("tools[{at}].{member}"),
        (at, Some(inner)) => format!("tools[{at}].tools[{inner}].{member}"),
    };
    let bad_name = |rule: &'static Rule, flaw: Option<String>, message: &str, code| {
        let (cause, param) = (format!("has a name {}", flaw?), param("name"));
        Some((rule.breach(cause, format!("Invalid '{param}': {message}"))).at(param, code))
    };
    let invalid = |rule: &'static Rule, cause: String, message: &str| {
        let message = format!("Invalid schema for function '{name}': {message}");
        (rule.breach(cause, message)).at(param("parameters"), "invalid_function_parameters")
    };
    let within = |rule, message: &str, cause: &dyn Fn(&Node<'_>) -> Option<String>| {
        find(schema, |node| {
            let cause = cause(node)?;
            let steps = Vec::from_iter(node.steps().iter().map(|it| format!("'{it}'")));
            let message = format!("In context=({}), {message}", steps.join(", "));
            Some(invalid(rule, cause, &message))
        })
    };
    let odd_name = name_flaw(name, "_-", usize::MAX);
    let long_name = name_flaw(name, "_-", 64).filter(|_| is_chat && odd_name.is_none());
    // A function without parameters may say nothing of them.
    let says_nothing = schema
        .as_object()
        .map_or(schema.is_null(), |it| it.is_empty());
    let root_keywords = COMBINATORS.into_iter().chain(["enum", "const", "not"]);
    let odd_root = (no_object(schema).filter(|_| !says_nothing)).or(at_root(schema, root_keywords));
    let root_rule = if is_chat {
        openai::SCHEMA_ROOT
    } else {
        openai::RESPONSES_ROOT
    };
    let mut breaches = vec![
        bad_name(
            openai::TOOL_NAME,
            odd_name,
            "string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.",
            "invalid_value",
        ),
        bad_name(
            openai::NAME_LENGTH,
            long_name,
            "string too long. Expected a string with maximum length 64.",
            "string_above_max_length",
        ),
        odd_root.map(|cause| {
            let message = "schema must have type 'object' and not have \
                'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not' at the top level.";
            invalid(root_rule, cause, message)
        }),
        within(
            openai::ARRAY_ITEMS,
            "array schema missing items.",
            &without_items,
        ),
        (schema["type"] == "object" && schema.get("properties").is_none()).then(|| {
            let cause = "lacks `properties` at the root of its schema".into();
            let message = "In context=(), object schema missing properties.";
            invalid(openai::ROOT_PROPERTIES, cause, message)
        }),
        within(openai::VALID_SCHEMA, "the schema is not valid.", &|node| {
            node.flaw()
        }),
    ];
    if tool.is_strict {
        let message = "'required' is required to be supplied and to be an array including every \
            key in properties.";
        breaches.push(within(openai::STRICT_REQUIRED, message, &|node| {
            let (name, place) = (node.optional().next()?, node.place());
            Some(format!("is strict, and does not require {name:?} {place}"))
        }));
        for keyword in ["oneOf", "allOf"] {
            let message = format!("'{keyword}' is not permitted.");
            breaches.push(within(openai::STRICT_KEYWORDS, &message, &|node| {
                node.members.get(keyword)?;
                Some(format!("is strict, and has `{keyword}` {}", node.place()))
            }));
        }
    }
    breaches
}

fn gemini_tool(tool: &Tool<'_>) -> Vec<Option<Breach>> {
    let (Tool { name, schema, .. }, (group, at)) = (tool, tool.index);
    let path = || format!("tools[{group}].function_declarations[{}]", at.unwrap_or(0));
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let odd_name = name_flaw(name, "_.:-", 128)
        .or_else(|| (!starts_well).then(|| "that starts with neither a letter nor `_`".into()));
    let mut breaches = vec![odd_name.map(|flaw| {
        let message = format!(
            "* GenerateContentRequest.{}.name: Invalid function name.",
            path()
        );
        gemini::TOOL_NAME.breach(format!("has a name {flaw}"), message)
    })];
    if !tool.is_strict {
        return breaches;
    }
    let place = |node: &Node<'_>| {
        [vec![path() + ".parameters"], node.steps()]
            .concat()
            .join(".")
    };
    let unknown = |rule: &'static Rule, node: &Node<'_>, what: &str, key: &str, why: &str| {
        let (cause, place) = (format!("has {what} {}", node.place()), place(node));
        let message =
            format!("Invalid JSON payload received. Unknown name {key:?} at '{place}': {why}");
        rule.breach(cause, message)
    };
    let is_member = |key: &&String| {
        let plain = key.replace('_', "").to_ascii_lowercase();
        GEMINI_MEMBERS.split(' ').any(|it| it == plain)
    };
    breaches.extend([
        find(schema, |node| {
            let key = node.members.keys().find(|key| !is_member(key))?;
            let (what, why) = (format!("`{key}`"), "Cannot find field.");
            Some(unknown(gemini::SCHEMA_MEMBERS, node, &what, key, why))
        }),
        find(schema, |node| {
            node.get("type").as_array()?;
            let why = "Proto field is not repeating, cannot start list.";
            Some(unknown(
                gemini::ONE_TYPE,
                node,
                "a list of types",
                "type",
                why,
            ))
        }),
        find(schema, |node| {
            let cause = without_items(node)?;
            let message = format!("{}.items: missing field.", place(node));
            Some(gemini::ARRAY_ITEMS.breach(cause, message))
        }),
        find(schema, |node| {
            let mut required = items(node.get("required")).iter().filter_map(Value::as_str);
            let name = required.find(|it| node.get("properties").get(it).is_none())?;
            Some(gemini::REQUIRED.breach(
                format!("requires {name:?} {}, which is no property", node.place()),
                format!("{}.required: property is not defined", place(node)),
            ))
        }),
    ]);
    breaches
}
