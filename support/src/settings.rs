//! The `REHEARSAL_*` variables, read once. An empty one counts as unset.

use std::sync::OnceLock;
use std::time::Duration;

use crate::Error;
use crate::error::setup;

/// The YAML parser counts open brackets in a byte, and walks of a tree this deep fit in the
/// stack of a test's thread.
const DEEPEST_NESTING: usize = 255;

/// When scratch directories stay for a person to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// The default.
    Never,
    /// Those of a test that panics or is killed.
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
    SETTINGS.get_or_init(read).as_ref().map_err(Error::clone)
}

/// Reads one variable. If `parse` refuses it, the error names it and says what was `expected`.
pub fn variable<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    match value.to_str().and_then(|text| parse(text.trim())) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(setup(format!("{name} is {value:?}; expected {expected}"))),
    }
}

fn read() -> Result<Settings, Error> {
    let scale = variable("REHEARSAL_TIMEOUT_SCALE", "a number above 0", |text| {
        let scale: f64 = text.parse().ok()?;
        (scale.is_finite() && scale > 0.0).then_some(scale)
    })?;
    let keep = variable(
        "REHEARSAL_KEEP",
        "`failed` or `always`",
        |text| match text {
            "failed" => Some(Keep::Failed),
            "always" => Some(Keep::Always),
            _ => None,
        },
    )?;
    let log = variable("REHEARSAL_LOG", "`1` or `0`", |text| match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    })?;
    let depths = format!("a whole number from 1 to {DEEPEST_NESTING}, the deepest that is safe");
    let nesting = variable("REHEARSAL_NESTING", &depths, |text| {
        let depth = text.parse().ok()?;
        (1..=DEEPEST_NESTING).contains(&depth).then_some(depth)
    })?;
    Ok(Settings {
        timeout_scale: scale.unwrap_or(1.0),
        keep: keep.unwrap_or(Keep::Never),
        log: log.unwrap_or(false),
        journal_limit: size("REHEARSAL_JOURNAL_MIB")?.unwrap_or(256 << 20),
        file_limit: size("REHEARSAL_FILE_MIB")?.unwrap_or(16 << 20),
        nesting_limit: nesting.unwrap_or(128),
    })
}

/// A variable in MiB, as bytes.
fn size(name: &str) -> Result<Option<usize>, Error> {
    variable(name, "a whole number above 0", |text| {
        let mib: usize = text.parse().ok()?;
        mib.checked_mul(1 << 20).filter(|&bytes| bytes > 0)
    })
}
