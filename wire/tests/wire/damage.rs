//! Seeded damage to sound inputs. The unit tests of `fakehost` use it too.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Value, json};

/// Gives `rounds` inputs to `holds`, which says whether each was accepted. Both outcomes have to
/// occur, or the inputs miss the parser. A panic names its input.
#[track_caller]
pub(crate) fn each<T: Debug>(
    rounds: usize,
    mut make: impl FnMut(&mut Rng) -> T,
    mut holds: impl FnMut(&T) -> bool,
) {
    let (mut rng, mut accepted) = (Rng::with_seed(7), 0);
    for _ in 0..rounds {
        let input = make(&mut rng);
        match catch_unwind(AssertUnwindSafe(|| holds(&input))) {
            Ok(is_accepted) => accepted += usize::from(is_accepted),
            Err(_) => panic!("it failed on {input:?}"),
        }
    }
    assert!(
        accepted > 0 && accepted < rounds,
        "{accepted} of {rounds} were accepted"
    );
}

/// Up to `most` of the pieces, which have a space between them, in any order. `␣` is a space.
pub(crate) fn soup(rng: &mut Rng, pieces: &str, most: usize) -> String {
    let pieces = Vec::from_iter(pieces.split(' '));
    let chosen = (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]);
    String::from_iter(chosen).replace('␣', " ")
}

/// With a byte or two changed, added or lost.
pub(crate) fn bytes(rng: &mut Rng, sound: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..rng.usize(..3) {
        let at = rng.usize(..=bytes.len());
        match rng.u8(..3) {
            0 if at < bytes.len() => bytes[at] = rng.u8(..),
            1 if at < bytes.len() => _ = bytes.remove(at),
            _ => bytes.insert(at, *rng.choice(b" \"\\/.,:0A{}[]\n\xe2").unwrap()),
        }
    }
    bytes
}

/// With a part or two replaced or removed.
pub(crate) fn json(rng: &mut Rng, sound: &Value) -> Value {
    let mut value = sound.clone();
    for _ in 0..rng.usize(1..3) {
        harm(rng, &mut value);
    }
    value
}

fn harm(rng: &mut Rng, value: &mut Value) {
    match value {
        _ if rng.u8(..8) == 0 => *value = oddity(rng),
        Value::Array(items) if !items.is_empty() => {
            let at = rng.usize(..items.len());
            match rng.u8(..6) {
                0 => items.push(items[at].clone()),
                _ => harm(rng, &mut items[at]),
            }
        }
        Value::Object(members) if !members.is_empty() => {
            let key = rng.choice(members.keys()).unwrap().clone();
            match rng.u8(..6) {
                0 => _ = members.remove(&key),
                _ => harm(rng, &mut members[&key]),
            }
        }
        _ => *value = oddity(rng),
    }
}

fn oddity(rng: &mut Rng) -> Value {
    match rng.u8(..12) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(-1..2).into(),
        3 => u64::MAX.into(),
        4 => [1e308, -1e308, 0.5][rng.usize(..3)].into(),
        5 => json!([]),
        6 => json!({}),
        7 => json!([null, {"": []}]),
        // Any cut by bytes may land inside a character.
        8 => ("a".repeat(rng.usize(..3)) + &"€".repeat(rng.usize(..120))).into(),
        _ => soup(rng, "a A é / ./ ../ \\ ␣ \n \0 ${ } : - _ . 1 * (", 4).into(),
    }
}

/// Damages it as JSON or as bytes, and wants the same verdict with CRLF for each line's end.
#[track_caller]
#[allow(dead_code, reason = "not all who include this module read files")]
pub(crate) fn file(sound: &Value, read: impl Fn(&[u8]) -> Result<(), String>) {
    let text = format!("{sound:#}");
    assert_eq!(read(text.as_bytes()), Ok(()));
    let as_json = |rng: &mut _| format!("{:#}", json(rng, sound));
    each(150, as_json, |text| {
        let outcome = read(text.as_bytes());
        assert_eq!(outcome, read(text.replace('\n', "\r\n").as_bytes()));
        outcome.is_ok()
    });
    each(60, |rng| bytes(rng, text.as_bytes()), |it| read(it).is_ok());
}
