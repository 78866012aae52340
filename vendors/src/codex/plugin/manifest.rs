//! The fields of `plugin.json`.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{
    Effect, Notes, Part, Shape, Syntax, inside, made_of, members, one_or_more, shaped,
    shaped_or_null, words,
};

const INTERFACE_TEXTS: &str = "displayName shortDescription longDescription developerName category \
    websiteURL privacyPolicyURL termsOfServiceURL brandColor composerIcon logo logoDark";

/// Checks all but the components.
pub(super) fn check(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if top.object().is_ok() {
        notes.keep(Effect::Fatal, shape(top));
        notes.describes(top, &["name", "version", "description"]);
        notes.misspelt(top, "skills hooks mcpServers");
    }
}

fn shape(top: &Field<'_>) -> Read<()> {
    shaped(top, &[("name", Shape::Text), ("keywords", Shape::Texts)])?;
    let texts = ("version description apps", Shape::Text);
    shaped_or_null(top, &[texts, ("interface", Shape::Object)])?;
    let interface = top.get("interface");
    shaped_or_null(&interface, &[(INTERFACE_TEXTS, Shape::Text)])?;
    shaped(&interface, &[("capabilities screenshots", Shape::Texts)])?;
    // Each becomes the name of a folder.
    for (field, marks) in [(top.get("name"), "._-"), (top.get("version"), ".+_-")] {
        if words(&field).is_ok() {
            made_of(&field, marks)?;
        }
    }
    Ok(())
}

/// What a field names that exists. If it has no well-formed path, the `usual` one is read instead.
pub(super) fn paths(whole: &Field<'_>, usual: &str, notes: &mut Notes<'_, '_>) -> Vec<String> {
    let is_well_formed =
        |it: &str| it.starts_with("./") && it.len() > 2 && !it.split('/').any(|step| step == "..");
    let (mut found, mut is_replaced) = (Vec::new(), false);
    for field in one_or_more(whole) {
        let wanted = "a path inside the plugin that starts with ./";
        let path = field.nullable(|it| it.string_that(wanted, is_well_formed));
        let meant = field.string().ok().and_then(|it| inside(it.as_ref()));
        let effect = if meant.is_some_and(|it| it.starts_with(usual)) {
            Effect::Advice
        } else {
            Effect::Dropped
        };
        if let Some(path) = notes.keep(effect, path).flatten() {
            is_replaced = true;
            found.extend(notes.file(&field, &path));
        }
    }
    if is_replaced {
        found
    } else {
        vec![usual.into()]
    }
}

/// An app is a connector that runs on its vendor's servers.
pub(super) fn apps(field: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if field.is_given() && field.string().is_err() {
        return;
    }
    for file in paths(field, ".app.json", notes) {
        let folder = &mut *notes.folder;
        let Some(source) = folder.object(Part::Manifest, Effect::Advice, &file, Syntax::Json)
        else {
            continue;
        };
        let (apps, cause) = (
            source.top().get("apps"),
            "names hosted apps, which need an account",
        );
        if !members(&apps).is_empty() {
            (folder.notes(Part::Manifest, &source)).add(Effect::Unchecked, &apps, cause);
        }
    }
}
