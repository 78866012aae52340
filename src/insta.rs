//! Stable [insta](https://insta.rs) snapshots of journals, screens, reports and failure texts.
//!
//! What differs from run to run is replaced, in the `Debug`, `Display`, JSON and YAML forms alike.
//!
//! | What | Becomes |
//! |---|---|
//! | A scratch directory, with its label | `[SCRATCH:inbox]` |
//! | Cargo's folder of this profile's builds; the working directory | `[TARGET]`; `[DIR]` |
//! | A loopback port that the system chose | `127.0.0.1:[PORT]` |
//! | A number labelled `pid` | `[PID]` |
//! | A launch's environment and open fds | `[ENV]`, `[FDS]` |
//! | The time of a journal's line, a `timestamp`, `timestamp_ms` or `…_unix_ms` | `[TIME]` |
//! | How long a hook took, and the deadline in a failure's text | `[DURATION]` |
//! | A UUID; a token of 32 hex digits; a `sha256`, or a commit that git announces | `[UUID]`; `[TOKEN]`; `[HASH]` |
//! | A `content-length` header | `[LENGTH]` |
//! | The rest of a line that was too long to show | `…[CUT]` |

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The current settings of insta 1, with the [`filters`] added.
///
/// ```
/// let _stable = rehearsal::insta::settings().bind_to_scope();
/// insta::assert_snapshot!("pid 4242 said 4242", @"pid [PID] said 4242");
/// ```
#[must_use = "settings do nothing until they are bound, as by `bind_to_scope`"]
pub fn settings() -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    for (pattern, replacement) in filters() {
        settings.add_filter(pattern, replacement);
    }
    settings
}

/// Each regular expression with its replacement, in the order to apply them. It suits
/// `with_settings!({filters => …}, …)`, and anything else that takes the syntax of `regex`.
///
/// The patterns are made for this process, and their text may change in any release.
pub fn filters() -> Vec<(&'static str, &'static str)> {
    static FILTERS: LazyLock<Vec<Filter>> = LazyLock::new(|| {
        let mut filters = launch();
        filters.extend(paths().into_iter().chain(values()).chain(journal()));
        filters
    });
    let borrowed = |(pattern, replacement): &'static Filter| (pattern.as_str(), *replacement);
    FILTERS.iter().map(borrowed).collect()
}

type Filter = (String, &'static str);

// Unicode's word boundary and classes take many times as long to compile in the debug profile.
const EDGE: &str = r"(?-u:\b)";
const SPACE: &str = r"[ \n]*";
/// From the end of a key to the start of its value, also inside a quoted string.
const IS: &str = r#"\\*"?: ?(?:(?:Some|Number|String)\([ \n]*)?(?:\\*")?"#;
const DURATION: &str = "[0-9.]+(?:ns|µs|ms|s)";

/// Each is held by the keys beside it, so that an `env` of the user's own stays.
fn launch() -> Vec<Filter> {
    let next = "(?:dir|event|open_fds)";
    let text = r#""(?:[^"\\]|\\.)*""#;
    let variable = format!(r"{SPACE}{text}: ?(?:String\({SPACE})?{text}[ \n,)]*");
    let braced =
        format!(r#"({EDGE}env"?: ?)(?:Object )?\{{(?:{variable})*\}}(,{SPACE}"?{next}"?:)"#);
    let indented =
        format!(r"(argv:\n(?: +- .*\n)+(?: *dir: .*\n)? *env:)(?: \{{\}})?\n(?:.*\n)*?( *{next}:)");
    let fds = r#"(open_fds"?:)(?: ?(?:Array )?\[[^\]]*\]|(?:\n +- [0-9]+)+)"#;
    vec![
        (braced, "${1}[ENV]${2}"),
        (indented, "${1} [ENV]\n${2}"),
        (fds.into(), "${1} [FDS]"),
    ]
}

fn paths() -> Vec<Filter> {
    let temporary = [std::env::temp_dir(), "/tmp".into()];
    let bases = temporary.iter().filter_map(|dir| dir.canonicalize().ok());
    let bases = Vec::from_iter(bases.map(|dir| also_as_a_file_name(&dir))).join("|");
    let scratch = format!("(?:(?:{bases})[/-]|{EDGE})rh-([A-Za-z0-9-]{{0,12}})-[0-9a-f]{{12}}");
    let named = [
        (target_dir(), "${1}[TARGET]${2}"),
        (std::env::current_dir().ok(), "${1}[DIR]${2}"),
    ];
    let named = named.into_iter().filter_map(|(dir, replacement)| {
        let dir = dir.filter(|dir| dir.parent().is_some())?;
        let dir = regex_syntax::escape(&dir.to_string_lossy());
        let whole = format!(r"(\\n|(?-u:\B)){dir}([^A-Za-z0-9_-]|$)");
        Some((whole, replacement))
    });
    let scratch = (scratch, "[SCRATCH:${1}]");
    std::iter::once(scratch).chain(named).collect()
}

/// Agents name a project's folder after its path, with dashes for its punctuation.
fn also_as_a_file_name(dir: &Path) -> String {
    let pattern = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_string()
        } else {
            format!("[{}-]", regex_syntax::escape(&c.to_string()))
        }
    };
    dir.to_string_lossy().chars().map(pattern).collect()
}

