//! The methods that take one message and give one.

use std::future::pending;
use std::sync::atomic::Ordering;

use rehearsal_wire::grpc::{Code, Exchange, Status};
use rehearsal_wire::lip::proto::{self, Protobuf};
use rehearsal_wire::lip::{
    KnownFeature, MAX_MESSAGE_BYTES, Method, canonical_call, check_billing, check_cache_request,
    decode, decode_invocation, refusal,
};

use super::plugin::Plugin;
use super::{persona, shape};
use crate::Fault;
use crate::catalogue::Due;

const UNKNOWN_MAJOR: u32 = 99;

/// The response, when and as `due` says, and the faults for its bytes.
pub(super) async fn respond(
    plugin: &Plugin,
    rpc: u64,
    method: Method,
    request: &[u8],
    exchange: &mut Exchange,
    due: &[Due<Fault>],
) -> Result<(Vec<u8>, Vec<Fault>), Status> {
    let fire = |due| plugin.fire(Some(rpc), due);
    let is_shutdown = matches!(method, Method::CloseInstance | Method::GracefulShutdown);
    if is_shutdown && plugin.ignores_shutdown.load(Ordering::SeqCst) {
        plugin
            .script
            .note(format!("#{rpc} ignores the request to shut down"));
        return Err(exchange.interrupted().await);
    }
    let mut other_reply = plugin.replied.subscribe();
    let error = due
        .iter()
        .find_map(|due| Some((due, shape::status(&due.action)?)));
    let response = match error {
        Some((due, status)) => {
            fire(due);
            Err(status)
        }
        None => answer(plugin, rpc, method, request, exchange).await,
    };
    let is_timing = |due: &&Due<Fault>| {
        matches!(
            due.action,
            Fault::NoReply | Fault::Delay(_) | Fault::Reorder
        )
    };
    let (timing, shaping): (Vec<_>, Vec<_>) = due.iter().partition(is_timing);
    for due in timing {
        match *fire(due) {
            Fault::Delay(length) => {
                exchange
                    .unless_interrupted(tokio::time::sleep(length))
                    .await?
            }
            Fault::Reorder => _ = exchange.unless_interrupted(other_reply.changed()).await?,
            _ => exchange.unless_interrupted(pending()).await?,
        }
    }
    let mut response = response?;
    let faults = Vec::from_iter(shaping.into_iter().map(fire).cloned());
    for fault in &faults {
        match (fault, fault.size(MAX_MESSAGE_BYTES)) {
            (Fault::Body(bytes), _) => response.clone_from(bytes),
            (Fault::WrongVersion, _) => response = with_unknown_major(method, &response)?,
            (_, Some(size)) => pad(&mut response, size).map_err(|why| plugin.script.fail(why))?,
            _ => {}
        }
    }
    Ok((response, faults))
}

fn with_unknown_major(method: Method, response: &[u8]) -> Result<Vec<u8>, Status> {
    if method == Method::Negotiate {
        let mut response: proto::NegotiateResponse = decode(response)?;
        response.plugin_major = UNKNOWN_MAJOR;
        return Ok(response.encode_to_vec());
    }
    let mut response: proto::DescribeResponse = decode(response)?;
    response.descriptor.get_or_insert_default().protocol_major = UNKNOWN_MAJOR;
    Ok(response.encode_to_vec())
}

/// With a field that no message has, so that it means the same.
fn pad(message: &mut Vec<u8>, size: usize) -> Result<(), String> {
    /// Field 2047, of bytes.
    const TAG: [u8; 2] = [0xfa, 0x7f];
    /// Its length is a varint that always takes this many bytes.
    const DIGITS: usize = 5;
    let length = message.len();
    if size != length {
        let too_long = || format!("a reply of {length} bytes cannot be padded to {size}");
        let filler = size
            .checked_sub(length + TAG.len() + DIGITS)
            .ok_or_else(too_long)?;
        let more = |digit| if digit + 1 < DIGITS { 0x80 } else { 0 };
        message.extend(TAG);
        message.extend((0..DIGITS).map(|digit| (filler >> (7 * digit)) as u8 & 0x7f | more(digit)));
        message.extend_from_slice(&vec![0; filler]);
    }
    Ok(())
}

