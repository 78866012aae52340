//! The manifests of Synaps and byob.

mod byob;
mod synaps;

use rehearsal_wire::byob::manifest::decode;
use serde_json::Value;

/// Each line is `JSON => expected`. The JSON's members replace those of `base`. What is expected is
/// `ok`, or the start of the error after the file's name.
#[track_caller]
fn assert_table(base: &Value, table: &str, read: impl Fn(Value) -> Result<(), String>) {
    for line in table.trim().lines() {
        let (members, expected) = line.trim().split_once(" => ").unwrap();
        let members: Value = serde_json::from_str(&format!("{{{members}}}")).expect(line);
        let mut object = base.clone();
        for (key, value) in members.as_object().unwrap() {
            object[key] = value.clone();
        }
        let outcome = read(object).err().unwrap_or_else(|| ": ok".into());
        let (_file, outcome) = outcome.split_once(": ").unwrap();
        assert!(outcome.starts_with(expected), "{line}\ngave: {outcome}");
    }
}

/// What is made for `limit` is accepted, and what is made for one more is refused for `field`.
#[track_caller]
fn assert_limit(limit: usize, field: &str, read: impl Fn(usize) -> Result<(), String>) {
    assert_eq!(read(limit), Ok(()));
    let error = read(limit + 1).unwrap_err();
    assert!(error.contains(&format!("{field} ")), "{error}");
    assert!(error.contains(&limit.to_string()), "{error}");
    assert!(error.len() < 300, "{error}");
}

fn numbered(count: usize, item: impl Fn(String) -> Value) -> Value {
    (0..count).map(|n| item(format!("n{n}"))).collect()
}

#[test]
fn a_file_that_is_not_plain_json_is_refused_with_what_its_author_did() {
    let utf16 = |text: &str, to: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to).collect();
    let cases: [(Vec<u8>, &str); 14] = [
        ("\u{feff}{}".into(), "starts with a byte order mark"),
        (utf16("\u{feff}{}", u16::to_le_bytes), "is UTF-16"),
        (utf16("{}", u16::to_be_bytes), "is UTF-16"),
        (b"{\n\"a\": \"\xe9\"}".into(), "is not UTF-8 on line 2"),
        (" \r\n".into(), "is empty"),
        ("{\"a\": 1,\r\n}".into(), "trailing comma at line 2"),
        ("{\"é\": 1 // one\n}".into(), "JSON has no comments"),
        ("```json\n{}\n```".into(), "remove the Markdown fence"),
        ("{\"a\": NaN}".into(), "JSON has no NaN"),
        ("{'a': 1}".into(), "only straight double quotes"),
        ("{“a”: 1}".into(), "only straight double quotes"),
        ("{\"a\":\u{a0}1}".into(), "that is a no-break space"),
        ("{\"a\": \"x/".into(), "a string at line 1 column 9."),
        ("[".repeat(200).into(), "recursion limit"),
    ];
    for (bytes, cause) in cases {
        let error = format!("{}.", decode(&bytes).unwrap_err());
        assert!(error.starts_with("byob-plugin.json: the file "), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn line_endings_do_not_matter_and_the_last_of_a_repeated_key_wins() {
    let read = decode(b"\r\n{\r\n\t\"a\": 1,\r\"a\": 2\r\n}\r\n\r\n");
    assert_eq!(read, Ok(serde_json::json!({"a": 2})));
}
