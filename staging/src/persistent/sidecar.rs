//! JSON files that stay in a staged directory, and that every later release has to read.

use std::io::ErrorKind;
use std::path::Path;

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::{self, cannot_read};

/// Keys may be added within a format. Anything else needs a new one, read beside this one.
const FORMAT: u64 = 1;

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    format: u64,
    #[serde(flatten)]
    body: T,
}

pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    let file = Versioned {
        format: FORMAT,
        body,
    };
    let text = serde_json::to_string_pretty(&file).expect("a sidecar is plain data");
    (text + "\n").into_bytes()
}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    if path
        .metadata()
        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    {
        return Ok(None);
    }
    let bytes = files::read_limited(path)?;
    let Versioned::<Value> { format, body } =
        serde_json::from_slice(&bytes).context(|| cannot_read(path))?;
    if format != FORMAT {
        return Err(setup(format!(
            "{}: it has format {format}, and rehearsal {} reads format {FORMAT}; \
             use the release that wrote it, or stage into a new directory",
            cannot_read(path),
            env!("CARGO_PKG_VERSION"),
        )));
    }
    serde_json::from_value(body)
        .context(|| cannot_read(path))
        .map(Some)
}
