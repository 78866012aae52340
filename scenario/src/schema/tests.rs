//! Each schema is held to its reader, on changes to a file that has everything.

use std::collections::BTreeSet;

use rehearsal_fakemodel::internal::Script;
use rehearsal_vendors::plugins::limits;
use rehearsal_wire::yaml;
use serde_json::json;

use super::*;
use crate::file::File;

const SAMPLE: &str = include_str!("sample.yaml");

fn sample() -> Value {
    yaml::read::json(&yaml::parse(SAMPLE, limits().unwrap()).unwrap()).unwrap()
}

fn validator(schema: &str) -> impl Fn(&Value) -> bool + use<> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    (compiler.add_resource("mem:/schema.json", schema.parse().unwrap())).unwrap();
    let index = compiler.compile("mem:/schema.json", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).is_ok()
}

fn read(file: &Value) -> Result<(), String> {
    File::of_text(&format!("{file:#}")).map(drop)
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten();
    members.for_each(|(key, it)| pointers(it, format!("{at}/{}", key.replace('/', "~1")), all));
    let items = value.as_array().into_iter().flatten().enumerate();
    items.for_each(|(index, it)| pointers(it, format!("{at}/{index}"), all));
    all.push(at);
}

/// Copies of `whole`, each with one value put through `change`.
fn changed(whole: &Value, change: impl Fn(&mut Value)) -> Vec<Value> {
    let mut all = Vec::new();
    pointers(whole, String::new(), &mut all);
    let copy = |at: String| {
        let mut copy = whole.clone();
        change(copy.pointer_mut(&at).unwrap());
        (copy != *whole).then_some(copy)
    };
    all.into_iter().filter_map(copy).collect()
}

fn with_unknown_key(value: &mut Value) {
    value
        .as_object_mut()
        .into_iter()
        .for_each(|it| drop(it.insert("zzz".into(), 1.into())));
}

/// The names under each `properties` of a schema, or the words of each `enum`.
fn named(schema: &Value, keyword: &str, names: &mut BTreeSet<String>) {
    for (key, inner) in schema.as_object().into_iter().flatten() {
        if key == keyword {
            names.extend(
                inner
                    .as_object()
                    .into_iter()
                    .flat_map(|it| it.keys().cloned()),
            );
            names.extend(
                inner
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it.as_str().map(Into::into)),
            );
        }
        named(inner, keyword, names);
    }
    schema
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|it| named(it, keyword, names));
}

/// The choices that the reader lists after one of `cues`, in its refusals of `files`.
fn offered(files: &[Value], cues: &[&str]) -> BTreeSet<String> {
    let refusals = files.iter().filter_map(|it| read(it).err());
    let lists = refusals.filter_map(|text| {
        let list = cues.iter().find_map(|cue| text.split_once(cue))?.1;
        Some(list.split(", found").next()?.split(';').next()?.to_owned())
    });
    lists
        .flat_map(|it| Vec::from_iter(it.split(", ").map(String::from)))
        .collect()
}

#[test]
fn the_schema_has_the_keys_and_the_words_that_the_reader_takes() {
    let (schema, sample) = (scenario_schema().parse().unwrap(), sample());
    let [mut keys, mut words] = [BTreeSet::new(), BTreeSet::new()];
    named(&schema, "properties", &mut keys);
    named(&schema, "enum", &mut words);

    let mut files = changed(&sample, with_unknown_key);
    files.extend(changed(&sample, |it| *it = json!({"zzz": 1})));
    let mut taken = offered(&files, &["its keys are "]);
    let files = changed(&sample, |it| *it = "zzz".into());
    let (faults, plain): (BTreeSet<_>, _) = (offered(&files, &["expected one of ", "those are "])
        .into_iter())
    .partition(|it| it.starts_with('{'));
    taken.extend(faults.iter().map(|it| it[1..].replace(": N}", "")));
    assert_eq!(keys, taken);
    // The reader takes these too, and does not list them in this way.
    let unlisted = "always turn true false compact resume exit claude-code copilot-cli factoryai-droid gemini-cli kimi-code qwen-code";
    words.retain(|it| !unlisted.split(' ').any(|word| word == it));
    assert_eq!(words, plain);
}

#[test]
fn both_refuse_an_unknown_key_in_the_same_places() {
    let (is_valid, sample) = (validator(&scenario_schema()), sample());
    assert_eq!((read(&sample), is_valid(&sample)), (Ok(()), true));
    let files = changed(&sample, with_unknown_key);
    assert!(files.len() > 50);
    for file in files {
        assert_eq!(
            is_valid(&file),
            read(&file).is_ok(),
            "{:?} for {file}",
            read(&file)
        );
    }
}

#[test]
fn the_schema_takes_all_that_the_reader_does() {
    let (is_valid, sample) = (validator(&scenario_schema()), sample());
    let mut taken = 0;
    for value in [
        json!(null),
        json!(true),
        json!(7),
        json!("zzz"),
        json!([]),
        json!(["zzz"]),
        json!({}),
    ] {
        for file in changed(&sample, |it| *it = value.clone())
            .iter()
            .filter(|it| read(it).is_ok())
        {
            assert!(is_valid(file), "{value} in {file}");
            taken += 1;
        }
    }
    assert!(taken > 200, "{taken}");
}

#[test]
fn the_schema_of_a_script_stands_alone() {
    let (is_valid, sample) = (validator(SCRIPT_SCHEMA), sample());
    let script = &sample["cases"][0]["steps"][0]["model"];
    for script in changed(script, with_unknown_key).iter().chain([script]) {
        let node = yaml::parse(&script.to_string(), limits().unwrap()).unwrap();
        assert_eq!(is_valid(script), Script::read(&node).is_ok(), "{script}");
    }
}

#[test]
fn any_damaged_file_is_read_or_refused_at_one_of_its_lines() {
    let pieces = [
        "${{",
        "}}",
        "${{ key }}",
        "${{ work }}",
        ": ",
        "- ",
        "\n",
        "{",
        "}",
        "[",
        "]",
        "\"",
        "*a",
        "&a ",
        "<<: ",
        "é",
        "  ",
        "~",
    ];
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(16), 0);
    for _ in 0..1500 {
        let mut text = SAMPLE.to_owned();
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..12));
            text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        }
        let Err(error) = File::of_text(&text) else {
            continue;
        };
        let rest = error
            .strip_prefix("/a.yaml:")
            .or(error.strip_prefix("line "));
        let line = rest.and_then(|it| it.split([':', ',']).next()?.parse::<usize>().ok());
        assert!(
            line.is_some_and(|it| (1..=text.lines().count() + 1).contains(&it)),
            "{error}\n{text}"
        );
        refused += 1;
    }
    assert!((500..1500).contains(&refused), "{refused}");
}

#[test]
fn any_value_of_a_row_stays_text() {
    let pieces = [
        "a", ": ", "#", "\n", "'", "\"", "{", "}", "[", "- ", "*", "&", "\\", "$", "true", "é",
    ];
    let mut rng = fastrand::Rng::with_seed(16);
    for _ in 0..500 {
        let value =
            String::from_iter((0..rng.usize(1..8)).map(|_| pieces[rng.usize(..pieces.len())]));
        if value.contains("${{") {
            continue;
        }
        let text = format!(
            "plugin: .\ncases:\n- name: a\n  each: [{{key: {}}}]\n  steps:\n  - prompt: say ${{{{ key }}}}.",
            json!(value)
        );
        assert_eq!(
            File::of_text(&text).unwrap().cases[0].steps()[0].text,
            format!("say {value}.")
        );
    }
}
