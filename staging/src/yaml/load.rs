//! A config file's text and tree, however it was saved or typed.

use std::fs::File;
use std::path::Path;

use rehearsal_wire::yaml::{Node, parse};

use super::limits;
use crate::files;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark. Stops at the size limit.
pub(crate) fn load(path: &Path) -> Result<String, String> {
    let bytes = files::read_limited(File::open(path).map_err(|error| error.to_string())?)?;
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let (good, bad) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
            let (line, byte) = (last_line(good), bad[0]);
            format!("line {line}: byte {byte:#04x} is not UTF-8; save the file as UTF-8")
        })?,
    };
    // The parser takes a NUL for the end of the text, and would never see what follows.
    match text.split_once('\0') {
        Some((before, _)) => {
            let line = last_line(before.as_bytes());
            Err(format!("line {line}: YAML cannot hold a NUL byte"))
        }
        None => Ok(text),
    }
}

/// Parses `text`, first indenting any line of a flow collection that starts too far left, such as
/// a `]` under its key. YAML forbids that, but people write it and Go's reader takes it.
pub(crate) fn parse_leniently(text: &mut String) -> Result<Node, String> {
    let limits = limits()?;
    let mut bytes_reread = 0;
    loop {
        let error = match parse(text, limits) {
            Ok(tree) => return Ok(tree),
            Err(error) => error,
        };
        // The parser says these only between brackets, where indentation has no meaning.
        let too_far_left = [
            "invalid indentation",
            "invalid indentation in flow construct",
        ];
        let can_mend =
            too_far_left.contains(&error.problem.as_str()) && bytes_reread < limits.bytes;
        match line_start(text, error.line).filter(|_| can_mend) {
            Some(start) => text.insert_str(start, "  "),
            None => return Err(error.to_string()),
        }
        bytes_reread += text.len();
    }
}

/// The offset of a line other than the first.
fn line_start(text: &str, line: usize) -> Option<usize> {
    let after_breaks = text.match_indices(['\r', '\n']).map(|(at, _)| at + 1);
    let mut starts = after_breaks.filter(|&after| !text[after - 1..].starts_with("\r\n"));
    starts.nth(line.checked_sub(2)?)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<_> = pairs.iter().copied().map(unit).collect();
    let text = String::from_utf16(&units)
        .ok()
        .filter(|_| odd_byte.is_empty());
    text.ok_or_else(|| "it starts as UTF-16, but a character is cut in half".into())
}

fn last_line(bytes: &[u8]) -> usize {
    bytes.split(|&byte| byte == b'\n').count()
}
