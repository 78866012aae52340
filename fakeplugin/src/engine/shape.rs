//! The faults that change a reply: first as a message, then as bytes.

use std::time::Duration;

use rehearsal_wire::framing::{Framing, length_header};
use serde_json::{Value, json};

use super::dialect::{Dialect, cursor};
use super::output::Output;
use crate::Fault;

/// Far beyond any id or list that a test gets to.
const FAR: usize = 1_000_000_000;

pub(crate) fn changes_reply(fault: &Fault) -> bool {
    fault.needs_reply()
        && !matches!(
            fault,
            Fault::Error(..) | Fault::NoReply | Fault::ReplyAfterCancel | Fault::Reorder
        )
}

/// `number` is the call's place in its launch.
pub(crate) fn message(reply: &mut Value, faults: &[&Fault], number: usize, dialect: &dyn Dialect) {
    for fault in faults {
        match fault {
            Fault::WrongId => set(reply, "/id", json!(FAR + number)),
            Fault::RetypedId => {
                let retyped = match &reply["id"] {
                    Value::String(text) => json!(text.parse().unwrap_or(0_i64)),
                    other => other.to_string().into(),
                };
                set(reply, "/id", retyped);
            }
            Fault::WrongVersion
                if !reply
                    .get_mut("result")
                    .is_some_and(|result| dialect.spoil_version(result)) =>
            {
                set(reply, "/jsonrpc", json!("1.0"));
            }
            Fault::Set(pointer, value) => set(reply, pointer, value.clone()),
            Fault::Remove(pointer) => {
                let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
                reply
                    .pointer_mut(parent)
                    .and_then(Value::as_object_mut)
                    .map(|parent| parent.remove(&unescape(key)));
            }
            Fault::Batch => *reply = json!([reply.take()]),
            Fault::EndlessCursor => set(reply, "/result/nextCursor", cursor(FAR + number).into()),
            _ => {}
        }
    }
}

/// Makes objects on the way where there is nothing to descend into.
fn set(mut place: &mut Value, pointer: &str, value: Value) {
    for key in pointer.split('/').skip(1).map(unescape) {
        let index = key
            .parse::<usize>()
            .ok()
            .filter(|&index| place.get(index).is_some());
        if index.is_none() && !place.is_object() {
            *place = json!({});
        }
        place = match index {
            Some(index) => &mut place[index],
            None => &mut place[key],
        };
    }
    *place = value;
}

fn unescape(key: &str) -> String {
    key.replace("~1", "/").replace("~0", "~")
}

/// What to write for `body`. The error is a size that cannot be had.
pub(crate) fn bytes(
    mut body: Vec<u8>,
    faults: &[&Fault],
    dialect: &dyn Dialect,
) -> Result<Vec<Output>, String> {
    for fault in faults {
        if let Some(size) = fault.size(dialect.limit().unwrap_or_default()) {
            pad(&mut body, size)?;
        }
        match **fault {
            Fault::Body(ref bytes) => body.clone_from(bytes),
            Fault::InvalidUtf8 => {
                let inside = body
                    .iter()
                    .position(|&byte| byte == b'{')
                    .map_or(0, |brace| brace + 1);
                body.splice(inside..inside, *b"\"bad\":\"\xff\",");
            }
            _ => {}
        }
    }
    let (mut head, mut tail) = match dialect.framing() {
        Framing::Lines => (String::new(), "\n"),
        Framing::ContentLength => (length_header(body.len()), ""),
    };
    for fault in faults {
        match fault {
            Fault::WrongLength(off) => {
                head = length_header((body.len() as i64).saturating_add(*off))
            }
            Fault::Length(text) => head = length_header(text),
            Fault::MissingLength => head = "Content-Type: application/json\r\n\r\n".into(),
            Fault::Unframed => (head, tail) = (String::new(), "\n"),
            Fault::BareLf => head = head.replace('\r', ""),
            Fault::Crlf => tail = "\r\n",
            _ => {}
        }
    }
    if faults.contains(&&Fault::CutFrame) {
        body.truncate(body.len() / 2);
        tail = "";
    }
    let bom = if faults.contains(&&Fault::Bom) {
        "\u{feff}"
    } else {
        ""
    };
    let frame = [bom.as_bytes(), head.as_bytes(), &body, tail.as_bytes()].concat();
    for fault in faults {
        match **fault {
            Fault::Drip { bytes, pause } => return Ok(paced(frame.chunks(bytes), pause)),
            Fault::Split(pause) => {
                let inside_char = frame
                    .iter()
                    .position(|byte| !byte.is_ascii())
                    .map(|first| first + 1);
                let (first, second) = frame.split_at(inside_char.unwrap_or(frame.len() / 2));
                return Ok(paced([first, second], pause));
            }
            _ => {}
        }
    }
    Ok(vec![Output::Bytes(frame)])
}

/// With white space, so that the message means the same.
fn pad(body: &mut Vec<u8>, size: usize) -> Result<(), String> {
    let too_long = || format!("a reply of {} bytes cannot be padded to {size}", body.len());
    let missing = size.checked_sub(body.len()).ok_or_else(too_long)?;
    let (first, rest) = body.split_at(body.len().min(1));
    *body = [first, &vec![b' '; missing], rest].concat();
    Ok(())
}

fn paced<'b>(parts: impl IntoIterator<Item = &'b [u8]>, pause: Duration) -> Vec<Output> {
    let outputs = parts
        .into_iter()
        .flat_map(|part| [Output::Pause(pause), Output::Bytes(part.to_vec())]);
    outputs.skip(1).collect()
}
