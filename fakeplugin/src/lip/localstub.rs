//! The config of upstream's localstub connector, and the reply that it describes.

use rehearsal_support::settings;
use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{Event, Usage};
use rehearsal_wire::yaml::{self, Limits, Node, Value};

use super::Reply;

const DEFAULT_TEXT: &str = "[local-stub] deterministic assistant text";
const TOOL_CALL_ID: &str = "stub-tool-1";
const MAX_TOOL_ARGS: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Config {
    text: String,
    pub(super) usage: Usage,
    /// The tool's name and arguments.
    pub(super) tool_call: Option<(String, String)>,
    fails_after_text: bool,
}

fn failure(problem: impl std::fmt::Display) -> Status {
    Status::new(Code::Unknown, format!("local-stub: {problem}"))
}

/// The value of `key`. Null is the same as absent.
fn setting<'a, T: Default>(
    root: &'a Node,
    key: &str,
    expected: &str,
    read: impl Fn(&'a Node) -> Option<T>,
) -> Result<T, Status> {
    match root.get(key).filter(|node| !node.is_null()) {
        Some(node) => read(node)
            .ok_or_else(|| failure(format_args!("config decode: {key} must be {expected}"))),
        None => Ok(T::default()),
    }
}

impl Config {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Status> {
        let source =
            str::from_utf8(bytes).map_err(|error| failure(format_args!("config yaml: {error}")))?;
        let settings = settings::get().map_err(failure)?;
        let limits = Limits {
            bytes: settings.file_limit,
            depth: settings.nesting_limit,
        };
        let root = yaml::parse(source, limits)
            .map_err(|error| failure(format_args!("config yaml: {error}")))?;
        if !root.is_null() && !matches!(root.value, Value::Mapping(_)) {
            return Err(failure("config decode: the config must be a mapping"));
        }
        let string = |key| setting(&root, key, "a string", Node::as_str);
        let tokens = |key| match setting(&root, key, "an integer", Node::as_i64)? {
            ..0 => Err(failure(format_args!("{key} must be non-negative"))),
            count => Ok(count),
        };
        let or =
            |text: &str, default: &str| if text.is_empty() { default } else { text }.to_owned();

        let (tool, args) = (string("tool_name")?.trim(), string("tool_args")?);
        if !tool.is_empty() && args.len() > MAX_TOOL_ARGS {
            return Err(failure(format_args!(
                "tool_args exceeds {MAX_TOOL_ARGS} bytes"
            )));
        }
        Ok(Self {
            text: or(string("text")?.trim(), DEFAULT_TEXT),
            usage: Usage::new(tokens("input_tokens")?, tokens("output_tokens")?),
            tool_call: (!tool.is_empty()).then(|| (tool.to_owned(), or(args, "{}"))),
            fails_after_text: setting(
                &root,
                "stream_error_after_text_delta",
                "a boolean",
                Node::as_bool,
            )?,
        })
    }

    pub(super) fn reply(&self) -> Reply {
        let text = Event::TextDelta(self.text.clone());
        if self.fails_after_text {
            return Reply::opened()
                .event(text)
                .abort(failure("simulated stream failure after text delta"));
        }
        let id = || TOOL_CALL_ID.to_owned();
        let tool_call = self
            .tool_call
            .clone()
            .into_iter()
            .flat_map(|(name, delta)| {
                [
                    Event::ToolCallStarted { id: id(), name },
                    Event::ToolCallArgsDelta { id: id(), delta },
                    Event::ToolCallFinished { id: id() },
                ]
            });
        Reply::whole(
            [text]
                .into_iter()
                .chain(tool_call)
                .chain([Event::UsageDelta(self.usage)]),
        )
    }
}
