//! Cursor's agent. It needs a login, so these screens were never checked against it.

use std::time::Duration;

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_vendors::cursor;
use serde_json::json;

use super::{Args, text};
use crate::Permissions;
use crate::driver::{LaunchConfig, Models, Package, ScreenPattern, Spec, Transience, Tui};

const PROMPT: &str = "/ commands|Plan, search, build anything|Add a follow-up";

pub(super) static SPEC: Spec = Spec {
    trace_agent: "cursor",
    prompt_pattern: PROMPT,
    package: Package::Installer("curl https://cursor.com/install -fsS | bash"),
    models: Models {
        is_choosable: false,
        offline: None,
        ..Models::USUAL
    },
    permissions: &[Permissions::AllowAll],
    prompt_timeout: || Ok(Some(Duration::from_secs(90))),
    transience: Transience {
        in_stdout: true,
        needs_failure: true,
        on_timeout: true,
        markers: &[
            Transience::MARKERS,
            &["429", "server error", "Internal Server Error"],
        ],
    },
    bootstrap: |env, _, _| env.require_on_ci("CURSOR_API_KEY"),
    configure,
    args: |launch, _| {
        Args::default()
            .add(&["--force", "--workspace", &text(&launch.dir)])
            .0
    },
    // With `-p` it skips the hooks `beforeSubmitPrompt` and `stop`.
    has_headless: false,
    tui: Tui {
        ready: ScreenPattern(PROMPT, 8),
        busy: ScreenPattern(r"ctrl\+c to stop", 8),
        dialogs: &[(ScreenPattern::anywhere("Trust this workspace"), &["a"])],
        interrupt: &["C-c"],
        enter_gap: Duration::from_millis(200),
        exit: "/quit",
        asks_for_pastes: false,
        ..Tui::USUAL
    },
    ..Spec::usual(&cursor::VENDOR)
};

fn configure(launch: &mut LaunchConfig) -> Result<(), Error> {
    if launch.url.is_some() {
        return Err(setup(
            "it needs a Cursor login and takes no other model server, so it cannot run offline",
        ));
    }
    launch.configure_in_home(".config/cursor")?;
    launch
        .env
        .set("XDG_CONFIG_HOME", launch.home.join(".config"));
    launch.env.unset(&["CI"]);
    if let Some(value) = launch.outer.get("TRACE_TEST_TTY") {
        launch.env.set("TRACE_TEST_TTY", value);
    }
    launch.default(launch.config.join("cli-config.json"), json!({}));
    Ok(())
}
