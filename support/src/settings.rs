//! The `REHEARSAL_*` variables, read once. An empty one counts as unset.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::time::Duration;

use crate::Error;
use crate::error::setup;

/// The YAML parser counts open brackets in a byte, and walks of a tree this deep fit in the
/// stack of a test's thread.
const DEEPEST_NESTING: usize = 255;

/// A conformance check sets it for its plugin. Its probes break rules on purpose, so a fake of ours
/// does not hold those against the test.
pub const IN_A_CHECK: &str = "REHEARSAL_CHECK";

/// When scratch directories stay for a person to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// The default.
    Never,
    /// Those of a test that panics, a command that fails, or either if it is killed.
    Failed,
    /// All of them.
    Always,
}

/// The settings that all parts share.
#[derive(Debug)]
pub struct Settings {
    timeout_scale: f64,
    /// `REHEARSAL_KEEP`.
    pub keep: Keep,
    /// `REHEARSAL_LOG`.
    pub log: bool,
    /// `REHEARSAL_JOURNAL_MIB`, in bytes.
    pub journal_limit: usize,
    /// `REHEARSAL_FILE_MIB`, in bytes.
    pub file_limit: usize,
    /// `REHEARSAL_NESTING`.
    pub nesting_limit: usize,
}

impl Settings {
    /// A deadline's length, stretched by `REHEARSAL_TIMEOUT_SCALE`.
    pub fn scale(&self, limit: Duration) -> Duration {
        Duration::try_from_secs_f64(limit.as_secs_f64() * self.timeout_scale)
            .unwrap_or(Duration::MAX)
    }
}

/// The settings, or the error of the first variable that makes no sense.
pub fn get() -> Result<&'static Settings, Error> {
    static SETTINGS: OnceLock<Result<Settings, Error>> = OnceLock::new();
    SETTINGS
        .get_or_init(|| read(|name| std::env::var_os(name)))
        .as_ref()
        .map_err(Error::clone)
}

/// Reads one variable. If `parse` refuses it, the error names it and says what was `expected`.
pub fn variable<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    parsed(name, std::env::var_os(name), expected, parse)
}

/// Reads one variable that is a size in MiB, as bytes.
pub fn size(name: &str) -> Result<Option<usize>, Error> {
    variable(name, A_SIZE, mib_as_bytes)
}

/// Reads one variable that is on or off.
pub(crate) fn switch(name: &str) -> Result<bool, Error> {
    Ok(variable(name, ON_OR_OFF, is_on)?.unwrap_or(false))
}

const A_SIZE: &str = "a whole number above 0";
const ON_OR_OFF: &str = "`1` or `0`";

fn is_on(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn parsed<T>(
    name: &str,
    value: Option<OsString>,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = value.filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    match value.to_str().and_then(|text| parse(text.trim())) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(setup(format!("{name} is {value:?}; expected {expected}"))),
    }
}

fn read(value: impl Fn(&str) -> Option<OsString>) -> Result<Settings, Error> {
    let name = "REHEARSAL_TIMEOUT_SCALE";
    let scale = parsed(name, value(name), "a number above 0", |text| {
        let scale: f64 = text.parse().ok()?;
        (scale.is_finite() && scale > 0.0).then_some(scale)
    })?;
    let name = "REHEARSAL_KEEP";
    let keep = parsed(
        name,
        value(name),
        "`failed` or `always`",
        |text| match text {
            "failed" => Some(Keep::Failed),
            "always" => Some(Keep::Always),
            _ => None,
        },
    )?;
    let name = "REHEARSAL_LOG";
    let log = parsed(name, value(name), ON_OR_OFF, is_on)?;
    let name = "REHEARSAL_NESTING";
    let depths = format!("a whole number from 1 to {DEEPEST_NESTING}, the deepest that is safe");
    let nesting = parsed(name, value(name), &depths, |text| {
        let depth = text.parse().ok()?;
        (1..=DEEPEST_NESTING).contains(&depth).then_some(depth)
    })?;
    let size = |name| parsed(name, value(name), A_SIZE, mib_as_bytes);
    Ok(Settings {
        timeout_scale: scale.unwrap_or(1.0),
        keep: keep.unwrap_or(Keep::Never),
        log: log.unwrap_or(false),
        journal_limit: size("REHEARSAL_JOURNAL_MIB")?.unwrap_or(256 << 20),
        file_limit: size("REHEARSAL_FILE_MIB")?.unwrap_or(16 << 20),
        nesting_limit: nesting.unwrap_or(128),
    })
}

fn mib_as_bytes(text: &str) -> Option<usize> {
    let mib: usize = text.parse().ok()?;
    mib.checked_mul(1 << 20).filter(|&bytes| bytes > 0)
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    fn with(name: &str, value: impl Into<Vec<u8>>) -> Result<Settings, Error> {
        let name = format!("REHEARSAL_{name}");
        let value = OsString::from_vec(value.into());
        read(|asked| (asked == name).then(|| value.clone()))
    }

    #[test]
    fn each_range_ends_where_its_message_says() {
        let most_mib = usize::MAX >> 20;
        for (name, inside, outside) in [
            ("TIMEOUT_SCALE", "1e-300", "0"),
            ("TIMEOUT_SCALE", "1e308", "1e309"),
            ("NESTING", "1", "0"),
            ("NESTING", " 255\r", "256"),
            ("FILE_MIB", "1", "0"),
            (
                "JOURNAL_MIB",
                &most_mib.to_string(),
                &(most_mib + 1).to_string(),
            ),
        ] {
            with(name, inside).unwrap();
            assert!(with(name, outside).is_err(), "{name}={outside}");
        }
    }

    #[test]
    fn any_value_gives_usable_settings_or_an_error_that_names_the_variable() {
        let names = [
            "TIMEOUT_SCALE",
            "KEEP",
            "LOG",
            "NESTING",
            "FILE_MIB",
            "JOURNAL_MIB",
        ];
        let pieces: [&[u8]; 12] = [
            b"0",
            b"1",
            b"99999999",
            b".",
            b"e",
            b"-",
            b"+",
            b" ",
            b"nan",
            b"inf",
            b"failed",
            b"\xff",
        ];
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..3000 {
            let name = names[rng.usize(..names.len())];
            let value =
                Vec::from_iter((0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]))
                    .concat();
            let holds = match with(name, &*value) {
                Ok(settings) => {
                    settings.scale(Duration::MAX) >= settings.scale(Duration::from_secs(1))
                        && settings.journal_limit.min(settings.file_limit) >= 1 << 20
                        && (1..=DEEPEST_NESTING).contains(&settings.nesting_limit)
                }
                Err(error) => error
                    .to_string()
                    .starts_with(&format!("REHEARSAL_{name} is \"")),
            };
            assert!(holds, "{name}={}", value.escape_ascii());
        }
    }
}
