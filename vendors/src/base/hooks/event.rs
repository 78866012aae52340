//! An event that can have hooks.

/// What a hook's refusal does, such as exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The action does not happen, or its result is withheld.
    Blocks,
    /// The model gets neither the prompt nor the context that came with it.
    DropsPrompt,
    /// The turn was to end, and the model gets another.
    Prolongs,
    /// It has happened already, and the model is told why the hook objects.
    TellsModel,
    Ignored,
}

/// One kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventKind {
    /// The agent's own. It is empty for an event that is not known.
    pub name: &'static str,
    /// Another name under which hooks can be declared for it.
    pub(crate) alias: Option<&'static str>,
    /// The field of the payload that matchers are held to. Without one, they are ignored.
    pub matched_field: Option<&'static str>,
    pub(crate) refusal: Refusal,
}

pub(crate) const fn kind(name: &'static str, field: &'static str, refusal: Refusal) -> EventKind {
    EventKind {
        name,
        alias: None,
        matched_field: if field.is_empty() { None } else { Some(field) },
        refusal,
    }
}

impl EventKind {
    pub(crate) const fn or(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        std::iter::once(self.name).chain(self.alias)
    }

    /// Whether its payload names a tool call.
    pub(crate) fn is_about_a_tool(self) -> bool {
        matches!(self.matched_field, Some("tool_name" | "toolName"))
    }

    pub(crate) fn can_block(self) -> bool {
        !matches!(self.refusal, Refusal::TellsModel | Refusal::Ignored)
    }
}
