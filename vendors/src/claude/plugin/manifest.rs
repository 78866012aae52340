//! The fields of `plugin.json`, most of which a marketplace's entry can have too.

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use crate::base::plugin::{Effect, Notes, Part, items, members, one_or_more, only};
use crate::base::spelling::meant;

/// Where the manifest is. A plugin may have none.
pub const MANIFEST_FILE: &str = ".claude-plugin/plugin.json";

/// The components whose usual place is not read once a manifest names another, but for `skills`.
pub(super) const USUAL_PLACES: [(&str, &str); 7] = [
    ("skills", "skills"),
    ("commands", "commands"),
    ("agents", "agents"),
    ("outputStyles", "output-styles"),
    ("monitors", "monitors/monitors.json"),
    ("themes", "themes"),
    ("workflows", "workflows"),
];

pub(super) const COMPONENTS: &str =
    "commands agents skills hooks mcpServers lspServers outputStyles themes workflows monitors";
const OTHERS: &str = "name experimental metadata binaries icon engines optionalDependencies \
    privacyPolicyUrl supportUrl termsOfServiceUrl documentationUrl";

/// Checks a manifest but for its components, and takes the plugin's name and options from it.
pub(super) fn read(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    fields(top, "", notes);
    for field in ["version", "description", "author"].map(|key| top.get(key)) {
        let given = field.value.map_or_else(|| field.fail("is missing"), Ok);
        notes.of(Part::Metadata).keep(Effect::Advice, given);
    }
    take_options(top, notes);
    let field = top.get("name");
    let is_one_word = |name: &str| !name.is_empty() && !name.contains([' ', '@', ':', '/', '\\']);
    let name = field.string_that("a name without spaces, @, : or slashes", is_one_word);
    let Some(name) = notes.keep(Effect::Fatal, name) else {
        return;
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if !(name.split('-')).all(|word| !word.is_empty() && word.chars().all(is_plain)) {
        (notes.of(Part::Metadata)).add(Effect::Advice, &field, "is not in kebab-case");
    }
    if passes_as_the_vendors(&name) {
        let cause = "is reserved for Anthropic's own plugins, so its validator refuses it";
        notes.of(Part::Metadata).add(Effect::Advice, &field, cause);
    }
    notes.folder.plugin.name = name;
}

pub(super) fn passes_as_the_vendors(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = Vec::from_iter(name.split(['-', '_', '.']));
    let is_theirs = |word: &&str| ["claude", "anthropic", "anthropics"].contains(word);
    let is_official = |pair: &[&str]| pair.contains(&"official") && pair.iter().any(is_theirs);
    is_theirs(&words[0])
        || words.starts_with(&["cc", "plugin"])
        || words.windows(2).any(is_official)
}

/// Checks the shape of each field but the components. `more` are the keys that the caller checks.
pub(super) fn fields(top: &Field<'_>, more: &str, notes: &mut Notes<'_, '_>) {
    for (key, field) in members(top) {
        let known = [COMPONENTS, OTHERS, more]
            .into_iter()
            .flat_map(str::split_whitespace);
        let (effect, shape) = match key {
            "author" => (Effect::Dropped, person(&field)),
            "keywords" => (Effect::Dropped, field.each(Field::string).map(drop)),
            "homepage" => (
                Effect::Dropped,
                field.string_that("a URL", |it| it.contains(':')).map(drop),
            ),
            "displayName" | "description" | "repository" | "license" => {
                (Effect::Dropped, field.string().map(drop))
            }
            "$schema" | "version" | "types" => (Effect::Fatal, field.string().map(drop)),
            "defaultEnabled" => (Effect::Fatal, field.flag().map(drop)),
            "settings" => (Effect::Fatal, field.object().map(drop)),
            "userConfig" => (Effect::Fatal, options(&field)),
            "channels" => (Effect::Fatal, field.each(channel).map(drop)),
            "dependencies" => (Effect::Fatal, field.each(dependency).map(drop)),
            _ if known.clone().any(|it| it == key) => continue,
            _ => {
                // What such a key declares would never load.
                if let Some(real) = meant(key, COMPONENTS.split(' ')) {
                    notes.add(
                        Effect::Dropped,
                        &field,
                        format!("is not a field; {real} is"),
                    );
                } else {
                    (notes.of(Part::Metadata)).add(
                        Effect::Advice,
                        &field,
                        "is unknown, and ignored",
                    );
                }
                continue;
            }
        };
        notes.keep(effect, shape);
    }
    for field in items(&top.get("dependencies")).unwrap_or_default() {
        if let Ok(name) = dependency(&field) {
            let place = notes.place(&field);
            notes.folder.plugin.dependencies.push((name, place));
        }
    }
}

pub(super) fn person(field: &Field<'_>) -> Read<()> {
    match field.object() {
        Ok(it) => it
            .get("name")
            .string_that("a name", |it| !it.is_empty())
            .map(drop),
        Err(_) => field.must_be(r#"an object such as {"name": "…"}"#),
    }
}

/// Whether it can be a plugin's or a marketplace's half of an id.
pub(super) fn is_an_id(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(is_plain) && name.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn dependency(field: &Field<'_>) -> Read<String> {
    if field.object().is_ok() {
        let name = field.get("name").string_that("a plugin's name", is_an_id)?;
        let marketplace = field.get("marketplace").optional(Field::string)?;
        return Ok(marketplace.map_or(name.clone(), |it| format!("{name}@{it}")));
    }
    let is_one = |id: &str| id.split('@').take(2).all(is_an_id);
    field.string_that("a plugin's name, or name@marketplace", is_one)
}

fn channel(field: &Field<'_>) -> Read<()> {
    only(field, "server displayName userConfig")?
        .get("server")
        .string()?;
    field.get("userConfig").optional(options).map(drop)
}

fn options(all: &Field<'_>) -> Read<()> {
    for (key, option) in members(&all.object()?) {
        let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !key.chars().all(is_in_a_name) || !key.starts_with(|c: char| !c.is_ascii_digit()) {
            return option.fail("needs a name of letters, digits and _, with no digit first");
        }
        let keys = "type title description required default multiple sensitive options min max";
        let kinds = ["string", "number", "boolean", "directory", "file"];
        only(&option, keys)?.get("type").one_of(&kinds)?;
        option.get("title").string()?;
        option.get("description").string()?;
    }
    Ok(())
}

/// Each option in `userConfig`, a channel's too, with its default.
pub(super) fn take_options(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let channels = items(&top.get("channels")).unwrap_or_default();
    for holder in [top].into_iter().chain(&channels) {
        for (key, option) in members(&holder.get("userConfig")) {
            let value = option.get("default").value;
            let text = value.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
            notes.folder.plugin.options.insert(key.into(), text);
        }
    }
}

/// Where a manifest says that a component is.
pub(super) enum Component<'j> {
    /// Within the plugin's folder, without the leading `./`. It exists.
    Path(String),
    Inline(Field<'j>),
}

/// The field that declares one kind of component.
pub(super) fn field<'j>(top: &Field<'j>, key: &str) -> Field<'j> {
    let experimental = top.get("experimental").get(key);
    if experimental.is_given() && ["monitors", "themes"].contains(&key) {
        experimental
    } else {
        top.get(key)
    }
}

/// Each component with its key. A field has one, or a list.
pub(super) fn components<'j>(
    top: &Field<'j>,
    notes: &mut Notes<'_, '_>,
) -> Vec<(&'static str, Component<'j>)> {
    let mut all = Vec::new();
    for key in COMPONENTS.split(' ') {
        let whole = field(top, key);
        if key == "monitors" && items(&whole).is_ok() {
            all.push((key, Component::Inline(whole)));
            continue;
        }
        for field in one_or_more(&whole) {
            let text = field.value.and_then(Value::as_str).unwrap_or_default();
            if key == "mcpServers" && (text.ends_with(".mcpb") || text.ends_with(".dxt")) {
                (notes.of(Part::Servers)).add(Effect::Unchecked, &field, "is a packed server");
            } else if field.object().is_ok() && "commands hooks mcpServers lspServers".contains(key)
            {
                all.push((key, Component::Inline(field)));
            } else if let Some(path) = path(key, &field, notes) {
                all.push((key, Component::Path(path)));
            }
        }
    }
    all
}

