//! Vogon's command line. As in Go, a flag has one dash or two, and its value may follow a `=`.

use rehearsal_support::error::setup;
use rehearsal_support::{Error, random_uuid};

const KNOWN: &str = "-p, --session-id, --write-session, --user-prompt and --assistant-message";

#[derive(Default)]
pub(super) struct Flags {
    /// Empty for an interactive session.
    pub(super) prompt: String,
    pub(super) session_id: String,
    pub(super) write_session: bool,
    pub(super) user_prompt: String,
    pub(super) assistant_message: String,
}

impl Flags {
    pub(super) fn parse(args: &[String]) -> Result<Self, Error> {
        let mut flags = Self {
            session_id: random_uuid()?,
            ..Self::default()
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let (flag, attached) = (arg.split_once('=')).map_or((arg, None), |(a, b)| (a, Some(b)));
            let name = flag.strip_prefix("--").or(flag.strip_prefix('-'));
            let field = match (name, attached) {
                (Some("write-session"), None | Some("true" | "false")) => {
                    flags.write_session = attached != Some("false");
                    continue;
                }
                (Some("p"), _) => &mut flags.prompt,
                (Some("session-id"), _) => &mut flags.session_id,
                (Some("user-prompt"), _) => &mut flags.user_prompt,
                (Some("assistant-message"), _) => &mut flags.assistant_message,
                _ => return Err(setup(format!("{arg:?} is none of {KNOWN}"))),
            };
            let value = attached.or_else(|| args.next());
            *field = (value.ok_or_else(|| setup(format!("{flag} needs a value")))?).to_owned();
        }
        flags.check().map(|()| flags).map_err(setup)
    }

    fn check(&self) -> Result<(), String> {
        for (flag, value) in [
            ("--user-prompt", &self.user_prompt),
            ("--assistant-message", &self.assistant_message),
        ] {
            if self.write_session && value.is_empty() {
                return Err(format!("--write-session needs a {flag} that is not empty"));
            }
        }
        let id = self.session_id.as_str();
        if ["", "."].contains(&id) || id.contains('/') || id.contains("..") {
            Err(format!(
                "--session-id {id:?} names a file, so it cannot be empty or `.`, or hold `/` or `..`"
            ))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{pick, text};

    #[test]
    fn any_value_is_read_the_same_in_each_spelling_and_no_id_leaves_its_folder() {
        let mut rng = fastrand::Rng::with_seed(12);
        let pieces = [
            "-",
            "=",
            "p",
            "é",
            "/",
            ".",
            " ",
            "-session-id",
            "-write-session",
        ];
        for _ in 0..500 {
            let (value, dashes) = (text(&mut rng, &pieces, 4), pick(&mut rng, &["-", "--"]));
            for args in [
                vec![format!("{dashes}p={value}")],
                vec![format!("{dashes}p"), value.clone()],
            ] {
                assert_eq!(Flags::parse(&args).unwrap().prompt, value, "{args:?}");
            }
            for args in [
                ["-session-id".into(), value.clone()],
                [text(&mut rng, &pieces, 3), value],
            ] {
                if let Ok(flags) = Flags::parse(&args) {
                    let id = std::path::Path::new(&flags.session_id);
                    assert_eq!(id.file_name(), Some(id.as_os_str()), "{args:?}");
                }
            }
        }
    }
}
