//! Valid messages, which between them have every member that a server can send.

use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";

/// A valid exchange, one of whose messages is there to be changed.
pub struct Seed {
    pub version: &'static str,
    /// The request that `message` is sent for.
    pub method: &'static str,
    pub message: Value,
    /// The tool, if it is to be listed before it is called.
    tool: Option<Value>,
}

impl Seed {
    pub fn is_the_opening(&self) -> bool {
        matches!(self.method, "initialize" | "server/discover")
    }

    /// The requests that a client makes once it has connected.
    pub fn steps(&self) -> Vec<(&'static str, Value)> {
        let params = match self.method {
            _ if self.is_the_opening() => return Vec::new(),
            "tools/call" => json!({"name": "t", "arguments": {}}),
            "prompts/get" => json!({"name": "p"}),
            "resources/read" | "resources/subscribe" => json!({"uri": "n://a"}),
            "completion/complete" => json!({
                "ref": {"type": "ref/prompt", "name": "p"},
                "argument": {"name": "a", "value": ""},
            }),
            _ => json!({}),
        };
        let listing = self.tool.iter().map(|_| ("tools/list", json!({})));
        listing.chain([(self.method, params)]).collect()
    }

    /// The whole script, with `message` in place of its own.
    pub fn script(&self, message: &Value) -> Value {
        let (opening, opened) = opening(self.version);
        let line = |method, result| reply(self.version, method, result).to_string();
        let done = line("tools/call", json!({"content": []}));
        let tool = json!({"name": "t", "inputSchema": {"type": "object"}});
        let mut script = json!({
            opening: [line(opening, opened)],
            "ping": [line("ping", json!({}))],
            "tools/list": [line("tools/list", json!({"tools": [self.tool.as_ref().unwrap_or(&tool)]}))],
            "again": [done],
        });
        script[self.method] = match self.message.get("method") {
            Some(_) => json!([message.to_string(), done]),
            None => json!([message.to_string()]),
        };
        script
    }
}

fn reply(version: &str, method: &str, mut result: Value) -> Value {
    if version == MODERN && result.get("resultType").is_none() {
        result["resultType"] = "complete".into();
        if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    json!({"jsonrpc": "2.0", "id": "$id", "result": result})
}

fn opening(version: &str) -> (&'static str, Value) {
    let capabilities = json!({
        "tools": {}, "prompts": {}, "resources": {"subscribe": true}, "completions": {}, "logging": {},
    });
    if version == MODERN {
        let result = json!({"supportedVersions": [MODERN], "capabilities": capabilities});
        return ("server/discover", result);
    }
    let info = json!({"name": "s", "version": "1"});
    let result =
        json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info});
    ("initialize", result)
}

