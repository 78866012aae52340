//! The JSON Schemas of the files that users write.

use serde_json::Value;

/// That of a model's script.
pub const SCRIPT_SCHEMA: &str = include_str!("../schemas/script.json");

/// That of a scenario file. It holds that of a script, so that an editor needs no second file.
pub fn scenario_schema() -> String {
    let parse = |text: &str| serde_json::from_str::<Value>(text).expect("a test reads each schema");
    let scenario = include_str!("../schemas/scenario.json").replace("script.json#", "#");
    let (mut scenario, script) = (parse(&scenario), parse(SCRIPT_SCHEMA));
    for (name, definition) in script["definitions"].as_object().into_iter().flatten() {
        scenario["definitions"][name] = definition.clone();
    }
    format!("{scenario:#}\n")
}

#[cfg(test)]
mod tests;
