//! A server on stdio that says what a script gives it to say. `tests/strictness` describes scripts.
//!
//! The first script is its argument, and a notification `replay/load` brings another.

use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut script: Value = serde_json::from_str(&std::env::args().nth(1).ok_or("no script")?)?;
    for line in std::io::stdin().lines() {
        let mut message: Value = serde_json::from_str(&line?).unwrap_or_default();
        if message["method"] == "replay/load" {
            script = message["params"]["script"].take();
        }
        let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
            continue;
        };
        let params = &message["params"];
        let is_again = params
            .get("inputResponses")
            .or(params.get("requestState"))
            .is_some();
        let Some(lines) = script[if is_again { "again" } else { method }].as_array() else {
            let error = json!({"code": -32601, "message": "it is not in the script"});
            println!("{}", json!({"jsonrpc": "2.0", "id": id, "error": error}));
            continue;
        };
        let token = params["_meta"]["progressToken"].to_string();
        for line in lines.iter().filter_map(Value::as_str) {
            let line = line.replace(r#""$id""#, &id.to_string());
            println!("{}", line.replace(r#""$token""#, &token));
        }
    }
    Ok(())
}
