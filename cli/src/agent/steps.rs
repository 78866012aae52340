//! The prompts and commands of a run, in the order of their flags.

use clap::{Arg, ArgAction, ArgMatches, Command};

const PROMPT: &str = "prompt";
const COMMAND: &str = "command";

/// What one turn starts with.
pub(super) struct Step {
    pub(super) text: String,
    pub(super) is_command: bool,
}

/// Derived arguments would keep each flag's values apart.
pub(super) struct Steps(pub(super) Vec<Step>);

impl clap::FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut steps = Vec::new();
        for id in [PROMPT, COMMAND] {
            let texts = matches
                .get_many::<String>(id)
                .into_iter()
                .flatten()
                .cloned();
            let step = |text: String| Step {
                is_command: id == COMMAND || text.starts_with('/'),
                text,
            };
            steps.extend(
                matches
                    .indices_of(id)
                    .into_iter()
                    .flatten()
                    .zip(texts.map(step)),
            );
        }
        steps.sort_by_key(|(index, _)| *index);
        Ok(Self(steps.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}

impl clap::Args for Steps {
    fn augment_args(command: Command) -> Command {
        let flag = |id| Arg::new(id).long(id).action(ArgAction::Append);
        let prompt = flag(PROMPT)
            .value_name("TEXT")
            .allow_hyphen_values(true)
            .required_unless_present(COMMAND);
        command
            .arg(prompt.help(
                "One turn's prompt, or a slash command as it is typed; repeat it for more turns",
            ))
            .arg((flag(COMMAND).value_name("NAME [ARGS]")).help(
                "One turn that runs a plugin's command or skill, spelt as this agent wants it",
            ))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
