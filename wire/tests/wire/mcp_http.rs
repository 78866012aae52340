//! The headers of MCP over HTTP.

use rehearsal_wire::mcp::http::{decode, encode, header_params};
use serde_json::{Value, json};

#[test]
fn unsafe_values_travel_in_base64() {
    for (text, value) in [
        ("eu west", "eu west"),
        ("", ""),
        ("é", "=?base64?w6k=?="),
        (" a", "=?base64?IGE=?="),
        ("a\n", "=?base64?YQo=?="),
        ("=?base64??=", "=?base64?PT9iYXNlNjQ/Pz0=?="),
        ("=?BASE64?YQ==?=", "=?BASE64?YQ==?="),
    ] {
        assert_eq!(encode(text), value);
        assert_eq!(decode(value).as_deref(), Ok(text));
    }
    assert_eq!(decode("=?base64?YQ?="), Err("is not valid base64"));
    assert_eq!(decode("=?base64?/w==?="), Err("does not decode to UTF-8"));
    assert!(decode("é").unwrap_err().contains("must be encoded"));
}

fn marked(name: &str, kind: impl Into<Value>) -> Value {
    json!({"type": kind.into(), "x-mcp-header": name})
}

#[test]
fn marked_arguments_are_found_through_properties() {
    let schema = json!({"properties": {
        "place": {"properties": {"floor": marked("Floor", vec!["integer", "null"])}},
        "x-mcp-header": {"default": {"x-mcp-header": "data"}},
    }});
    let [floor] = &header_params(&schema).unwrap()[..] else {
        panic!("one argument is marked");
    };
    assert_eq!(floor.header, "mcp-param-floor");
    let arguments = json!({"place": {"floor": 3}});
    assert_eq!(floor.text(&arguments).as_deref(), Some("3"));
    assert!(floor.agrees("3.0", &arguments) && !floor.agrees("4", &arguments));
    assert_eq!(floor.text(&json!({"place": {"floor": null}})), None);
    assert_eq!(floor.text(&json!({"place": 1})), None);
}

#[test]
fn an_invalid_mark_says_why() {
    let good = marked("A", "string");
    for (properties, why) in [
        (json!({"a": marked("", "string")}), "not a name"),
        (json!({"a": marked("a b", "string")}), "not a name"),
        (json!({"a": marked("A", "number")}), "whose type is not"),
        (json!({"a": good, "b": marked("a", "string")}), "used twice"),
        (json!({"a": {"items": good}}), "alone leads to"),
        (json!({"a": {"anyOf": [good]}}), "alone leads to"),
        (json!({"a": {"$defs": {"b": good}}}), "alone leads to"),
    ] {
        let error = header_params(&json!({"properties": properties})).unwrap_err();
        assert!(error.contains(why), "{properties}: {error}");
    }
    assert!(header_params(&good).unwrap_err().contains("alone leads to"));
}
