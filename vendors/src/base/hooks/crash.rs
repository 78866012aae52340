//! Telling a hook that crashed from one that blocks, when both exit with 2.
//!
//! Shells and Python exit with 2 when they cannot open or parse a script. Their last words then
//! start with a place in the hook's own code, which a guard's reason does not.

use std::path::Path;

/// How such a failure is told.
pub(crate) const FAILURE: &str =
    "it crashed, and its interpreter exited with 2, the status that blocks";

/// The interpreter's message, if `stderr` ends with one about the hook that `command` runs.
pub(crate) fn interpreter_error<'a>(command: &str, stderr: &'a str) -> Option<&'a str> {
    let last = stderr.trim_end().lines().next_back()?;
    let (speaker, rest) = last.split_once(": ")?;
    let is_in_command = |path: &str| {
        let name = Path::new(path).file_name().and_then(|name| name.to_str());
        let mut words = command.split(|c: char| c.is_whitespace() || "/\"';&|()".contains(c));
        words.any(|word| Some(word) == name)
    };
    let is_about_hook = if let Some(quoted) = rest.strip_prefix("can't open file '") {
        quoted
            .rsplit_once("': [Errno ")
            .is_some_and(|(path, _)| is_in_command(path))
    } else if let Some(inline) = rest.strip_prefix("-c: ") {
        speaker.ends_with("sh") && starts_with_line_number(inline)
    } else {
        (speaker == "/bin/sh" || is_in_command(speaker)) && starts_with_line_number(rest)
    };
    is_about_hook.then_some(last)
}

/// As dash and bash write it: `3: ` or `line 3: `.
fn starts_with_line_number(text: &str) -> bool {
    let number = text.trim_start_matches("line ").split_once(": ");
    number.is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_real_interpreters_are_told_from_guards() {
        let dir = rehearsal_support::Scratch::new("crash");
        for (name, code) in [
            ("broken.sh", "if true; then\n"),
            ("reason.sh", "echo 'rule: 3: no secrets' >&2; exit 2"),
            ("lint.sh", "bash -n broken.sh || exit 2"),
            ("noisy.sh", "no-such-tool; echo 'no secrets' >&2; exit 2"),
        ] {
            std::fs::write(dir.path().join(name), code).unwrap();
        }
        for (command, has_crashed) in [
            (r#"python3 "$PWD/missing.py""#, true),
            ("bash ./broken.sh", true),
            (r#"sh "$PWD"/broken.sh"#, true),
            ("if true; then", true),
            ("sh reason.sh", false),
            ("bash lint.sh", false),
            ("bash noisy.sh", false),
            ("exit 2", false),
        ] {
            for shell in ["/bin/sh", "bash"] {
                let mut hook = Command::new(shell);
                let ran = hook.args(["-c", command]).current_dir(&dir).output();
                let ran = ran.unwrap();
                let stderr = String::from_utf8(ran.stderr).unwrap();
                assert_eq!(ran.status.code(), Some(2), "{command}");
                let found = interpreter_error(command, &stderr);
                assert_eq!(found.is_some(), has_crashed, "{command}: {stderr}");
            }
        }
    }
}
