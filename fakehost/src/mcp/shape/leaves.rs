//! The shapes of single values.

use serde_json::Value;

use super::fit::Shape::{self, Advised, All, Leaf, List, Object};

pub(super) const ANY: Shape = All(&[]);
pub(super) const OPEN: Shape = Object(&[]);
pub(super) const TEXT: Shape = Leaf("a string", Value::is_string);
pub(super) const TEXTS: Shape = List(&TEXT);
pub(super) const FLAG: Shape = Leaf("true or false", Value::is_boolean);
pub(super) const NUMBER: Shape = Leaf("a number", Value::is_number);
pub(super) const INTEGER: Shape = Leaf("an integer", is_integer);
pub(super) const SAFE_INTEGER: Shape = Leaf("an integer that JavaScript can hold", is_safe_integer);
pub(super) const ID: Shape = Leaf("a string or an integer", |it| {
    it.is_string() || is_safe_integer(it)
});
pub(super) const PRIORITY: Shape = Leaf("a number from 0 to 1", |it| {
    it.as_f64().is_some_and(|it| (0.0..=1.0).contains(&it))
});
pub(super) const BASE64: Shape = Leaf("base64", |it| it.as_str().is_some_and(is_base64));
pub(super) const TIME: Shape = Leaf("a time such as 2025-01-12T15:00:58Z", |it| {
    it.as_str().is_some_and(is_time)
});
pub(super) const URL: Shape = Leaf("a URI with a scheme", |it| {
    it.as_str().is_some_and(has_scheme)
});
pub(super) const URI: Shape = All(&[TEXT, Advised(&URL)]);

pub(super) fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|it| it.fract() == 0.0)
}

/// JavaScript holds no larger one exactly, so in some places the npm SDK refuses it.
pub(in crate::mcp) fn is_safe_integer(value: &Value) -> bool {
    const LARGEST: f64 = ((1_u64 << 53) - 1) as f64;
    is_integer(value) && value.as_f64().is_some_and(|it| it.abs() <= LARGEST)
}

fn has_scheme(text: &str) -> bool {
    let is_in_one = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && scheme.chars().all(is_in_one)
    })
}

/// As JavaScript's `atob` has it, which takes line breaks and needs no padding.
fn is_base64(text: &str) -> bool {
    let (mut digits, mut padding) = (0_usize, 0_usize);
    for byte in text.bytes() {
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' if padding == 0 => digits += 1,
            b'=' => padding += 1,
            _ if byte.is_ascii_whitespace() => {}
            _ => return false,
        }
    }
    matches!((digits % 4, padding), (0 | 2 | 3, 0) | (2, 2) | (3, 1))
}

/// RFC 3339, in capitals and with no leap second, which is what the npm SDK takes.
fn is_time(text: &str) -> bool {
    let form = text.replace(|c: char| c.is_ascii_digit(), "0");
    let Some(rest) = form.strip_prefix("0000-00-00T00:00:00") else {
        return false;
    };
    let zone = (rest.strip_prefix(".0")).map_or(rest, |it| it.trim_start_matches('0'));
    let two = |at: usize| text[at..at + 2].parse().unwrap_or(u8::MAX);
    let is_clock = |at| two(at) < 24 && two(at + 3) < 60;
    let is_leap = two(if two(2) == 0 { 0 } else { 2 }) % 4 == 0;
    let days = match two(5) {
        2 => 28 + u8::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    let has_zone = zone == "Z" || matches!(zone, "+00:00" | "-00:00") && is_clock(text.len() - 5);
    (1..=days).contains(&two(8)) && is_clock(11) && two(17) < 60 && has_zone
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_may_lack_its_padding_and_have_line_breaks() {
        for sound in ["", "AA", "AA==", "AAA=", "+/9z\r\nAAAA\n"] {
            assert!(is_base64(sound), "{sound}");
        }
        for wrong in ["A", "AA=", "AAAA=", "AA==AA==", "-_AA", "data:,AAAA"] {
            assert!(!is_base64(wrong), "{wrong}");
        }
    }

    #[test]
    fn a_time_exists_and_has_a_zone() {
        for sound in ["2024-02-29T23:59:59Z", "2000-02-29T00:00:00.123-08:30"] {
            assert!(is_time(sound), "{sound}");
        }
        for wrong in [
            "2025-01-12",
            "2025-01-12T15:00:58",
            "2025-01-12T15:00:58.Z",
            "2025-01-12T24:00:00Z",
            "2025-13-01T00:00:00Z",
            "1900-02-29T00:00:00Z",
            "2025-01-12T15:00:58+25:00",
            "2025-01-12T15:00:58é",
        ] {
            assert!(!is_time(wrong), "{wrong}");
        }
    }
}
