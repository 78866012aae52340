//! The rules by which an extension denies tools, or has its user asked first.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Effect, Folder, Part, Shape, Syntax, items, shaped};

pub(super) fn read(folder: &mut Folder<'_>) {
    for file in folder.files_in("policies", ".toml") {
        let Some(source) = folder.object(Part::Settings, Effect::Unread, &file, Syntax::Toml)
        else {
            continue;
        };
        let mut notes = folder.notes(Part::Settings, &source);
        let rules = notes.keep(Effect::Unread, source.top().get("rule").optional(items));
        for rule in rules.flatten().unwrap_or_default() {
            if notes.keep(Effect::Unread, decision(&rule)).as_deref() == Some("allow") {
                notes.add(
                    Effect::Advice,
                    &rule,
                    "is ignored, since an extension may allow nothing",
                );
            }
        }
    }
}

fn decision(rule: &Field<'_>) -> Read<String> {
    if !rule.get("toolName").is_given() {
        return rule
            .get("toolName")
            .must_be("a tool's name, or a list of them");
    }
    shaped(rule, &[("toolName commandPrefix", Shape::TextOrTexts)])?;
    rule.get("priority").integer(0..=999)?;
    rule.get("decision").one_of(&["allow", "deny", "ask_user"])
}
