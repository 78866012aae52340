//! The faults that change a reply: first as a message, then as bytes.

use std::time::Duration;

use serde_json::{Value, json};

use super::dialect::{Dialect, cursor};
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

/// What to frame for `body`. The error is a size that cannot be had.
pub(crate) fn body(
    mut body: Vec<u8>,
    faults: &[&Fault],
    dialect: &dyn Dialect,
) -> Result<Vec<u8>, String> {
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
    Ok(body)
}

/// The byte order mark that a reply with these faults starts with, if any.
pub(crate) fn bom(faults: &[Fault]) -> &'static [u8] {
    if faults.contains(&Fault::Bom) {
        "\u{feff}".as_bytes()
    } else {
        &[]
    }
}

/// The writes that `frame` goes out in, and the pause between them.
pub(crate) fn paced<'f>(frame: &'f [u8], faults: &[Fault]) -> (Vec<&'f [u8]>, Duration) {
    for fault in faults {
        match *fault {
            Fault::Drip { bytes, pause } => return (frame.chunks(bytes).collect(), pause),
            Fault::Split(pause) => {
                let inside_char = frame
                    .iter()
                    .position(|byte| !byte.is_ascii())
                    .map(|first| first + 1);
                let (first, second) = frame.split_at(inside_char.unwrap_or(frame.len() / 2));
                return (vec![first, second], pause);
            }
            _ => {}
        }
    }
    (vec![frame], Duration::ZERO)
}

/// With white space, so that the message means the same.
fn pad(body: &mut Vec<u8>, size: usize) -> Result<(), String> {
    let too_long = || format!("a reply of {} bytes cannot be padded to {size}", body.len());
    let missing = size.checked_sub(body.len()).ok_or_else(too_long)?;
    let (first, rest) = body.split_at(body.len().min(1));
    *body = [first, &vec![b' '; missing], rest].concat();
    Ok(())
}
