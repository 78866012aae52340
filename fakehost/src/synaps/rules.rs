//! What a Synaps plugin is held to.

use crate::Rule;

pub(super) const MANIFEST: Rule = Rule::must(
    "synaps.manifest",
    "Synaps accepts the manifest, and the name of the folder.",
    "Mend the field that is named. The plugin's id is the name of its folder.",
);

pub(super) const CATALOG: Rule = Rule::should(
    "synaps.catalog",
    "Synaps's second loader can read the plugin's skills, commands and settings.",
    "Mend what is named: that loader passes over what it cannot read, and says nothing.",
);

pub(super) const CONFIG: Rule = Rule::must(
    "synaps.config",
    "Each setting that the manifest or a provider requires has a value.",
    "Declare it in `extension.config`, and give it a `default` or set its variable.",
);

pub(super) const STARTS: Rule = Rule::must(
    "synaps.starts",
    "The program starts, and answers `initialize` with a result.",
    "Run it from its folder with no variables but PATH, HOME, LANG, TERM and XDG_RUNTIME_DIR.",
);

pub(super) const INITIALIZE: Rule = Rule::must(
    "synaps.initialize",
    "The result of `initialize` has protocol version 1, and valid tools, providers and capabilities.",
    "Mend the field that is named. One bad entry fails the whole load.",
);

pub(super) const PERMISSIONS: Rule = Rule::must(
    "synaps.permissions",
    "The manifest lists a permission for all that the plugin declares, requests and returns.",
    "Add the permission to `extension.permissions`.",
);

pub(super) const DEFERRED: Rule = Rule::must(
    "synaps.deferred",
    "`initialize` repeats the manifest's deferred tools and providers exactly.",
    "Make both from one source. With deferral on, Synaps refuses a plugin whose two differ.",
);

pub(super) const FRAMING: Rule = Rule::must(
    "synaps.framing",
    "Each message is `Content-Length: N`, a blank line, N bytes of JSON, and nothing after.",
    "Count bytes and not characters, and write no BOM before a frame and no line break after it.",
);

pub(super) const FRAME_SIZE: Rule = Rule::must(
    "synaps.frame_size",
    "No message is longer than 4 MiB.",
    "Cut the result, or write it to a file and return the path.",
);

pub(super) const CLEAN_STDOUT: Rule = Rule::must(
    "synaps.clean_stdout",
    "Stdout carries only frames. Synaps skips a stray line, unless it is blank, long or unfinished.",
    "Log to stderr. Put a `Content-Length` header before each message.",
);

pub(super) const MESSAGE: Rule = Rule::must(
    "synaps.message",
    "Each frame is one request, notification or reply, and a result has no `error` beside it.",
    "Send one JSON object a frame. Leave out `error` on success: even null fails the call.",
);

pub(super) const JSONRPC: Rule = Rule::should(
    "synaps.jsonrpc",
    "Each message keeps those rules of JSON-RPC 2.0 that Synaps does not enforce.",
    "Send `\"jsonrpc\": \"2.0\"`, and in a reply `result` or an `error` with `code` and `message`.",
);

pub(super) const REPLY_ID: Rule = Rule::must(
    "synaps.reply_id",
    "Each reply has the id of an open request, as the same integer. Synaps drops any other.",
    "Copy the request's `id` as it is, and reply once.",
);

pub(super) const ANSWERS: Rule = Rule::must(
    "synaps.answers",
    "Each call is answered within Synaps's timeout for it.",
    "Flush stdout after each frame, and answer with an error when a call fails.",
);

pub(super) const STAYS_UP: Rule = Rule::must(
    "synaps.stays_up",
    "The plugin runs until it is told to stop. Synaps would restart it and send the call again.",
    "Answer with an error instead of exiting: a tool whose call is sent again runs twice.",
);

pub(super) const UNKNOWN_METHOD: Rule = Rule::should(
    "synaps.unknown_method",
    "A method that the plugin does not know is answered with an error.",
    "Answer it with code -32601. Synaps waits 5 s at each start for an `info.get` that is ignored.",
);

