//! How a staged copy of the command line learns which fake it is. Hosts pass no argument and no
//! variable, so a file beside it says.

use rehearsal_fakeplugin::lip::internal::{Flags, Standalone, serve};
use rehearsal_fakeplugin::lip::{Connector, Mode};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde::{Deserialize, Serialize};

use crate::files::{Relative, cannot_read};
use crate::folder::Folder;
use crate::sidecar;

pub(crate) const EXTENSION: &str = "rehearsal.json";

/// A fake that an executable was staged as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StagedFake {
    /// A LIP backend.
    Lip(Connector, Mode),
}

/// These keys and names stay as they are, for roots staged by earlier releases.
#[derive(Deserialize, Serialize)]
#[serde(tag = "protocol", rename_all = "lowercase")]
enum Stored {
    Lip { connector: String, mode: String },
}

impl StagedFake {
    /// What the current executable was staged as, if anything.
    pub fn current() -> Result<Option<Self>, Error> {
        // Without /proc there is no such path, and the ordinary commands still have to work.
        let Ok(executable) = std::env::current_exe() else {
            return Ok(None);
        };
        let path = executable.with_added_extension(EXTENSION);
        let named = |Stored::Lip { connector, mode }| {
            Ok::<_, Error>(Self::Lip(connector.parse()?, mode.parse()?))
        };
        sidecar::read(&path)?
            .map(named)
            .transpose()
            .context(|| cannot_read(&path))
    }

    /// Makes this process the fake. Gives the code to exit with.
    pub fn serve(self) -> Result<u8, Error> {
        let Self::Lip(connector, mode) = self;
        let args = std::env::args_os().skip(1);
        let flags = Flags::parse(args.map(|arg| arg.to_string_lossy().into_owned())).ok();
        let Some(Flags {
            listen,
            mode: None,
            help: false,
        }) = flags
        else {
            return Err(setup(format!(
                "this copy was staged as the LIP plugin `{connector}` in the mode `{mode}`, \
                 and takes only -listen ADDRESS"
            )));
        };
        serve(Standalone {
            listen,
            ..Standalone::new(connector, mode)
        })
    }

    pub(crate) fn add_beside(
        self,
        executable: &Relative,
        folder: &mut Folder,
    ) -> Result<(), Error> {
        let Self::Lip(connector, mode) = self;
        let stored = Stored::Lip {
            connector: connector.to_string(),
            mode: mode.to_string(),
        };
        let name = Relative::new(format!("{}.{EXTENSION}", executable.as_str()))?;
        folder.add_file(&name, &sidecar::encode(&stored))
    }
}