fn with(mut object: Value, more: Value) -> Value {
    (object.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
    object
}

fn described(more: Value) -> Value {
    with(json!({"name": "t", "title": "T", "description": "D"}), more)
}

fn listed(more: Value) -> Value {
    with(
        described(json!({"icons": [{"src": "https://a.test/i"}], "_meta": {}})),
        more,
    )
}

fn annotated(more: Value) -> Value {
    with(json!({"annotations": {"priority": 1}, "_meta": {}}), more)
}

fn whole_opening(version: &str) -> (&'static str, Value) {
    let (method, result) = opening(version);
    let icon = json!({"src": "https://a.test/i", "mimeType": "image/png", "sizes": ["1x1"], "theme": "dark"});
    let info = described(json!({"version": "1", "websiteUrl": "https://a.test", "icons": [icon]}));
    let mut result = with(
        result,
        json!({
            "instructions": "Use it.",
            "capabilities": {
                "tools": {"listChanged": false},
                "prompts": {"listChanged": false},
                "resources": {"listChanged": false, "subscribe": true},
                "logging": {},
                "completions": {},
                "experimental": {"a": {"b": 1}},
                "extensions": {"test.a/b": {"c": 1}},
            },
        }),
    );
    if version == MODERN {
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": info});
    } else {
        result["serverInfo"] = info;
        result["capabilities"]["tasks"] =
            json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
    }
    (method, result)
}

fn results(version: &str) -> Vec<(&'static str, Value)> {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"],
    });
    let hints = json!({
        "title": "T", "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false,
    });
    let mut tool =
        listed(json!({"inputSchema": schema, "outputSchema": schema, "annotations": hints}));
    let notes =
        json!({"audience": ["user"], "priority": 0.5, "lastModified": "2025-01-12T15:00:58Z"});
    let resource = listed(annotated(
        json!({"uri": "n://a", "mimeType": "text/plain", "size": 1}),
    ));
    let template = listed(annotated(
        json!({"uriTemplate": "n://{a}", "mimeType": "text/plain"}),
    ));
    let prompt = listed(json!({"arguments": [described(json!({"required": false}))]}));
    let text = json!({"uri": "n://a", "mimeType": "text/plain", "text": "a", "_meta": {}});
    let blob = json!({"uri": "n://a", "mimeType": "image/png", "blob": "AAAA", "_meta": {}});
    let blocks = [
        json!({"type": "text", "text": "a", "annotations": notes, "_meta": {}}),
        annotated(json!({"type": "image", "data": "AAAA", "mimeType": "image/png"})),
        annotated(json!({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"})),
        annotated(json!({"type": "resource", "resource": blob})),
        with(resource.clone(), json!({"type": "resource_link"})),
    ];
    let meta = json!({"progressToken": 1, "io.modelcontextprotocol/related-task": {"taskId": "a"}});
    let message = json!({"role": "user", "content": {"type": "text", "text": "a"}});
    let mut all = vec![
        whole_opening(version),
        ("resources/list", json!({"resources": [resource]})),
        (
            "resources/templates/list",
            json!({"resourceTemplates": [template]}),
        ),
        ("resources/read", json!({"contents": [text, blob]})),
        ("prompts/list", json!({"prompts": [prompt]})),
        (
            "prompts/get",
            json!({"description": "D", "messages": [message], "_meta": meta}),
        ),
        (
            "completion/complete",
            json!({"completion": {"values": ["a"], "total": 1, "hasMore": false}}),
        ),
    ];
    all.extend(blocks.map(|block| ("tools/call", json!({"content": [block]}))));
    if version != MODERN {
        tool["execution"] = json!({"taskSupport": "optional"});
        all.extend([
            ("ping", json!({})),
            ("resources/subscribe", json!({"_meta": {}})),
        ]);
    }
    all.push(("tools/list", json!({"tools": [tool]})));
    all
}

/// What a server may ask its client, without the envelope.
fn questions(version: &str) -> Vec<Value> {
    let text = json!({"type": "text", "text": "a"});
    let sampling = json!({
        "messages": [{"role": "user", "content": text, "_meta": {}}],
        "maxTokens": 9, "systemPrompt": "S", "includeContext": "none", "temperature": 0.5,
        "stopSequences": ["a"], "metadata": {"a": 1},
        "modelPreferences": {"hints": [{"name": "m"}], "costPriority": 0, "speedPriority": 0, "intelligencePriority": 1},
    });
    let used = json!({"type": "tool_use", "id": "u", "name": "t", "input": {}});
    let gave = json!({"type": "tool_result", "toolUseId": "u", "content": [text], "isError": false, "structuredContent": {}});
    let with_tools = json!({
        "messages": [{"role": "assistant", "content": [used]}, {"role": "user", "content": gave}],
        "maxTokens": 9, "toolChoice": {"mode": "auto"},
        "tools": [{"name": "t", "inputSchema": {"type": "object"}}],
    });
    let choices = json!([{"const": "a", "title": "A"}]);
    let form = json!({"mode": "form", "message": "M", "requestedSchema": {"type": "object", "required": ["a"], "properties": {
        "a": {"type": "string", "title": "A", "description": "D", "format": "email", "minLength": 1, "maxLength": 9, "default": "a"},
        "b": {"type": "integer", "minimum": 1, "maximum": 9, "default": 2},
        "c": {"type": "boolean", "default": true},
        "d": {"type": "string", "enum": ["a"], "enumNames": ["A"]},
        "e": {"type": "string", "oneOf": choices},
        "f": {"type": "array", "minItems": 1, "maxItems": 2, "items": {"type": "string", "enum": ["a"]}, "default": ["a"]},
        "g": {"type": "array", "items": {"anyOf": choices}},
    }}});
    let mut visit = json!({"mode": "url", "message": "M", "url": "https://a.test"});
    if version != MODERN {
        visit["elicitationId"] = "e".into();
    }
    let all = [
        ("roots/list", json!({"_meta": {}})),
        ("sampling/createMessage", sampling),
        ("sampling/createMessage", with_tools),
        ("elicitation/create", form),
        ("elicitation/create", visit),
    ];
    Vec::from(all.map(|(method, params)| json!({"method": method, "params": params})))
}

fn notifications(version: &str) -> Vec<Value> {
    let progress = json!({"progressToken": "$token", "progress": 1, "total": 2, "message": "M"});
    let mut all = vec![
        ("progress", progress),
        ("cancelled", json!({"requestId": "r", "reason": "R"})),
    ];
    // In the modern era these come only to a client that has asked for them.
    if version != MODERN {
        all.extend([
            (
                "message",
                json!({"level": "info", "logger": "L", "data": "a"}),
            ),
            ("resources/updated", json!({"uri": "n://a"})),
            ("tools/list_changed", json!({"_meta": {}})),
            ("elicitation/complete", json!({"elicitationId": "e"})),
        ]);
    }
    let whole = |(name, params)| json!({"jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params});
    all.into_iter().map(whole).collect()
}

pub fn all(version: &'static str) -> Vec<Seed> {
    let seed = |method, message| Seed {
        version,
        method,
        message,
        tool: None,
    };
    let replies = results(version).into_iter();
    let mut all =
        Vec::from_iter(replies.map(|(method, it)| seed(method, reply(version, method, it))));
    let asking = questions(version).into_iter().map(|question| {
        if version != MODERN {
            return with(question, json!({"jsonrpc": "2.0", "id": "q"}));
        }
        let result = json!({"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "s"});
        reply(version, "tools/call", result)
    });
    all.extend(
        asking
            .chain(notifications(version))
            .map(|it| seed("tools/call", it)),
    );
    let output = json!({"type": "object", "required": ["at"], "properties": {"at": {"type": "string", "format": "date-time"}}});
    for is_error in [false, true] {
        let result = json!({"content": [], "structuredContent": {"at": "2025-01-12T15:00:58Z"}, "isError": is_error});
        all.push(Seed {
            tool: Some(
                json!({"name": "t", "inputSchema": {"type": "object"}, "outputSchema": output}),
            ),
            ..seed("tools/call", reply(version, "tools/call", result))
        });
    }
    all
}
