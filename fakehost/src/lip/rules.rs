//! What a LIP backend plugin is held to.

use rehearsal_wire::lip::Method;

use crate::base::{Rule, rules};

rules! {
    MANIFEST Must "lip.manifest"
        "The host reads a manifest only if it is a regular file that passes its strict parser."
        "Mend the field that is named. No key beyond the schema's is allowed.";
    TRUSTED Must "lip.trusted"
        "The host runs only a native, regular file that is listed for its platform and has the manifest's digest."
        "Write the manifest's sha256 after the last step that changes the executable, stripping included.";
    CATALOG Must "lip.catalog"
        "The host uses an export only if its id and kind are unique, and protocol_min_minor is 0."
        "Rename it, or remove the other manifest. Ask for newer features in Negotiate.";
    STARTS Must "lip.starts"
        "A plugin serves gRPC on the socket in LIP_PLUGIN_CHANNEL_FD, with no other variable set."
        "Serve that one connected socket: do not listen or accept, and rely on neither PATH nor HOME.";
    NEGOTIATION Must "lip.negotiation"
        "The host kills a plugin whose answer to Negotiate is incompatible or does not add up."
        "Set compatible and disable_transport_retries, take the lower minor, and enable only what both sides list.";
    DESCRIPTOR Must "lip.descriptor"
        "Upstream's suite needs Describe to give major 1, an id, a version, and factories with all three enums set."
        "Implement Describe. The real host never calls it, so its absence is only a warning.";
    MATCHES_MANIFEST Should "lip.matches_manifest"
        "A plugin describes itself as its manifest does. The host believes the manifest, and never compares."
        "Make the id, the kinds and their modes the same in both.";
    CONFIGURE Must "lip.configure"
        "The host kills a plugin that fails Configure."
        "If it needs a config, name its kind as a call, with {\"config\": ...}.";
    PROFILE Must "lip.profile"
        "The host kills a plugin that does not answer ResolveProfile with a valid profile."
        "Give a profile, with or without a model_id in the request.";
    CAPABILITIES Must "lip.capabilities"
        "In upstream's suite, the kind is advertised, and its profile agrees with its factory on streaming, counting and billing."
        "Build the descriptor and the profile from the same flags.";
    HEALTH Should "lip.health"
        "A configured plugin that implements Health says that it is serving."
        "Set serving until GracefulShutdown.";
    INVENTORY Must "lip.inventory"
        "If it is advertised, ListModels answers within 5 s with no more than max_models."
        "Cut the list to max_models.";
    ACCOUNTING Must "lip.accounting"
        "If they are advertised, CountTokens and FinalizeBilling answer within 5 s, with each count present exactly when its flag is set."
        "Set each presence flag together with its count, or stop advertising the call.";
    NAMED_CALLS Must "lip.named_calls"
        "An Execute of each kind that was named succeeds, while the host keeps its input open."
        "Answer after the START frame, without waiting for more. Check the call's config and model.";
    FRAME_ORDER Must "lip.frame_order"
        "The host kills a plugin unless ACCEPTED comes first, as number 0, and later frames count up from 1."
        "Number the frames of every kind with one counter.";
    FRAME_SHAPE Must "lip.frame_shape"
        "The host kills a plugin for a frame that is undecodable, has an unknown enum value or another kind's payload, or is not negotiated."
        "Set the one payload of the frame's kind, every enum in it, and a presence flag for each count.";
    FRAME_SIZE Must "lip.frame_size"
        "The host kills a plugin for a frame over 1 MiB, in which it counts 64 bytes besides the payload, or a diagnostic over 64 KiB."
        "Cut long text into several frames.";
    TERMINAL Must "lip.terminal"
        "An Execute has exactly one TERMINAL frame, and then the call ends. The host kills a plugin that ends it sooner, and loses its message."
        "Report a failure in a TERMINAL frame with an error, never as a gRPC status, and then return.";
    CLEAN_END Should "lip.clean_end"
        "A TERMINAL frame's status agrees with its error, and the call then ends with OK. The host reads only the error."
        "Give every FAILURE an error, or the client sees a success.";
    EVENTS Must "lip.events"
        "The host kills a plugin for an event with an id, name or reference over 8 KiB, or reasoning that is misplaced or not negotiated."
        "Put reasoning fields in REASONING_PART alone, and offer exact_openresponses_fields at minor 3 before using them.";
    EVENT_ORDER Must "lip.event_order"
        "The proxy needs RESPONSE_STARTED first, MESSAGE_STARTED before content, and RESPONSE_FINISHED or ERROR last."
        "Send the opening and closing events, even around an empty reply.";
    PROMPT_CACHE Must "lip.prompt_cache"
        "The host refuses a cache observation that is incomplete or not negotiated, and more than 16 in one reply."
        "Set its five ids, its lifecycle and its time, and a handle if it is renewable.";
    NO_SECRETS Should "lip.no_secrets"
        "Errors and warnings hold no credentials. The host redacts only the shapes that it knows."
        "Remove keys from a provider's message before passing it on.";
    USAGE Should "lip.usage"
        "Upstream's suite wants a USAGE_DELTA in a reply, unless that is waived."
        "Report input and output tokens, so that the proxy can account for them.";
    SHOWS_CAPABILITIES Should "lip.shows_capabilities"
        "Upstream's suite wants a reply to show each static capability among streaming, reasoning, tools and vision."
        "Give the call a prompt and config that bring them out, or advertise less.";
    HALF_CLOSE Must "lip.half_close"
        "Upstream's suite ends its input right after START, and wants a whole reply."
        "Do not take the end of input for a cancellation.";
    SURVIVES_RESET Must "lip.survives_reset"
        "The host resets an Execute whose client has gone, and goes on using the plugin."
        "Treat a failed send as the end of that call alone.";
    REFUSES_OFFERS Should "lip.refuses_offers"
        "Upstream's plugins answer compatible: false to another major version, to transport retries, and to an unknown required feature."
        "Check the host's offer before answering it.";
    INSTANCE_RULES Should "lip.instance_rules"
        "Upstream's plugins refuse a spent negotiation token, and calls to an instance that does not exist."
        "Keep a set of unspent tokens and a map of instances.";
    BAD_INPUT Should "lip.bad_input"
        "As gRPC asks, a request that is not protobuf fails that call alone."
        "Return a status for a request that cannot be decoded.";
    CLOSE Must "lip.close"
        "The host waits for CloseInstance without a deadline, and upstream's suite wants it to succeed."
        "Answer it, and keep running until then: the host kills the process itself.";
    CLEAN_STDOUT Should "lip.clean_stdout"
        "A plugin writes nothing to stdout, which the host never reads."
        "Log to a file, or send DIAGNOSTIC frames.";
    PIPE_CAPACITY Must "lip.pipe_capacity"
        "The host never reads stdout or stderr, so a plugin that writes over 64 KiB to either blocks for good."
        "Log to a file, or send DIAGNOSTIC frames.";
    LEAVES_NO_CHILD Should "lip.leaves_no_child"
        "The host stops a plugin with SIGKILL to its process group, which has to reach all that it started."
        "Keep children in the plugin's process group, or end them in CloseInstance.";
}

/// The rule that a bad reply to `method` breaks.
pub(super) fn of(method: Method) -> &'static Rule {
    match method {
        Method::Negotiate => &NEGOTIATION,
        Method::Describe => &DESCRIPTOR,
        Method::Configure => &CONFIGURE,
        Method::CloseInstance => &CLOSE,
        Method::ResolveProfile => &PROFILE,
        Method::ListModels => &INVENTORY,
        Method::CountTokens | Method::FinalizeBilling => &ACCOUNTING,
        Method::RenewPromptCache | Method::ReleasePromptCache => &PROMPT_CACHE,
        Method::Health | Method::GracefulShutdown => &HEALTH,
        _ => &TERMINAL,
    }
}