/// The path of a component of this kind, if it is a sound one.
pub(super) fn path(key: &str, field: &Field<'_>, notes: &mut Notes<'_, '_>) -> Option<String> {
    let path = notes.keep(Effect::Fatal, well_formed(key, field))?;
    let cause = match notes.folder.root.join(&path) {
        found if !found.exists() => "which does not exist",
        found if key == "skills" && !found.is_dir() => "which is a file; name its folder",
        _ => return Some(path),
    };
    // All that is in `skills` loads anyway, and an install forgives an entry that is out of date.
    let is_harmless = path.starts_with("skills/")
        && notes.folder.uses("skills")
        && !notes.source.file.ends_with(MANIFEST_FILE);
    let effect = if is_harmless {
        Effect::Advice
    } else {
        Effect::Dropped
    };
    notes.add(effect, field, format!("names ./{path}, {cause}"));
    None
}

fn well_formed(key: &str, field: &Field<'_>) -> Read<String> {
    let path = match field.value.and_then(Value::as_str) {
        Some(".") if key == "skills" => "",
        Some(path) if path.starts_with("./") => &path[2..],
        _ => return field.must_be("a path that starts with ./"),
    };
    if path.starts_with('/') || path.split('/').any(|step| step == "..") {
        return field.must_be("a path inside the plugin's folder");
    }
    match key {
        "agents" if !path.ends_with(".md") => field.must_be("a file that ends in .md"),
        "hooks" | "mcpServers" | "lspServers" | "monitors" if !path.ends_with(".json") => {
            field.must_be("a file that ends in .json")
        }
        _ => Ok(path.trim_end_matches('/').into()),
    }
}
