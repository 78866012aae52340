//! What can be told of a hook's matcher without an event to hold it to.

use super::{Effect, Folder, Hook, Part};

/// Why a matcher is not a regular expression in JavaScript's dialect, if it is not.
pub(crate) fn not_a_pattern(text: &str) -> Option<String> {
    let why = regress::Regex::new(text).err()?;
    Some(format!("is not a valid pattern: {why}"))
}

impl Folder<'_> {
    /// Notes each matcher that `refuses` has a reason against, and each that names a tool as another
    /// agent does. `renamed` has such names, each with this agent's own.
    pub(crate) fn check_matchers(
        &mut self,
        refuses: fn(&Hook) -> Option<String>,
        renamed: &[(&str, &str)],
    ) {
        for hook in self.plugin.hooks.clone() {
            self.plugin.parts.insert(Part::Matchers);
            let text = &hook.matcher;
            let is_named = |tool: &str| text.split(['|', '(', ')', '^', '$']).any(|it| it == tool);
            let missed = (renamed.iter()).find(|(theirs, own)| is_named(theirs) && !is_named(own));
            let (effect, cause) = match (refuses(&hook), missed) {
                (Some(cause), _) => (Effect::Dropped, cause),
                (_, Some((theirs, own))) => (
                    Effect::Advice,
                    format!("names {theirs}, but that tool is called {own} here"),
                ),
                _ => continue,
            };
            let cause = format!("has the matcher {text:?}, which {cause}");
            self.add(Part::Matchers, effect, hook.place, cause);
        }
    }
}
