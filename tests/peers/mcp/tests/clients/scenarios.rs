//! What every client has to manage with a fake that speaks both eras.

use rehearsal::Ending;
use rehearsal::fakeplugin::{CallError, Era, FakePlugin, FakePluginBuilder, Fault, Mode, On};
use serde_json::{Value, json};

use crate::driver::{DEADLINE, Driver, Sdk};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";
pub const TOKEN: &str = "made-up-token";

#[derive(Clone, Copy)]
pub struct Client {
    pub sdk: Sdk,
    pub era: Era,
    pub is_over_http: bool,
}

impl Client {
    fn is_modern(self) -> bool {
        self.era == Era::Modern
    }

    pub fn fake(self) -> FakePluginBuilder {
        if self.is_over_http {
            FakePlugin::mcp_over_http().bearer_token(TOKEN)
        } else {
            FakePlugin::mcp()
        }
    }

    fn connect(self, plugin: &FakePlugin) -> Driver {
        let (opening, version) = if self.is_modern() {
            ("auto", MODERN)
        } else {
            ("legacy", LEGACY)
        };
        let mut driver = if self.is_over_http {
            Driver::start(self.sdk, opening, &[plugin.url(), TOKEN])
        } else {
            Driver::start(self.sdk, opening, &[plugin])
        };
        assert_eq!(driver.outcome(), Ok(json!(version)));
        driver
    }

    /// Afterwards the fake has found no fault with the client, and has no process left.
    pub fn session(self, plugin: &FakePlugin, steps: impl FnOnce(&mut Driver)) {
        let mut driver = self.connect(plugin);
        steps(&mut driver);
        assert!(driver.close().success());
        if !self.is_over_http {
            plugin.wait_gone(plugin.launches().len()).block();
        }
        assert_eq!(plugin.violations(), []);
    }
}

fn named(name: &str) -> Value {
    json!({"name": name, "arguments": {}})
}

fn each(list: &Value, key: &str) -> Vec<Value> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[key].clone()).collect()
}

#[track_caller]
pub fn assert_echoes(driver: &mut Driver) {
    let arguments = json!({"text": "5 €\n"});
    let result = driver.run("call", json!({"name": "echo", "arguments": arguments}));
    assert_eq!(result["structuredContent"], arguments);
}

pub fn lists_and_calls_tools(client: Client) {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let plugin = client
        .fake()
        .tool("echo", Ok)
        .tool("double", |args| {
            Ok(json!((args["n"].as_i64().unwrap() * 2).to_string()))
        })
        .describe_tool("double", "Doubles n", schema.clone())
        .answer(On::tool("draw"), json!({"content": [image]}))
        .start();
    client.session(&plugin, |driver| {
        let tools = driver.run("tools", json!({}));
        assert_eq!(each(&tools, "name"), ["echo", "double", "draw"]);
        assert_eq!(tools[1]["description"], "Doubles n");
        assert_eq!(tools[1]["inputSchema"], schema);

        assert_echoes(driver);
        let doubled = driver.run("call", json!({"name": "double", "arguments": {"n": 21}}));
        assert_eq!(doubled["content"], json!([{"type": "text", "text": "42"}]));
        assert_eq!(driver.run("call", named("draw"))["content"], json!([image]));
    });
    assert_eq!(plugin.calls("initialize").is_empty(), client.is_modern());
}

pub fn tells_a_failed_tool_from_a_protocol_error(client: Client) {
    let plugin = client
        .fake()
        .tool("fail", |_| Err("disk full".into()))
        .tool("refuse", |_| Err(CallError::new(-32050, "not now")))
        .start();
    client.session(&plugin, |driver| {
        let failed = driver.run("call", named("fail"));
        assert_eq!(failed["isError"], true);
        assert_eq!(failed["content"][0]["text"], "disk full");
        for (tool, code) in [("refuse", -32050), ("absent", -32602)] {
            assert_eq!(
                driver.try_run("call", named(tool)).unwrap_err()["code"],
                code
            );
        }
    });
}

pub fn reads_resources(client: Client) {
    let plugin = client.fake().resource("file:///notes", "buy milk").start();
    client.session(&plugin, |driver| {
        assert_eq!(
            each(&driver.run("resources", json!({})), "uri"),
            ["file:///notes"]
        );
        assert_eq!(
            driver.run("read", json!({"uri": "file:///notes"}))["contents"],
            json!([{"uri": "file:///notes", "mimeType": "text/plain", "text": "buy milk"}])
        );
        let absent = driver.try_run("read", json!({"uri": "file:///absent"}));
        let code = if client.is_modern() { -32602 } else { -32002 };
        assert_eq!(absent.unwrap_err()["code"], code);
    });
}

pub fn fills_in_prompts(client: Client) {
    let plugin = client.fake().prompt("greet", "Hello, {who}").start();
    client.session(&plugin, |driver| {
        let listed = driver.run("prompts", json!({}));
        assert_eq!(
            listed[0]["arguments"],
            json!([{"name": "who", "required": true}])
        );
        let filled = driver.run(
            "prompt",
            json!({"name": "greet", "arguments": {"who": "you"}}),
        );
        assert_eq!(
            filled["messages"],
            json!([{"role": "user", "content": {"type": "text", "text": "Hello, you"}}])
        );
        assert_eq!(
            driver.try_run("prompt", named("greet")).unwrap_err()["code"],
            -32602
        );
    });
}

