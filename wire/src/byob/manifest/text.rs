//! Text as byob reads it: trimmed before any rule is applied.

use crate::manifest::{Field, Read};

pub(super) fn text_that(
    field: &Field<'_>,
    wanted: impl std::fmt::Display,
    accept: impl FnOnce(&str) -> bool,
) -> Read<String> {
    let text = field.string_that(wanted, |text| accept(text.trim()))?;
    Ok(text.trim().to_owned())
}

pub(super) fn text(field: &Field<'_>) -> Read<String> {
    text_that(field, "text that is not blank", |text| !text.is_empty())
}

pub(super) fn maybe_blank(field: &Field<'_>) -> Read<String> {
    text_that(field, "text", |_| true)
}

pub(super) fn choice(field: &Field<'_>, names: &[&str]) -> Read<String> {
    let wanted = format!("one of {}", names.join(", "));
    text_that(field, wanted, |text| names.contains(&text))
}

pub(super) fn inside(field: &Field<'_>) -> Read<String> {
    text_that(field, "a relative path that stays inside", is_inside)
}

/// Whether `path` names something within the folder that it is joined to, on any system.
pub fn is_inside(path: &str) -> bool {
    let step = |depth: usize, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    !matches!(path.as_bytes(), [] | [b'/' | b'\\', ..] | [_, b':', ..])
        && path.split('/').try_fold(0, step).is_some()
}

/// A kind of identifier.
pub(super) struct Name {
    longest: usize,
    made_of: &'static str,
    allows: fn(usize, char) -> bool,
}

impl Name {
    pub(super) const PLUGIN: Self = Self {
        longest: 48,
        made_of: "a-z, 0-9 and -, not starting with -",
        allows: |at, c| matches!((at, c), (_, 'a'..='z' | '0'..='9') | (1.., '-')),
    };
    pub(super) const TOOL: Self = Self {
        longest: 64,
        made_of: "letters, digits and _, starting with a letter",
        allows: |at, c| matches!((at, c), (_, 'a'..='z' | 'A'..='Z') | (1.., '0'..='9' | '_')),
    };
    pub(super) const SETTING: Self = Self {
        longest: 64,
        made_of: "A-Z, 0-9 and _, starting with a letter",
        allows: |at, c| matches!((at, c), (_, 'A'..='Z') | (1.., '0'..='9' | '_')),
    };
    pub(super) const NATIVE: Self = Self {
        longest: 64,
        made_of: "a-z, 0-9, _, - and .",
        allows: |_, c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-' | '.'),
    };
    pub(super) const VIEW: Self = Self {
        longest: 48,
        made_of: "a-z, 0-9, _ and -",
        allows: |_, c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-'),
    };
    pub(super) const ENVIRONMENT: Self = Self {
        longest: 32,
        ..Self::VIEW
    };

    pub(super) fn fits(&self, text: &str) -> bool {
        (1..=self.longest).contains(&text.len())
            && text.char_indices().all(|(at, c)| (self.allows)(at, c))
    }

    pub(super) fn read(&self, field: &Field<'_>) -> Read<String> {
        let wanted = format!("1 to {} of {}", self.longest, self.made_of);
        text_that(field, wanted, |text| self.fits(text))
    }
}