pub(super) const READS_FRAMES: Rule = Rule::must(
    "synaps.reads_frames",
    "The plugin reads a large frame that comes in parts, cut inside a character.",
    "Read bytes until there are `Content-Length` of them, and only then decode.",
);

pub(super) const RESULTS: Rule = Rule::must(
    "synaps.results",
    "The results of info, sidecar, settings editor and provider calls have the shape that Synaps reads.",
    "Mend the field that is named.",
);

pub(super) const HOOK_RESULT: Rule = Rule::must(
    "synaps.hook_result",
    "A hook returns an action that its kind allows, with that action's field.",
    "Return `{\"action\": \"continue\"}` to do nothing. A hook that fails lets the event through.",
);

pub(super) const REQUESTS: Rule = Rule::must(
    "synaps.requests",
    "The plugin's own requests are those that Synaps serves, with valid params.",
    "It serves memory.append, memory.query, config.get, config.set and config.subscribe.",
);

pub(super) const NOTIFICATIONS: Rule = Rule::should(
    "synaps.notifications",
    "Each notification is one that Synaps hears: known, well formed, and within its call and budget.",
    "Send a stream's or a command's events before the reply, and a command's with its `request_id`.",
);

pub(super) const NAMED_CALLS: Rule = Rule::must(
    "synaps.named_calls",
    "Each tool that the check was told to call gives a result.",
    "Look at the error, and at the arguments that the check was given.",
);

pub(super) const BAD_INPUT: Rule = Rule::should(
    "synaps.bad_input",
    "The plugin still answers after a stray line, and after a frame that is not JSON.",
    "Skip header lines that you do not know, and catch the parser's error for each frame.",
);

pub(super) const SHUTDOWN: Rule = Rule::should(
    "synaps.shutdown",
    "The plugin exits after `shutdown`. Synaps kills it half a second after its reply.",
    "Reply to `shutdown`, and then exit.",
);

pub(super) const EXITS_ON_EOF: Rule = Rule::should(
    "synaps.exits_on_eof",
    "The plugin exits when its stdin ends, which is all that it sees if Synaps dies.",
    "Leave the loop when a read gives no bytes.",
);

pub(super) const EXITS_ON_SIGTERM: Rule = Rule::should(
    "synaps.exits_on_sigterm",
    "The plugin exits on SIGTERM.",
    "Do not ignore the signal, and exit at the end of its handler.",
);

pub(super) const LEAVES_NO_CHILD: Rule = Rule::should(
    "synaps.leaves_no_child",
    "No child outlives the plugin. Synaps kills only the plugin, and misses its exit while a child holds stdout.",
    "End your children before you exit, and do not give them your stdout.",
);

pub(super) const ALL: &[&Rule] = &[
    &MANIFEST,
    &CATALOG,
    &CONFIG,
    &STARTS,
    &INITIALIZE,
    &PERMISSIONS,
    &DEFERRED,
    &FRAMING,
    &FRAME_SIZE,
    &CLEAN_STDOUT,
    &MESSAGE,
    &JSONRPC,
    &REPLY_ID,
    &ANSWERS,
    &STAYS_UP,
    &UNKNOWN_METHOD,
    &READS_FRAMES,
    &RESULTS,
    &HOOK_RESULT,
    &REQUESTS,
    &NOTIFICATIONS,
    &NAMED_CALLS,
    &BAD_INPUT,
    &SHUTDOWN,
    &EXITS_ON_EOF,
    &EXITS_ON_SIGTERM,
    &LEAVES_NO_CHILD,
];

/// Those that hold unless the host records a violation.
pub(super) const WATCHED: &[&Rule] = &[
    &FRAMING,
    &FRAME_SIZE,
    &CLEAN_STDOUT,
    &MESSAGE,
    &JSONRPC,
    &REPLY_ID,
    &ANSWERS,
    &STAYS_UP,
    &REQUESTS,
    &NOTIFICATIONS,
];
