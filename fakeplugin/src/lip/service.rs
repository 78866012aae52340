//! The gRPC service: one call, from its request to its end, with the faults that are aimed at it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_wire::grpc::{Code, Exchange, Status, connection_lost};
use rehearsal_wire::lip::{
    HostFrame, Invocation, Method, decode, decode_host_frame, method_at, proto, refusal,
};
use serde_json::{Value, json};

use super::connection::Connection;
use super::execute::{Execution, Host};
use super::misbehave::{Turn, turn};
use super::plugin::Plugin;
use super::{shape, unary};
use crate::catalogue::{Due, Moment, copies, reach_ahead};
use crate::{Fault, Message};

enum Request {
    Unary(Vec<u8>),
    Execute {
        instance_id: String,
        invocation: Box<Invocation>,
        frame: Vec<u8>,
    },
}

pub(super) async fn answer(plugin: Arc<Plugin>, connection: Connection, mut exchange: Exchange) {
    let script = &plugin.script;
    let Some(method) = method_at(exchange.path()) else {
        let problem = format!("unknown method {}", exchange.path());
        script.note(format!("refused a call of the {problem}"));
        return exchange.finish(Err(Status::new(Code::Unimplemented, problem)));
    };
    let rpc = script.begin(method);
    let number = plugin.calls_read.fetch_add(1, Ordering::SeqCst) + 1;
    let request = match Request::read(method, &mut exchange, plugin.malformed(rpc)).await {
        Ok(request) => request,
        Err(status) => return exchange.finish(script.finish(rpc, method, Err(status))),
    };
    let message = Message {
        launch: plugin.launch,
        number,
        id: Some(rpc.into()),
        method: format!("{method:?}"),
        params: request.params(method),
        tool: (method == Method::Execute).then(|| format!("{method:?}")),
        is_handshake: method == Method::Negotiate,
        ..Message::default()
    };
    let due = plugin.due(Moment::Message(message.into())).await;
    let [first, on_reply, last] = [Turn::First, Turn::Reply, Turn::Last]
        .map(|wanted| Vec::from_iter(due.iter().filter(|due| turn(due) == wanted).cloned()));

    commit(&plugin, &connection, rpc, &first).await;
    reach_ahead(&last);
    let under_way = plugin.real.as_ref().map(|real| real.under_way.subscribe());
    let outcome = reply(&plugin, rpc, method, request, &mut exchange, &on_reply).await;
    if under_way.is_some() && outcome == Err(connection_lost()) {
        // The host is to lose its connection as we did, and get no status.
        connection.flushed().await;
        drop(under_way);
        return drop(exchange.interrupted().await);
    }
    exchange.finish(outcome);
    plugin.replied.send_replace(());
    if let Some(_until_it_is_out) = under_way {
        connection.flushed().await;
    }
    commit(&plugin, &connection, rpc, &last).await;
}

async fn commit(plugin: &Plugin, connection: &Connection, rpc: u64, due: &[Due<Fault>]) {
    for due in due {
        // What was sent before must not be lost to an exit.
        connection.flushed().await;
        plugin.commit(Some(rpc), due).await;
    }
}

async fn reply(
    plugin: &Arc<Plugin>,
    rpc: u64,
    method: Method,
    request: Request,
    exchange: &mut Exchange,
    due: &[Due<Fault>],
) -> Result<(), Status> {
    match request {
        Request::Execute {
            instance_id,
            invocation,
            frame,
        } => {
            let admitted = Execution::admit(plugin, rpc, instance_id, invocation, due);
            let played = async { admitted?.play(Host::Remote(exchange, &frame)).await };
            plugin.script.finish(rpc, method, played.await)
        }
        Request::Unary(request) => {
            let response = unary::respond(plugin, rpc, method, &request, exchange, due).await;
            let (response, faults) = plugin.script.finish(rpc, method, response)?;
            for response in std::iter::repeat_n(response, copies(&faults)) {
                shape::send(exchange, response, &faults).await?;
            }
            Ok(())
        }
    }
}

impl Request {
    async fn read(
        method: Method,
        exchange: &mut Exchange,
        malformed: impl Fn(Status) -> Status + Copy,
    ) -> Result<Self, Status> {
        let first = exchange.recv().await?;
        if method != Method::Execute {
            let (Some(request), None) = (first, exchange.recv().await?) else {
                let problem = format!("{method:?} takes exactly one message");
                return Err(malformed(Status::new(Code::Internal, problem)));
            };
            return Ok(Self::Unary(request));
        }
        let frame = first.as_deref().map(decode_host_frame).transpose();
        match frame.map_err(malformed)? {
            Some(HostFrame::Start {
                instance_id,
                invocation,
            }) => Ok(Self::Execute {
                instance_id,
                invocation,
                frame: first.unwrap_or_default(),
            }),
            _ => Err(malformed(refusal(
                Code::InvalidArgument,
                "invalid frame payload: execute requires start frame",
            ))),
        }
    }

    /// What a predicate sees of it.
    fn params(&self, method: Method) -> Value {
        match self {
            Self::Execute {
                instance_id,
                invocation,
                ..
            } => json!({"instance_id": instance_id, "invocation": invocation}),
            Self::Unary(request) if method == Method::Configure => {
                let request: proto::ConfigureRequest = decode(request).unwrap_or_default();
                json!({
                    "instance_id": request.instance_id,
                    "kind": request.factory_kind,
                    "config_yaml": String::from_utf8_lossy(&request.config_yaml),
                })
            }
            Self::Unary(_) => Value::Null,
        }
    }
}
