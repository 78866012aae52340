//! The lists of skills and subagents that a request holds.

/// What a request names of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listed {
    /// As the agent has them, so perhaps after a plugin's name and a colon.
    pub names: Vec<String>,
    /// Whether the agent may have left some out to save room.
    pub may_be_cut: bool,
}

impl Listed {
    pub(crate) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            may_be_cut: false,
        }
    }

    /// From lines of the form `- name: what it does`, or `- name (alias)`.
    pub(crate) fn of_bullets(text: &str) -> Self {
        let items = text.lines().filter_map(|line| line.strip_prefix("- "));
        let heads = items.map(|item| item.split(": ").next().unwrap_or(item));
        Self::of(heads.map(|head| head.split(" (").next().unwrap_or(head)))
    }

    /// From the `<name>` elements within the first element `list`.
    pub(crate) fn of_elements(text: &str, list: &str) -> Self {
        let (start, end) = (format!("<{list}>\n"), format!("</{list}>"));
        let lines = between(text, &start, &end).unwrap_or_default().lines();
        Self::of(lines.filter_map(|it| it.trim().strip_prefix("<name>")?.strip_suffix("</name>")))
    }

    /// From the choices of a field in a tool's schema.
    pub(crate) fn of_choices(schema: &serde_json::Value, field: &str) -> Option<Self> {
        let choices = schema["properties"][field]["enum"].as_array()?;
        Some(Self::of(choices.iter().filter_map(|it| it.as_str())))
    }

    /// The agent's own name for `name`, which may lack its plugin's.
    pub(crate) fn find(&self, name: &str) -> Option<&str> {
        let mut names = self.names.iter().map(String::as_str);
        let exact = names.clone().find(|listed| *listed == name);
        let end = format!(":{name}");
        exact.or_else(|| names.find(|listed| listed.ends_with(&end)))
    }
}

/// What follows `start`, up to `end`.
pub(crate) fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.split_once(start)?.1.split(end).next()
}

/// `name` as the bullets of `context` have it, or else as it is.
pub(crate) fn listed_name(context: &str, name: &str) -> String {
    let listed = Listed::of_bullets(context);
    listed.find(name).unwrap_or(name).into()
}
