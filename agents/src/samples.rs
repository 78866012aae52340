//! Random input for the property tests.

use fastrand::Rng;
use serde_json::{Value, json};

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Up to `most` of the pieces, in any order.
pub(crate) fn text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, pieces)).collect()
}

/// A value whose keys and strings are `words`.
pub(crate) fn value(rng: &mut Rng, words: &[&str], depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => pick(rng, &[None, Some(true), Some(false)]).into(),
        1 => json!(rng.i8(..)),
        2 | 3 => pick(rng, words).into(),
        4 => (0..rng.u8(..3))
            .map(|_| value(rng, words, depth - 1))
            .collect(),
        _ => (0..rng.u8(..4))
            .map(|_| (pick(rng, words), value(rng, words, depth - 1)))
            .collect(),
    }
}

/// `whole`, with about one part in eight replaced by a random [`value`].
pub(crate) fn damaged(rng: &mut Rng, words: &[&str], whole: &Value) -> Value {
    match whole {
        _ if rng.u8(..8) == 0 => value(rng, words, 2),
        Value::Array(items) => items.iter().map(|item| damaged(rng, words, item)).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| (&**key, damaged(rng, words, member)))
            .collect(),
        scalar => scalar.clone(),
    }
}