/// Where `CARGO_BIN_EXE_…` points: the test itself is in its `deps`.
fn target_dir() -> Option<PathBuf> {
    let test = std::env::current_exe().ok()?;
    let deps = test.parent().filter(|dir| dir.ends_with("deps"))?;
    Some(deps.parent()?.into())
}

fn values() -> Vec<Filter> {
    let hex = |digits: u8| format!("[0-9a-f]{{{digits}}}");
    let uuid = [8, 4, 4, 4, 12].map(hex).join("-");
    let date = "[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(?:Z|[+-][0-9:]{5})";
    let commit = r"\[(?:main|master)(?: \(root-commit\))? ";
    vec![
        (
            format!(r"((?:127\.0\.0\.1|localhost|\[::1\]):)[3-6][0-9]{{4}}{EDGE}"),
            "${1}[PORT]",
        ),
        (
            format!(r"((?:{EDGE}|\\n)pid(?: |{IS})|CLAUDE_PID=)[0-9]+"),
            "${1}[PID]",
        ),
        (
            format!("((?:timestamp(?:_ms)?|_unix_ms){IS})(?:{date}|[0-9]{{13}})"),
            "${1}[TIME]",
        ),
        (format!("(duration_ms{IS})[0-9.]+"), "${1}[DURATION]"),
        (
            format!("(duration: ){DURATION}(,{SPACE}failure:)"),
            "${1}[DURATION]${2}",
        ),
        (uuid, "[UUID]"),
        (format!(r"(\\n|{EDGE}){}{EDGE}", hex(32)), "${1}[TOKEN]"),
        (format!("(sha256{IS}|{commit})[0-9a-f]{{7,}}"), "${1}[HASH]"),
        (format!("(content-length{IS})[0-9]+"), "${1}[LENGTH]"),
    ]
}

/// These come last, since where a line was cut depends on the length of its paths and pids.
fn journal() -> Vec<Filter> {
    // `REHEARSAL_TIMEOUT_SCALE` changes what follows these.
    let deadline = "wanted .*? within|(?:no reply|no reply came|no acknowledgment|answer) within|still ran|timed out after";
    vec![
        (format!("((?:{deadline}) ){DURATION}"), "${1}[DURATION]"),
        (r"(?m)(^|\\n) {2,}\+[0-9]+ms ".into(), "${1}  [TIME] "),
        (
            r"(?m)^( *(?:\[TIME\]|stdout:|stderr:) .{40}).*…(?:\[[0-9]+ bytes\]… .*)?$".into(),
            "${1}…[CUT]",
        ),
        // Only a terminal in tmux says this.
        (r"\n *Run the test with REHEARSAL_KEEP=.*".into(), ""),
    ]
}
