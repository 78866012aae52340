//! What a byob plugin is held to.

use crate::base::{Rule, rules};

rules! {
    MANIFEST Must "byob.manifest"
        "byob accepts the manifest. Its first error rejects the whole plugin."
        "Mend the field that is named, in byob-plugin.json.";
    FILES Must "byob.files"
        "Each script and page that the manifest names exists."
        "Its path is taken from the plugin's folder.";
    SKILLS Must "byob.skills"
        "Each skill has a description and a plain name. Otherwise byob leaves it out."
        "Start SKILL.md with a line of ---, a line of `description: …`, and another of ---.";
    TOOL_SCHEMAS Should "byob.tool_schemas"
        "Each tool's `params` is a JSON Schema. byob passes it to the model unread."
        "Mend the keyword that is named.";
    STARTS Must "byob.starts"
        "The backend starts, and lives through `init` and a first request."
        "See its stderr. The module byob_plugin comes with byob, so put it on PYTHONPATH.";
    ANSWERS Must "byob.answers"
        "The backend reads its input and replies to each request, if only with an error."
        "Flush stdout after each line, and reply with an error to a method that is not known.";
    STAYS_UP Must "byob.stays_up"
        "The backend lives on between requests. byob counts any exit as a crash, even with 0."
        "Read lines until stdin ends or `shutdown` comes.";
    CLEAN_STDOUT Must "byob.clean_stdout"
        "Each line on stdout is one JSON object, in UTF-8 with no byte order mark."
        "Write all else to stderr, or send it as a `log` message.";
    LINE_LIMIT Must "byob.line_limit"
        "No message is longer than 1 MiB. byob drops one that is, and its caller times out."
        "Write large results to a file in the workspace, and name it in `files`.";
    REPLY_ID Must "byob.reply_id"
        "Each reply has the id of a request, as a number, and no request gets two."
        "Copy the request's id unchanged, and reply to nothing but a `request`.";
    SUBSCRIPTIONS Must "byob.subscriptions"
        "The backend subscribes only to events that exist."
        "`init` lists them as `events`.";
    MESSAGES Should "byob.messages"
        "Each message has a type that byob knows, with the fields of that type."
        "byob drops any other in silence.";
    UNKNOWN_INPUT Must "byob.unknown_input"
        "The backend ignores unknown types, events and fields, and a `cancel` that comes late."
        "Newer releases of byob add all of these.";
    LARGE_INPUT Must "byob.large_input"
        "The backend reads a line that takes many reads. byob sends up to 1 MiB."
        "Gather bytes up to the line break, and only then decode them.";
    MANY_REQUESTS Must "byob.many_requests"
        "The backend answers requests that arrive together."
        "One read may bring many lines.";
    BAD_INPUT Should "byob.bad_input"
        "The backend lives through a line that is no message, though byob sends none."
        "Skip a line that cannot be parsed, or that is not an object.";
    VIEWS Must "byob.views"
        "The backend answers the request for each pane, settings and status view that it declares."
        "Reply to the method `view` with a tree.";
    NAMED_CALLS Must "byob.named_calls"
        "Each call that was named gives a result."
        "Check the arguments, and see the backend's stderr.";
    RESULTS Must "byob.results"
        "byob can use each result: a tree for a view, a verdict for a hook, and a tool's files and card."
        "Files are named from the workspace, and a card needs a view whose site is `card`.";
    EXITS_ON_SHUTDOWN Should "byob.exits_on_shutdown"
        "The backend ends when byob sends `shutdown` and closes stdin. byob kills it after 500 ms."
        "Leave the read loop, and do not wait for other threads.";
    EXITS_ON_EOF Should "byob.exits_on_eof"
        "The backend ends when its stdin does, which is all that it hears if byob dies."
        "Treat the end of input as `shutdown`.";
    EXITS_ON_SIGTERM Should "byob.exits_on_sigterm"
        "The backend ends on SIGTERM, though byob sends none."
        "Leave the signal's default action, or exit from its handler.";
    LEAVES_NO_CHILD Should "byob.leaves_no_child"
        "The backend's children end with it. byob kills only its process group, and nothing if it dies."
        "End them, and wait for them, before exiting.";
}

/// All but the four that are about the files.
pub(super) const OF_THE_BACKEND: &[&Rule] = ALL.split_at(4).1;
