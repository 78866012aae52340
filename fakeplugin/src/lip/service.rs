//! The gRPC service: each method's request in, its answer out.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_wire::grpc::{Code, Exchange, Status};
use rehearsal_wire::lip::proto::{self, Protobuf};
use rehearsal_wire::lip::{
    HostFrame, KnownFeature, Method, canonical_call, check_billing, check_cache_request, decode,
    decode_host_frame, decode_invocation, method_at, refusal,
};

use super::execute::{Execution, Host};
use super::persona;
use super::plugin::Plugin;

pub(super) async fn answer(plugin: Arc<Plugin>, mut exchange: Exchange) {
    let script = &plugin.script;
    let Some(method) = method_at(exchange.path()) else {
        let problem = format!("unknown method {}", exchange.path());
        script.note(format!("refused a call of the {problem}"));
        return exchange.finish(Err(Status::new(Code::Unimplemented, problem)));
    };
    let rpc = script.begin(method);
    let outcome = if method == Method::Execute {
        script.finish(rpc, method, execute(&plugin, rpc, &mut exchange).await)
    } else {
        match script.finish(
            rpc,
            method,
            unary(&plugin, rpc, method, &mut exchange).await,
        ) {
            Ok(response) => exchange.send(&response).await,
            Err(status) => Err(status),
        }
    };
    exchange.finish(outcome);
}

async fn execute(plugin: &Arc<Plugin>, rpc: u64, exchange: &mut Exchange) -> Result<(), Status> {
    let first = exchange
        .recv()
        .await?
        .as_deref()
        .map(decode_host_frame)
        .transpose()?;
    let Some(HostFrame::Start {
        instance_id,
        invocation,
    }) = first
    else {
        return Err(refusal(
            Code::InvalidArgument,
            "invalid frame payload: execute requires start frame",
        ));
    };
    Execution::admit(plugin, rpc, instance_id, invocation)?
        .play(Host::Remote(exchange))
        .await
}

async fn unary(
    plugin: &Plugin,
    rpc: u64,
    method: Method,
    exchange: &mut Exchange,
) -> Result<Vec<u8>, Status> {
    let (Some(request), None) = (exchange.recv().await?, exchange.recv().await?) else {
        return Err(Status::new(
            Code::Internal,
            format!("{method:?} takes exactly one message"),
        ));
    };
    let script = &plugin.script;
    Ok(match method {
        Method::Negotiate => plugin.negotiate(rpc, &decode(&request)?)?.encode_to_vec(),
        Method::Describe => {
            decode::<proto::Empty>(&request)?;
            proto::DescribeResponse {
                descriptor: Some(script.descriptor.clone()),
            }
            .encode_to_vec()
        }
        Method::Configure => {
            let request = decode(&request)?;
            plugin.configure(rpc, &request)?;
            proto::ConfigureResponse {
                instance_id: request.instance_id,
            }
            .encode_to_vec()
        }
        Method::CloseInstance => {
            let request: proto::CloseInstanceRequest = decode(&request)?;
            plugin
                .close(rpc, &request.instance_id, exchange.interrupted())
                .await?;
            Vec::new()
        }
        Method::ResolveProfile => {
            let request: proto::ResolveProfileRequest = decode(&request)?;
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
            let request: proto::ListModelsRequest = decode(&request)?;
            plugin
                .instance(&request.instance_id)?
                .persona
                .models()
                .encode_to_vec()
        }
        Method::CountTokens => {
            let request: proto::CountTokensRequest = decode(&request)?;
            let instance = plugin.instance(&request.instance_id)?;
            instance.persona.require_accounting("count_tokens")?;
            let invocation = decode_invocation(request.invocation.unwrap_or_default())?;
            canonical_call(&invocation)?;
            instance.persona.count_tokens(&invocation).encode_to_vec()
        }
        Method::FinalizeBilling => {
            let request: proto::FinalizeBillingRequest = decode(&request)?;
            let instance = plugin.instance(&request.instance_id)?;
            instance.persona.require_accounting("finalize_billing")?;
            check_billing(&request)?;
            instance.persona.billing().encode_to_vec()
        }
        Method::RenewPromptCache => {
            let request: proto::RenewPromptCacheRequest = decode(&request)?;
            require_prompt_cache(plugin, &request.instance_id)?;
            check_cache_request(&request.handle, Some(&request.operation_id))?;
            persona::renew_cache(request).encode_to_vec()
        }
        Method::ReleasePromptCache => {
            let request: proto::ReleasePromptCacheRequest = decode(&request)?;
            require_prompt_cache(plugin, &request.instance_id)?;
            check_cache_request(&request.handle, None)?;
            Vec::new()
        }
        Method::Health => {
            decode::<proto::Empty>(&request)?;
            let serving = plugin.is_serving.load(Ordering::SeqCst);
            proto::HealthResponse {
                serving,
                detail: String::new(),
            }
            .encode_to_vec()
        }
        Method::GracefulShutdown => {
            decode::<proto::GracefulShutdownRequest>(&request)?;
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
