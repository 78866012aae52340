//! The programs that Claude Code knows to run another, as `sudo` does.

struct Wrapper {
    name: &'static str,
    /// Its options whose value is the next word.
    options: &'static str,
    /// How many words stand between its options and the command.
    operands: usize,
    /// Its option whose value is a whole command.
    script: &'static str,
}

const fn wrapper(name: &'static str, options: &'static str) -> Wrapper {
    Wrapper {
        name,
        options,
        operands: 0,
        script: "",
    }
}

impl Wrapper {
    const fn after_one_word(mut self) -> Self {
        self.operands = 1;
        self
    }

    const fn or_script(mut self, option: &'static str) -> Self {
        self.script = option;
        self
    }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin", ""),
    wrapper("chrt", "").after_one_word(),
    wrapper("command", ""),
    wrapper("doas", "-u -C"),
    wrapper("env", "-u -C --unset --chdir").or_script("-S"),
    wrapper("exec", "-a"),
    wrapper("flock", "-w -E --timeout")
        .after_one_word()
        .or_script("-c"),
    wrapper("ionice", "-c -n"),
    wrapper("ltrace", "-e -o -p -s"),
    wrapper("nice", "-n --adjustment"),
    wrapper("noglob", ""),
    wrapper("nohup", ""),
    wrapper("nsenter", "-t --target"),
    wrapper("pkexec", "--user"),
    wrapper("script", "").or_script("-c"),
    wrapper("setsid", ""),
    wrapper("stdbuf", "-i -o -e"),
    wrapper("strace", "-e -o -p -s"),
    wrapper("sudo", "-u -g -h -p -r -t -C -D -R -T -U --user --group"),
    wrapper("taskset", "").after_one_word(),
    wrapper("time", "-f -o"),
    wrapper("timeout", "-s -k --signal --kill-after").after_one_word(),
    wrapper("unshare", ""),
    wrapper("watch", "-n --interval"),
    wrapper("xargs", "-a -d -n -s -E -I -L -P"),
];

fn named(program: &str) -> Option<&'static Wrapper> {
    let name = program.rsplit('/').next()?;
    WRAPPERS.iter().find(|it| it.name == name)
}

pub(super) fn is_a_wrapper(program: &str) -> bool {
    named(program).is_some()
}

/// The command that these words run in their turn, if they do.
pub(super) fn wrapped(words: &[String]) -> Option<Vec<String>> {
    let (program, mut rest) = words.split_first()?;
    let wrapper = named(program)?;
    let split = |line: &str| line.split_whitespace().map(Into::into).collect();
    let mut operands = wrapper.operands;
    loop {
        let (word, after) = rest.split_first()?;
        rest = match &**word {
            // That only asks where the command is.
            "-v" | "-V" if wrapper.name == "command" => return None,
            "" => after,
            word if word == wrapper.script => return Some(split(&after.join(" "))),
            word if wrapper.options.split(' ').any(|it| it == word) => after.get(1..)?,
            word if word.starts_with('-') || word.contains('=') => after,
            _ if operands > 0 => {
                operands -= 1;
                after
            }
            // It hands its words to a shell.
            _ if wrapper.name == "watch" => return Some(split(&rest.join(" "))),
            _ => return Some(rest.to_vec()),
        };
    }
}
