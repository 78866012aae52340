//! Drives the `rmcp` client, as `tests/clients/driver.rs` describes.

#![allow(deprecated, reason = "roots and sampling are still part of both eras")]

use std::error::Error;

use rmcp::model::{
    ClientConfig, ClientRequest, CreateMessageRequestParams, CreateMessageResult,
    ElicitRequestParams, ElicitResult, ListRootsResult, ProgressNotificationParam, ProtocolVersion,
    Request,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestContext,
    RequestHandle, RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, ErrorData, RoleClient, ServiceError};
use serde_json::{Value, from_value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

macro_rules! typed {
    ($($json:tt)+) => { from_value(json!($($json)+)).unwrap() };
}

fn heard(method: &str) {
    println!("{}", json!({"heard": method}));
}

struct Handler;

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        typed!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "clientInfo": {"name": "driver", "version": "1"},
            "capabilities": {"roots": {}, "sampling": {}, "elicitation": {"form": {}}},
        })
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(typed!({"roots": [{"uri": "file:///project"}]}))
    }

    async fn create_message(
        &self,
        params: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        let text = format!("{} tokens", params.max_tokens);
        Ok(typed!({"role": "assistant", "model": "m", "content": {"type": "text", "text": text}}))
    }

    async fn create_elicitation(
        &self,
        params: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(typed!({"action": "accept", "content": {"asked": json!(params)["message"]}}))
    }

    async fn on_progress(&self, at: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        println!("{}", json!({"progress": [at.progress, at.total]}));
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        heard("notifications/tools/list_changed");
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        heard("notifications/resources/list_changed");
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        heard("notifications/prompts/list_changed");
    }
}

struct Driver {
    client: RunningService<RoleClient, Handler>,
    started: Option<RequestHandle<RoleClient>>,
}

impl Driver {
    async fn run(&mut self, step: &str, params: Value) -> Result<Value, ServiceError> {
        let client = &self.client;
        Ok(match step {
            "tools" => json!(client.list_all_tools().await?),
            "resources" => json!(client.list_all_resources().await?),
            "prompts" => json!(client.list_all_prompts().await?),
            "call" => json!(client.call_tool(typed!(params)).await?),
            "read" => json!(client.read_resource(typed!(params)).await?),
            "prompt" => json!(client.get_prompt(typed!(params)).await?),
            "start" => {
                let call = ClientRequest::CallToolRequest(Request::new(typed!(params)));
                let started = client.send_cancellable_request(call, PeerRequestOptions::default());
                self.started = Some(started.await?);
                Value::Null
            }
            "cancel" => json!(self.started.take().unwrap().cancel(None).await?),
            "listen" => {
                let mut subscription = client.listen(typed!(params)).await?;
                tokio::spawn(async move {
                    while let Ok(Some(notification)) = subscription.next().await {
                        heard(json!(notification)["method"].as_str().unwrap());
                    }
                });
                Value::Null
            }
            _ => panic!("no such step: {step}"),
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, opening, server, token @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: rmcp-client legacy|auto SERVER [TOKEN]".into());
    };
    let lifecycle = match opening.as_str() {
        "legacy" => ClientLifecycleMode::Initialize,
        _ => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        },
    };
    let client = if let [token] = token {
        let config = StreamableHttpClientTransportConfig::with_uri(&**server).auth_header(token);
        let transport = StreamableHttpClientTransport::from_config(config);
        Handler.serve_with_lifecycle(transport, lifecycle).await?
    } else {
        let transport = TokioChildProcess::new(tokio::process::Command::new(server))?;
        Handler.serve_with_lifecycle(transport, lifecycle).await?
    };
    let version = &client.peer_info().unwrap().protocol_version;
    println!("{}", json!({"ok": version}));

    let mut driver = Driver {
        client,
        started: None,
    };
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (step, params): (String, Value) = serde_json::from_str(&line)?;
        let outcome = match driver.run(&step, params).await {
            Ok(value) => json!({"ok": value}),
            Err(ServiceError::McpError(error)) => json!({"error": error}),
            Err(error) => json!({"error": {"message": error.to_string()}}),
        };
        println!("{outcome}");
    }
    driver.client.cancel().await?;
    Ok(())
}