pub fn walks_every_page(client: Client) {
    let names = ["a", "b", "c"];
    let offer = |builder: FakePluginBuilder, name: &str| {
        builder
            .tool(name, Ok)
            .prompt(name, "text")
            .resource(format!("file:///{name}"), "text")
    };
    let plugin = names
        .into_iter()
        .fold(client.fake().page_size(1), offer)
        .start();
    client.session(&plugin, |driver| {
        for (kind, prefix) in [("tools", ""), ("prompts", ""), ("resources", "file:///")] {
            let listed = driver.run(kind, json!({}));
            assert_eq!(
                each(&listed, "name"),
                names.map(|name| format!("{prefix}{name}"))
            );
            assert_eq!(plugin.calls(&format!("{kind}/list")).len(), 3);
        }
    });
}

pub fn hears_progress(client: Client) {
    let plugin = client
        .fake()
        .answer_with(On::tool("slow"), |call| {
            for step in [1.5, 2.5] {
                call.notify(
                    "notifications/progress",
                    json!({"progress": step, "total": 3.5}),
                );
            }
            Ok(json!("done"))
        })
        .start();
    // A client may drop progress that it has not handled by the time of the reply.
    let hold = plugin.hold(On::tool("slow"));
    client.session(&plugin, |driver| {
        driver.send("call", named("slow"));
        for step in [1.5, 2.5] {
            assert_eq!(driver.event(), json!({"progress": [step, 3.5]}));
        }
        hold.wait_held(1).block();
        hold.release();
        assert_eq!(driver.outcome().unwrap()["content"][0]["text"], "done");
    });
}

pub fn cancels_a_call(client: Client) {
    let (tell, was_cancelled) = std::sync::mpsc::channel();
    let plugin = client
        .fake()
        .tool("echo", Ok)
        .answer_with(On::tool("slow"), move |call| {
            tell.send(call.wait_cancelled()).unwrap();
            Ok(json!("too late"))
        })
        .start();
    client.session(&plugin, |driver| {
        driver.run("start", named("slow"));
        plugin.wait_calls("slow", 1).block();
        driver.run("cancel", json!({}));
        assert_eq!(was_cancelled.recv_timeout(DEADLINE), Ok(true));
        assert_echoes(driver);
    });
}

pub fn hears_that_lists_changed(client: Client) {
    let plugin = client.fake().start();
    client.session(&plugin, |driver| {
        assert_eq!(each(&driver.run("tools", json!({})), "name"), ["echo"]);
        if client.is_modern() {
            let filter = json!({
                "toolsListChanged": true, "resourcesListChanged": true, "promptsListChanged": true,
            });
            driver.run("listen", filter);
        }
        plugin.set_tool("new", Ok);
        assert_eq!(driver.event()["heard"], "notifications/tools/list_changed");
        assert_eq!(
            each(&driver.run("tools", json!({})), "name"),
            ["echo", "new"]
        );
        for kind in ["resources", "prompts"] {
            let method = format!("notifications/{kind}/list_changed");
            plugin.notify(&method, Value::Null);
            assert_eq!(driver.event()["heard"], method);
        }
    });
}

pub fn answers_the_servers_requests(client: Client) {
    let plugin = client
        .fake()
        .answer_with(On::tool("ask"), |call| {
            let messages = json!([{"role": "user", "content": {"type": "text", "text": "hi"}}]);
            let form = json!({"type": "object", "properties": {"asked": {"type": "string"}}});
            let roots = call.request("roots/list", Value::Null)?;
            let sample = call.request(
                "sampling/createMessage",
                json!({"messages": messages, "maxTokens": 7}),
            )?;
            let input = call.request(
                "elicitation/create",
                json!({"message": "Why?", "requestedSchema": form}),
            )?;
            let answers = [
                &roots["roots"][0]["uri"],
                &sample["content"]["text"],
                &input["content"]["asked"],
            ];
            Ok(json!({"answers": answers}))
        })
        .start();
    client.session(&plugin, |driver| {
        let result = driver.run("call", named("ask"));
        assert_eq!(
            result["structuredContent"]["answers"],
            json!(["file:///project", "7 tokens", "Why?"])
        );
        if client.is_modern() && client.sdk == Sdk::NpmV2 {
            // This client reports each round as progress of its own.
            for round in 1..=3 {
                assert_eq!(driver.event()["progress"][0], round);
            }
        }
        if !client.is_modern() {
            assert_eq!(plugin.request("ping", Value::Null).block(), Ok(json!({})));
        }
    });
    // A modern client brings each answer by making the call again.
    assert_eq!(
        plugin.calls("ask").len(),
        if client.is_modern() { 4 } else { 1 }
    );
}

pub fn reads_replies_that_are_awkward_but_valid(client: Client) {
    for mode in [Mode::Crlf, Mode::SplitWrite, Mode::Drip, Mode::LargeReply] {
        let plugin = client.fake().mode(mode).start();
        client.session(&plugin, assert_echoes);
    }
}

pub fn sees_the_server_exit(client: Client) {
    let plugin = client
        .fake()
        .fault(On::tool("echo").nth(2), Fault::Exit(1))
        .start();
    client.session(&plugin, |driver| {
        assert_echoes(driver);
        let error = driver.try_run("call", named("echo")).unwrap_err();
        assert!(
            error["message"].as_str().unwrap().contains("closed"),
            "{error}"
        );
    });
    assert_eq!(plugin.wait_gone(1).block().last(), Some(&Ending::Exited(1)));
}
