//! What an MCP server is held to. The specification's MUST fails and its SHOULD warns; where it is
//! silent, or the official SDKs depart from it, a rule only warns.

use crate::base::{Rule, Severity, rules};

rules! {
    STARTS Must "mcp.starts"
        "MCP lifecycle: the server answers `initialize` or `server/discover`, in a published revision."
        "Run the command by hand, and flush stdout after each reply. For a URL, check its path and the headers that it needs.";
    CLEAN_STDOUT Must "mcp.clean_stdout"
        "MCP stdio: each line of stdout is one JSON message, in UTF-8."
        "Send banners and logs to stderr, and do not indent messages.";
    FRAMING Should "mcp.framing"
        "Not specified, but clients drop a line with a BOM or over 10 MiB, and some trip on CRLF or blank lines."
        "End each message in one LF, with nothing before it.";
    MESSAGE Must "mcp.message"
        "JSON-RPC 2.0: a message has `jsonrpc`, and a method, a result or an error. The npm SDK drops one with any other member."
        "Compare the message with the specification's base protocol.";
    REPLY_ID Must "mcp.reply_id"
        "MCP base protocol: a request gets one reply, with the same id of the same type."
        "Copy the id as it came. It may be 0, or a string.";
    ERROR_SHAPE Must "mcp.error_shape"
        "MCP base protocol: an error has an integer `code` and a string `message`."
        "Give every error both.";
    UNKNOWN_METHOD Must "mcp.unknown_method"
        "JSON-RPC 2.0: a request for an unknown method gets an error, which should be -32601."
        "End your dispatch with a branch that answers -32601.";
    NOTIFICATIONS Must "mcp.notifications"
        "MCP base protocol: a notification gets no reply, and an unknown one does no harm."
        "Ignore what has no `id` and that you do not know.";
    BAD_INPUT Should "mcp.bad_input"
        "JSON-RPC 2.0 has an error for input that is not JSON, so the server should outlive it."
        "Catch the parse error, and go on with the next line.";
    RESULT_SCHEMA Must "mcp.result_schema"
        "MCP schema: each result has the members, and the types, that its revision gives it."
        "Mend the member that is named. Leave out what you have no value for: null is not allowed.";
    PARAMS_SCHEMA Must "mcp.params_schema"
        "MCP schema: the server's own requests and notifications have the params that their revision gives them."
        "Mend the member that is named. Clients drop such a notification in silence.";
    CAPABILITIES Must "mcp.capabilities"
        "MCP lifecycle: only negotiated capabilities are used (a SHOULD before 2025-06-18)."
        "Look at the client's capabilities before you ask for sampling, roots or elicitation.";
    LISTS Must "mcp.lists"
        "MCP: a server with tools declares them, and lists the tools, resources and prompts that it declares."
        "Make `capabilities` agree with the methods that you serve.";
    READS Must "mcp.reads"
        "MCP: what a server lists can be had, by `resources/read` or `prompts/get`."
        "Serve the method, and each URI and name that you list.";
    PAGING Must "mcp.paging"
        "MCP pagination: the pages of a list come to an end."
        "Leave `nextCursor` out of the last page.";
    BAD_CURSOR Should "mcp.bad_cursor"
        "MCP pagination: a cursor that the server never gave gets -32602."
        "Refuse a cursor that you do not know, even if you have one page.";
    TOOL_SCHEMAS Must "mcp.tool_schemas"
        "MCP tools: each schema is valid in its dialect, by default JSON Schema 2020-12."
        "Mend the keyword that is named.";
    TOOL_NAMES Should "mcp.tool_names"
        "MCP tools: names are unique, and 1 to 128 of `A-Z a-z 0-9 _ . -`."
        "Rename the tool; `title` is for people.";
    TOOL_ORDER Should "mcp.tool_order"
        "MCP tools: the list has the same order each time."
        "Sort the tools; a hash map's order spoils the model's prompt cache.";
    NAMED_CALLS Must "mcp.named_calls"
        "MCP tools: a call with fitting arguments gets a result, without `isError`."
        "Make the same call with the test host, and read the server's stderr.";
    VALIDATES_INPUT Must "mcp.validates_input"
        "MCP tools: arguments that do not fit `inputSchema` are refused."
        "Validate the arguments, and answer with `isError`.";
    STRUCTURED_OUTPUT Must "mcp.structured_output"
        "MCP tools: a tool with an `outputSchema` gives `structuredContent` that fits it."
        "Mend the result, or the schema.";
    UNKNOWN_TOOL Should "mcp.unknown_tool"
        "MCP tools: a call of an unknown tool is a protocol error."
        "Answer -32602, and keep `isError` for tools that ran.";
    PROGRESS Must "mcp.progress"
        "MCP progress: it carries the token of an open request, and rises each time."
        "Send progress only if the request has `_meta.progressToken`, and only before its reply.";
    CANCEL Must "mcp.cancel"
        "MCP cancellation: nothing more is sent for a cancelled request (a SHOULD before 2026-07-28)."
        "Read input while a tool runs, and drop the reply of a cancelled call.";

    VERSION_OFFER Should "mcp.version_offer"
        "MCP legacy lifecycle: `initialize` with an unknown version gets one that the server has."
        "Answer with your newest revision, not with an error or with the client's.";
    PING Must "mcp.ping"
        "MCP legacy: `ping` gets an empty result."
        "Answer `ping` with `{}`.";
    EARLY_REQUEST Should "mcp.early_request"
        "MCP legacy lifecycle: the server asks nothing but `ping` before `notifications/initialized`."
        "Wait for that notification.";
    PROBE Should "mcp.probe"
        "Clients of both eras open with `server/discover`, which a legacy server should answer with an error."
        "Answer an unknown first request with -32601, and go on reading.";

    STATELESS Must "mcp.stateless"
        "MCP 2026-07-28: a request works without `server/discover` before it."
        "Take the version and capabilities from each request's `_meta`.";
    UNKNOWN_VERSION Must "mcp.unknown_version"
        "MCP 2026-07-28: any request with an unknown version gets -32022, with `data.supported` and `data.requested`."
        "Check the version of every request, not only of the first.";
    MISSING_META Must "mcp.missing_meta"
        "MCP 2026-07-28: a request that lacks a required member of `_meta` gets -32602."
        "Require the client's capabilities in every request.";
    RESULT_TYPE Must "mcp.result_type"
        "MCP 2026-07-28: every result has the `resultType` \"complete\", or for a call, a read or a prompt \"input_required\"."
        "Add `\"resultType\": \"complete\"`.";
    CACHING Must "mcp.caching"
        "MCP 2026-07-28: discovery, lists and resources have a `ttlMs` of 0 or more, and one `cacheScope` for all pages."
        "`\"ttlMs\": 0, \"cacheScope\": \"private\"` is always safe.";
    NO_REQUESTS Must "mcp.no_requests"
        "MCP 2026-07-28: the server sends no requests."
        "Ask with an `input_required` result.";
    LOG_LEVEL Must "mcp.log_level"
        "MCP 2026-07-28: log messages are sent only for a request that has a log level."
        "Log to stderr.";
    ERROR_CODES Must "mcp.error_codes"
        "MCP 2026-07-28: -32002 and -32042 are retired, and -32023 to -32099 are reserved."
        "Use -32602 for a missing resource, and codes outside -32768 to -32000 for your own errors.";
    STABLE_TOOLS Must "mcp.stable_tools"
        "MCP 2026-07-28: the set of tools depends neither on the connection nor on earlier calls."
        "Offer every tool from the start, and keep state behind handles in the arguments.";
    SUBSCRIPTION Must "mcp.subscription"
        "MCP 2026-07-28: changes come only on a subscription: acknowledged first, tagged with its id, and as asked."
        "Keep each `subscriptions/listen` request's id and filter, and send by those.";

    HTTP_RESPONSE Must "mcp.http_response"
        "MCP over HTTP: a request gets its reply as `application/json`, or in a `text/event-stream` whose events are JSON."
        "Set the content type, end each event with a blank line, and keep the stream open until the reply is out.";
    HTTP_ACCEPTED Must "mcp.http_accepted"
        "MCP over HTTP: a notification or a reply that is accepted gets 202, and no body."
        "Answer 202 to each POST that is not a request.";
    HTTP_STREAM_ENDS Should "mcp.http_stream_ends"
        "MCP over HTTP: a request's stream ends after its reply."
        "End the response, or each call holds a connection.";
    HTTP_ORIGIN Must "mcp.http_origin"
        "MCP over HTTP: a request from a foreign `Origin` gets 403, or any web page could use a local server."
        "Refuse each `Origin` that is not on your list. The SDKs call it DNS rebinding protection.";
    HTTP_GET Must "mcp.http_get"
        "MCP over HTTP, legacy: GET gets a `text/event-stream`, or 405."
        "Answer 405 if you have no such stream.";
    HTTP_VERSION Must "mcp.http_version"
        "MCP over HTTP, legacy: an unknown `MCP-Protocol-Version` gets 400, from 2025-06-18."
        "Check that header on every request after `initialize`.";
    HTTP_SESSION Must "mcp.http_session"
        "MCP over HTTP, legacy: a session's id is visible ASCII, a missing one gets 400, and one that has ended gets 404."
        "Answer 404 to an id that you do not know, since that is what makes a client start again.";
    HTTP_HEADERS Must "mcp.http_headers"
        "MCP over HTTP, 2026-07-28: a request whose headers are missing, or differ from its body, gets 400 and -32020."
        "Compare `MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name` with the body, since gateways trust them.";
    HTTP_STATUS Must "mcp.http_status"
        "MCP over HTTP, 2026-07-28: -32601 comes with 404, and an error of version, headers, capabilities or `_meta` with 400."
        "Choose the status once you know the error.";
    HTTP_PARAMS Must "mcp.http_params"
        "MCP over HTTP, 2026-07-28: clients drop a tool whose `x-mcp-header` is invalid."
        "Give it a name of its own, on a string, integer or boolean that `properties` alone leads to.";

    EXITS_ON_EOF Should "mcp.exits_on_eof"
        "MCP stdio: the server exits soon after its input ends."
        "Leave the read loop at EOF, and stop whatever keeps the process alive.";
    EXITS_ON_SIGTERM Should "mcp.exits_on_sigterm"
        "MCP stdio: SIGTERM is a client's last request before SIGKILL."
        "If you catch SIGTERM, exit once you have cleaned up.";
    LEAVES_NO_CHILD Should "mcp.leaves_no_child"
        "Clients end only the process that they started, so its children would pile up."
        "End your children before you exit.";
}

pub(super) const RESULT_SCHEMA_ADVISED: Rule = Rule {
    severity: Severity::Should,
    ..RESULT_SCHEMA
};

pub(super) const PARAMS_SCHEMA_ADVISED: Rule = Rule {
    severity: Severity::Should,
    ..PARAMS_SCHEMA
};

pub(super) const CAPABILITIES_ADVISED: Rule = Rule {
    severity: Severity::Should,
    ..CAPABILITIES
};
