//! JSON to a [`Manifest`], with the leniency of Go's decoder, which a serde derive lacks.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::ErrorClass::{BoundsExceeded, ForbiddenField, InvalidManifest, UnknownField};
use super::{Export, Extension, MAX_BYTES, Manifest, ManifestError, Platform, excerpt, lowercase};

const FORBIDDEN_KEYS: &str = "args argv catalog command commands config cwd download downloads \
    entrypoint env environment hooks install interpreter metadata model_catalog models script \
    scripts secret secrets shell url urls working_directory";

pub(super) fn decode(bytes: &[u8]) -> Result<Manifest, ManifestError> {
    if bytes.len() > MAX_BYTES {
        let cause = format!("is larger than the limit of {MAX_BYTES} bytes");
        return Err(BoundsExceeded.at("", cause));
    }
    let text = replace_invalid_utf8(bytes);
    if text.starts_with('\u{feff}') {
        return Err(InvalidManifest.at("", "starts with a byte order mark; save it without one"));
    }
    let top: &RawValue = serde_json::from_str(&text)
        .map_err(|error| InvalidManifest.at("", format!("is not valid JSON: {error}")))?;

    for (key, _) in members(top, "")? {
        let lower = lowercase(&key);
        if FORBIDDEN_KEYS.split(' ').any(|name| name == lower) {
            let cause = "is forbidden: a manifest only describes its executable";
            return Err(ForbiddenField.at(key, cause));
        }
    }
    let mut manifest = Manifest::default();
    manifest.fill(top, "")?;
    tidy(&mut manifest);
    Ok(manifest)
}

fn tidy(manifest: &mut Manifest) {
    let mut trimmed = vec![
        &mut manifest.plugin_id,
        &mut manifest.version,
        &mut manifest.build_id,
        &mut manifest.executable,
    ];
    for export in &mut manifest.exports {
        trimmed.extend([
            &mut export.kind,
            &mut export.display_name,
            &mut export.description,
            &mut export.credential_mode,
            &mut export.access_scope,
            &mut export.process_sharing,
            &mut export.execution_class,
        ]);
    }
    trimmed.extend(manifest.extensions.iter_mut().map(|entry| &mut entry.name));
    for text in trimmed {
        *text = text.trim().to_owned();
    }
    let platforms = manifest.platforms.iter_mut();
    let names = platforms.flat_map(|platform| [&mut platform.os, &mut platform.arch]);
    for text in names.chain([&mut manifest.sha256]) {
        *text = lowercase(text.trim());
    }
}

/// Something that a JSON value is decoded over. `null` leaves all but a list as it was.
trait Fill {
    fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError>;
}

impl Fill for String {
    fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError> {
        if let Some(text) = typed::<Text<'_>>(json, field, "a string")? {
            *self = text.mended();
        }
        Ok(())
    }
}

impl Fill for u32 {
    fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError> {
        *self = typed(json, field, "an integer from 0 to 4294967295")?.unwrap_or(*self);
        Ok(())
    }
}

impl Fill for bool {
    fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError> {
        *self = typed(json, field, "true or false")?.unwrap_or(*self);
        Ok(())
    }
}

impl<T: Fill + Default> Fill for Vec<T> {
    fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError> {
        let items: Vec<&RawValue> = typed(json, field, "an array")?.unwrap_or_default();
        // When the key is repeated, Go decodes the new items over the old ones.
        self.resize_with(items.len(), T::default);
        for (index, (slot, item)) in self.iter_mut().zip(items).enumerate() {
            slot.fill(item, &format!("{field}[{index}]"))?;
        }
        Ok(())
    }
}

macro_rules! fill_by_key {
    ($object:ty: $($key:ident),+) => {
        impl Fill for $object {
            fn fill(&mut self, json: &RawValue, field: &str) -> Result<(), ManifestError> {
                fill_object(json, field, &mut [$((stringify!($key), &mut self.$key)),+])
            }
        }
    };
}

fill_by_key!(Manifest: schema, plugin_id, version, build_id, executable, sha256, protocol_major,
    protocol_min_minor, protocol_max_minor, platforms, exports, extensions);
fill_by_key!(Platform: os, arch);
fill_by_key!(Export: kind, display_name, description, credential_mode, access_scope,
    process_sharing, execution_class, experimental, deprecated);
fill_by_key!(Extension: name, version);

fn fill_object(
    json: &RawValue,
    field: &str,
    slots: &mut [(&str, &mut dyn Fill)],
) -> Result<(), ManifestError> {
    for (key, value) in members(json, field)? {
        let dot = if field.is_empty() { "" } else { "." };
        let member = format!("{field}{dot}{}", excerpt(&key).escape_debug());
        // Unicode folds these two, the long s and the Kelvin sign, to ASCII letters.
        let folded = key.replace('\u{17f}', "s").replace('\u{212a}', "k");
        let mut candidates = slots.iter_mut();
        match candidates.find(|(name, _)| name.eq_ignore_ascii_case(&folded)) {
            Some((_, slot)) => slot.fill(value, &member)?,
            None => {
                let known: Vec<_> = slots.iter().map(|(name, _)| *name).collect();
                let cause = format!("is not a known key; those are {}", known.join(", "));
                return Err(UnknownField.at(member, cause));
            }
        }
    }
    Ok(())
}

fn members<'j>(json: &'j RawValue, field: &str) -> Result<Vec<Member<'j>>, ManifestError> {
    let object: Option<Members<'j>> = typed(json, field, "an object")?;
    Ok(object.map(|object| object.0).unwrap_or_default())
}

fn typed<'j, T: Deserialize<'j>>(
    json: &'j RawValue,
    field: &str,
    wanted: &str,
) -> Result<Option<T>, ManifestError> {
    serde_json::from_str(json.get()).map_err(|_| {
        let found = excerpt(&json.get().replace(['\r', '\n'], " "));
        InvalidManifest.at(field, format!("must be {wanted}, not {found}"))
    })
}

/// Go replaces each bad byte, where `from_utf8_lossy` replaces a run; length limits can tell.
fn replace_invalid_utf8(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// A string in which an escaped half of a surrogate pair is replaced, not refused.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'j>(#[serde(borrow)] Cow<'j, [u8]>);

impl Text<'_> {
    fn mended(&self) -> String {
        let mut text = String::new();
        for chunk in self.0.utf8_chunks() {
            text.push_str(chunk.valid());
            // serde_json hands a lone surrogate over as three bytes, of which this is the first.
            if chunk.invalid().starts_with(&[0xed]) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        text
    }
}

type Member<'j> = (String, &'j RawValue);

/// An object's members in the order of the text, repeats included.
struct Members<'j>(Vec<Member<'j>>);

impl<'j> Deserialize<'j> for Members<'j> {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'j> Visitor<'j> for Members<'j> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'j>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Text<'_>, _>()? {
            self.0.push((key.mended(), value));
        }
        Ok(self)
    }
}
