//! Reading a user's `Command`.

use std::process::Command;

use rehearsal_support::child::Program;

/// What `command` would run. `inherits` says which of this process's variables the real host
/// passes on; those that the command sets always pass. Its stdio settings are the host's to make.
pub(crate) fn program(command: &Command, inherits: impl Fn(&str) -> bool) -> Program {
    let mut program = Program::new(command.get_program());
    program.argv.extend(command.get_args().map(Into::into));
    program.dir = command.get_current_dir().map(Into::into);
    // Stable Rust shows `env_clear` nowhere else. A string's own line breaks come out escaped.
    let description = format!("{command:#?}");
    let is_cleared = description
        .lines()
        .any(|line| line.trim() == "clear: true,");
    (program.env).retain(|name, _| !is_cleared && inherits(&name.to_string_lossy()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => program.env.insert(name.into(), value.into()),
            None => program.env.remove(name),
        };
    }
    program
}
