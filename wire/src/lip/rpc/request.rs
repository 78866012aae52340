//! The methods of the service, and the rules for what a host sends to them.

use serde::{Deserialize, Serialize};

use super::proto::{self, ClientFrameKind, Protobuf};
use super::{CancelReason, Invocation, decode_invocation, refusal};
use crate::grpc::{Code, Status};
use crate::variant::{named, numbered};

/// The variable in which a host names the descriptor of the plugin's socket.
pub const CHANNEL_FD_VAR: &str = "LIP_PLUGIN_CHANNEL_FD";
/// The longest gRPC message.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The longest frame of Execute, in either direction.
pub const MAX_FRAME_BYTES: usize = 1 << 20;
const SERVICE: &str = "/golip.backendplugin.v1.BackendPlugin/";
const MAX_CONFIG_BYTES: usize = 1 << 20;
const MAX_CACHE_ID_BYTES: usize = 256;

/// A method of the plugin's gRPC service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the protocol's own")]
pub enum Method {
    Negotiate,
    Describe,
    Configure,
    CloseInstance,
    ResolveProfile,
    ListModels,
    CountTokens,
    FinalizeBilling,
    RenewPromptCache,
    ReleasePromptCache,
    Execute,
    Health,
    GracefulShutdown,
}

/// The method at a gRPC path.
pub fn method_at(path: &str) -> Option<Method> {
    method_named(path.strip_prefix(SERVICE)?)
}

/// The gRPC path of a method.
pub fn path_of(method: Method) -> String {
    format!("{SERVICE}{method:?}")
}

/// The method of this name, such as `Configure`.
pub fn method_named(name: &str) -> Option<Method> {
    named(name)
}

/// Reads a request, with the status that a gRPC server gives for bytes that are not protobuf.
pub fn decode<M: Protobuf + Default>(bytes: &[u8]) -> Result<M, Status> {
    M::decode(bytes).map_err(|error| Status::new(Code::Internal, error.to_string()))
}

fn invalid(problem: impl std::fmt::Display) -> Status {
    refusal(Code::InvalidArgument, problem)
}

fn none_blank(fields: &[(&str, &str)]) -> Result<(), Status> {
    match fields.iter().find(|(_, value)| value.trim().is_empty()) {
        Some((name, _)) => Err(invalid(format_args!(
            "invalid invocation: {name} must not be blank"
        ))),
        None => Ok(()),
    }
}

fn within(what: &str, length: usize, limit: usize) -> Result<(), Status> {
    if length > limit {
        return Err(invalid(format_args!(
            "message exceeds configured bound: {what} has {length} bytes of {limit}"
        )));
    }
    Ok(())
}

/// Checks a Configure request, but for its token. Gives the host's limit on frames.
pub fn check_configure(request: &proto::ConfigureRequest) -> Result<u64, Status> {
    none_blank(&[
        ("instance_id", &request.instance_id),
        ("factory_kind", &request.factory_kind),
    ])?;
    within("config_yaml", request.config_yaml.len(), MAX_CONFIG_BYTES)?;
    let Some(policy) = request
        .runtime_policy
        .as_ref()
        .filter(|policy| policy.disable_transport_retries)
    else {
        return Err(invalid("transport automatic retries must be disabled"));
    };
    let or_default = |limit, default: usize| if limit == 0 { default as u64 } else { limit };
    let frames = or_default(policy.max_stream_frame_bytes, MAX_FRAME_BYTES);
    let requests = or_default(policy.max_request_bytes, MAX_MESSAGE_BYTES);
    if frames > requests {
        return Err(invalid(format_args!(
            "invalid message or frame bounds: frames of {frames}, requests of {requests}"
        )));
    }
    Ok(frames)
}

/// Checks a FinalizeBilling request.
pub fn check_billing(request: &proto::FinalizeBillingRequest) -> Result<(), Status> {
    none_blank(&[
        ("a_leg_id", &request.a_leg_id),
        ("b_leg_id", &request.b_leg_id),
        ("model_id", &request.model_id),
        ("idempotency_key", &request.idempotency_key),
    ])
}

/// Checks the handle of a cached prompt, and the id of the operation that renews it.
pub fn check_cache_request(handle: &[u8], operation_id: Option<&str>) -> Result<(), Status> {
    let problem = if handle.is_empty() {
        "renewable observation requires a handle"
    } else if handle.len() > MAX_CACHE_ID_BYTES {
        "value exceeds bound: handle"
    } else if operation_id.is_some_and(|id| id.trim().is_empty()) {
        "invalid contract value: operation_id"
    } else if operation_id.is_some_and(|id| id.len() > MAX_CACHE_ID_BYTES) {
        "value exceeds bound: operation_id"
    } else {
        return Ok(());
    };
    Err(Status::new(
        Code::InvalidArgument,
        format!("promptcache: {problem}"),
    ))
}

/// One frame from a host.
#[derive(Clone, Debug, PartialEq)]
pub enum HostFrame {
    /// Opens the stream.
    Start {
        /// The instance that is to answer.
        instance_id: String,
        /// What it is asked.
        invocation: Box<Invocation>,
    },
    /// Asks the plugin to stop.
    Cancel(CancelReason),
    /// Says that no more input will come.
    CloseInput,
}

/// Reads a frame from a host, and checks its size and shape.
pub fn decode_host_frame(bytes: &[u8]) -> Result<HostFrame, Status> {
    let frame: proto::ExecuteClientFrame = decode(bytes)?;
    within("the frame", bytes.len(), MAX_FRAME_BYTES)?;
    let kind = frame.kind();
    let misshapen = |problem: &str| {
        Err(invalid(format_args!(
            "invalid frame payload: {kind:?} {problem}"
        )))
    };
    let has_cancel_fields = frame.cancel_reason != 0 || frame.cancel_deadline_unix_ms != 0;
    match (kind, frame.invocation) {
        (ClientFrameKind::Unspecified, _) => {
            Err(invalid(format_args!("unknown frame kind {}", frame.kind)))
        }
        _ if frame.instance_id.is_empty() => misshapen("has no instance_id"),
        (ClientFrameKind::Cancel, None) => {
            let reason = frame.cancel_reason;
            let unknown = || invalid(format_args!("unknown enum value: cancel_reason {reason}"));
            numbered(reason).map(HostFrame::Cancel).ok_or_else(unknown)
        }
        (ClientFrameKind::Cancel | ClientFrameKind::CloseInput, Some(_)) => {
            misshapen("has an invocation")
        }
        _ if has_cancel_fields => misshapen("has the fields of a Cancel"),
        (ClientFrameKind::CloseInput, None) => Ok(HostFrame::CloseInput),
        (ClientFrameKind::Start, None) => misshapen("has no invocation"),
        (ClientFrameKind::Start, Some(invocation)) => {
            let invocation = Box::new(decode_invocation(invocation)?);
            Ok(HostFrame::Start {
                instance_id: frame.instance_id,
                invocation,
            })
        }
    }
}
