//! What a Synaps plugin is held to.

use crate::base::{Rule, rules};

rules! {
    MANIFEST Must "synaps.manifest"
        "Synaps accepts the manifest, and the name of the folder."
        "Mend the field that is named. The plugin's id is the name of its folder.";
    CATALOG Should "synaps.catalog"
        "Synaps's second loader can read the plugin's skills, commands and settings."
        "Mend what is named: that loader passes over what it cannot read, and says nothing.";
    CONFIG Must "synaps.config"
        "Each setting that the manifest or a provider requires has a value."
        "Declare it in `extension.config`, and give it a `default` or set its variable.";
    STARTS Must "synaps.starts"
        "The program starts, and answers `initialize` with a result."
        "Run it from its folder with no variables but PATH, HOME, LANG, TERM and XDG_RUNTIME_DIR.";
    INITIALIZE Must "synaps.initialize"
        "The result of `initialize` has protocol version 1, and valid tools, providers and capabilities."
        "Mend the field that is named. One bad entry fails the whole load.";
    PERMISSIONS Must "synaps.permissions"
        "The manifest lists a permission for all that the plugin declares, requests and returns."
        "Add the permission to `extension.permissions`.";
    DEFERRED Must "synaps.deferred"
        "`initialize` repeats the manifest's deferred tools and providers exactly."
        "Make both from one source. With deferral on, Synaps refuses a plugin whose two differ.";
    FRAMING Must "synaps.framing"
        "Each message is `Content-Length: N`, a blank line, N bytes of JSON, and nothing after."
        "Count bytes and not characters, and write no BOM before a frame and no line break after it.";
    FRAME_SIZE Must "synaps.frame_size"
        "No message is longer than 4 MiB."
        "Cut the result, or write it to a file and return the path.";
    CLEAN_STDOUT Must "synaps.clean_stdout"
        "Stdout carries only frames. Synaps skips a stray line, unless it is blank, long or unfinished."
        "Log to stderr. Put a `Content-Length` header before each message.";
    MESSAGE Must "synaps.message"
        "Each frame is one request, notification or reply, and a result has no `error` beside it."
        "Send one JSON object a frame. Leave out `error` on success: even null fails the call.";
    JSONRPC Should "synaps.jsonrpc"
        "Each message keeps those rules of JSON-RPC 2.0 that Synaps does not enforce."
        "Send `\"jsonrpc\": \"2.0\"`, and in a reply `result` or an `error` with `code` and `message`.";
    REPLY_ID Must "synaps.reply_id"
        "Each reply has the id of an open request, as the same integer. Synaps drops any other."
        "Copy the request's `id` as it is, and reply once.";
    ANSWERS Must "synaps.answers"
        "Each call is answered within Synaps's timeout for it."
        "Flush stdout after each frame, and answer with an error when a call fails.";
    STAYS_UP Must "synaps.stays_up"
        "The plugin runs until it is told to stop. Synaps would restart it and send the call again."
        "Answer with an error instead of exiting: a tool whose call is sent again runs twice.";
    UNKNOWN_METHOD Should "synaps.unknown_method"
        "A method that the plugin does not know is answered with an error."
        "Answer it with code -32601. Synaps waits 5 s at each start for an `info.get` that is ignored.";
    READS_FRAMES Must "synaps.reads_frames"
        "The plugin reads a large frame that comes in parts, cut inside a character."
        "Read bytes until there are `Content-Length` of them, and only then decode.";
    RESULTS Must "synaps.results"
        "The results of info, sidecar, settings editor and provider calls have the shape that Synaps reads."
        "Mend the field that is named.";
    HOOK_RESULT Must "synaps.hook_result"
        "A hook returns an action that its kind allows, with that action's field."
        "Return `{\"action\": \"continue\"}` to do nothing. A hook that fails lets the event through.";
    REQUESTS Must "synaps.requests"
        "The plugin's own requests are those that Synaps serves, with valid params."
        "It serves memory.append, memory.query, config.get, config.set and config.subscribe.";
    NOTIFICATIONS Should "synaps.notifications"
        "Each notification is one that Synaps hears: known, well formed, and within its call and budget."
        "Send a stream's or a command's events before the reply, and a command's with its `request_id`.";
    NAMED_CALLS Must "synaps.named_calls"
        "Each tool that the check was told to call gives a result."
        "Look at the error, and at the arguments that the check was given.";
    BAD_INPUT Should "synaps.bad_input"
        "The plugin still answers after a stray line, and after a frame that is not JSON."
        "Skip header lines that you do not know, and catch the parser's error for each frame.";
    SHUTDOWN Should "synaps.shutdown"
        "The plugin exits after `shutdown`. Synaps kills it half a second after its reply."
        "Reply to `shutdown`, and then exit.";
    EXITS_ON_EOF Should "synaps.exits_on_eof"
        "The plugin exits when its stdin ends, which is all that it sees if Synaps dies."
        "Leave the loop when a read gives no bytes.";
    EXITS_ON_SIGTERM Should "synaps.exits_on_sigterm"
        "The plugin exits on SIGTERM."
        "Do not ignore the signal, and exit at the end of its handler.";
    LEAVES_NO_CHILD Should "synaps.leaves_no_child"
        "No child outlives the plugin. Synaps kills only the plugin, and misses its exit while a child holds stdout."
        "End your children before you exit, and do not give them your stdout.";
}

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

pub(super) const OF_THE_MANIFEST: &[&Rule] =
    &[&MANIFEST, &CATALOG, &CONFIG, &PERMISSIONS, &DEFERRED];
