//! Code mode, in which a model reaches tools through a program in JavaScript.

use serde_json::Value;

const START: &str = "const result = await tools.";
/// It prints something before it throws, so an error alone is the agent's own.
const END: &str = r#");
const parts = result?.content ?? [{ text: result?.output ?? result }];
for (const part of parts) part.type === "image" ? image(part) : text(part.text ?? part);
if (result?.exit_code) throw `Process exited with code ${result.exit_code}`;
if (result?.isError) { text(""); throw "The tool reported an error"; }"#;

/// What comes before the error of a program that has failed.
pub const ERROR: &str = "Script error:\n";

/// A program that makes one call, and gives the model its result.
pub(crate) fn calling(tool: &str, input: &Value) -> String {
    format!("{START}{tool}({input}{END}")
}

/// The tool and the input of a program that a portable action has made.
pub fn call_in(program: &str) -> Option<(&str, Value)> {
    let (tool, input) = program
        .strip_prefix(START)?
        .strip_suffix(END)?
        .split_once('(')?;
    Some((tool, serde_json::from_str(input).ok()?))
}

/// Whether a program has failed, and what it has printed. `None` for the result of any other tool.
pub fn outcome(result: &str) -> Option<(bool, &str)> {
    let (head, printed) = result.strip_prefix("Script ")?.split_once("\nOutput:\n")?;
    let (verb, _) = head.split_once("\nWall time ")?;
    Some((
        verb == "failed",
        printed.strip_prefix('\n').unwrap_or(printed),
    ))
}