async fn answer(
    plugin: &Plugin,
    rpc: u64,
    method: Method,
    request: &[u8],
    exchange: &mut Exchange,
) -> Result<Vec<u8>, Status> {
    let script = &plugin.script;
    if let Some(real) = &plugin.real {
        return real.ask(script, rpc, method, request, exchange).await;
    }
    let malformed = plugin.malformed(rpc);
    Ok(match method {
        Method::Negotiate => plugin
            .negotiate(rpc, &decode(request).map_err(malformed)?)?
            .encode_to_vec(),
        Method::Describe => {
            decode::<proto::Empty>(request).map_err(malformed)?;
            proto::DescribeResponse {
                descriptor: Some(script.descriptor.clone()),
            }
            .encode_to_vec()
        }
        Method::Configure => {
            let request = decode(request).map_err(malformed)?;
            plugin.configure(rpc, &request)?;
            proto::ConfigureResponse {
                instance_id: request.instance_id,
            }
            .encode_to_vec()
        }
        Method::CloseInstance => {
            let request: proto::CloseInstanceRequest = decode(request).map_err(malformed)?;
            plugin
                .close(rpc, &request.instance_id, exchange.interrupted())
                .await?;
            Vec::new()
        }
        Method::ResolveProfile => {
            let request: proto::ResolveProfileRequest = decode(request).map_err(malformed)?;
            let profile = plugin
                .instance(&request.instance_id)?
                .persona
                .profile(script.has_prompt_cache);
            proto::ResolveProfileResponse {
                profile: Some(profile),
            }
            .encode_to_vec()
        }
        Method::ListModels => {
            let request: proto::ListModelsRequest = decode(request).map_err(malformed)?;
            plugin
                .instance(&request.instance_id)?
                .persona
                .models()
                .encode_to_vec()
        }
        Method::CountTokens => {
            let request: proto::CountTokensRequest = decode(request).map_err(malformed)?;
            let instance = plugin.instance(&request.instance_id)?;
            instance.persona.require_accounting("count_tokens")?;
            let invocation =
                decode_invocation(request.invocation.unwrap_or_default()).map_err(malformed)?;
            canonical_call(&invocation).map_err(malformed)?;
            instance.persona.count_tokens(&invocation).encode_to_vec()
        }
        Method::FinalizeBilling => {
            let request: proto::FinalizeBillingRequest = decode(request).map_err(malformed)?;
            let instance = plugin.instance(&request.instance_id)?;
            instance.persona.require_accounting("finalize_billing")?;
            check_billing(&request).map_err(malformed)?;
            instance.persona.billing().encode_to_vec()
        }
        Method::RenewPromptCache => {
            let request: proto::RenewPromptCacheRequest = decode(request).map_err(malformed)?;
            require_prompt_cache(plugin, &request.instance_id)?;
            check_cache_request(&request.handle, Some(&request.operation_id)).map_err(malformed)?;
            persona::renew_cache(request).encode_to_vec()
        }
        Method::ReleasePromptCache => {
            let request: proto::ReleasePromptCacheRequest = decode(request).map_err(malformed)?;
            require_prompt_cache(plugin, &request.instance_id)?;
            check_cache_request(&request.handle, None).map_err(malformed)?;
            Vec::new()
        }
        Method::Health => {
            decode::<proto::Empty>(request).map_err(malformed)?;
            let serving = plugin.is_serving.load(Ordering::SeqCst);
            proto::HealthResponse {
                serving,
                detail: String::new(),
            }
            .encode_to_vec()
        }
        Method::GracefulShutdown => {
            decode::<proto::GracefulShutdownRequest>(request).map_err(malformed)?;
            plugin.is_serving.store(false, Ordering::SeqCst);
            proto::GracefulShutdownResponse { accepted: true }.encode_to_vec()
        }
        other => {
            return Err(Status::new(
                Code::Unimplemented,
                format!("{other:?} is not a unary method of the fake"),
            ));
        }
    })
}

fn require_prompt_cache(plugin: &Plugin, instance_id: &str) -> Result<(), Status> {
    if plugin
        .instance(instance_id)?
        .agreement
        .allows(KnownFeature::PromptCache)
    {
        return Ok(());
    }
    Err(refusal(
        Code::FailedPrecondition,
        "prompt-cache residency ABI unsupported",
    ))
}
