//! The fake LIP backend as an executable, with the flags and variables of upstream's.

#![allow(clippy::print_stderr, reason = "this is a program")]

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    use rehearsal_fakeplugin::Protocol::Lip;
    use rehearsal_fakeplugin::internal::{Waivers, summary};
    use rehearsal_fakeplugin::lip::internal::{Flags, Standalone, serve};
    use rehearsal_fakeplugin::lip::{BINARY_NAME, Connector, Mode};

    const MODE_VAR: &str = "LIP_BACKENDPLUGIN_FAKE_MODE";
    let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();

    let run = || {
        let flags = Flags::parse(std::env::args_os().skip(1).map(text))?;
        if flags.help {
            eprintln!("Usage: {BINARY_NAME} [-listen ADDRESS] [-mode MODE] [-detach]\n");
            eprintln!(
                "Serves the descriptor in LIP_PLUGIN_CHANNEL_FD, or else TCP (127.0.0.1:0 by default)."
            );
            eprintln!(
                "With LIP_BACKENDPLUGIN_FAKE_READY set, it writes `READY <address>` to stderr."
            );
            eprintln!("On TCP it ends with the process that started it, unless -detach is given.");
            eprintln!("The mode comes from -mode, or else from {MODE_VAR}:\n");
            for mode in Mode::all(Lip) {
                eprintln!("  {mode:22} {}", summary(Lip, mode));
            }
            return Ok(0);
        }
        let from_env = || {
            std::env::var_os(MODE_VAR)
                .map(text)
                .filter(|name| !name.is_empty())
        };
        let mode = flags
            .mode
            .or_else(from_env)
            .map_or(Ok(Mode::Valid), |name| Mode::named(Lip, &name))?;
        let standalone = Standalone {
            listen: flags.listen,
            is_detached: flags.detach,
            ..Standalone::new(Connector::Fake, mode)
        };
        serve(standalone, Waivers::ALL).map(|verdict| verdict.code)
    };
    ExitCode::from(run().unwrap_or_else(|error| {
        eprintln!("{BINARY_NAME}: {error}");
        1
    }))
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("lip-backendplugin-fake: this platform is not supported");
    ExitCode::FAILURE
}
