//! Which conversation a request belongs to.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Message, prompts};
use crate::{Caller, Side};

/// Who sent a request, and what for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) caller: Option<Caller>,
    pub(crate) side: Option<Side>,
    pub(crate) session: Option<String>,
    pub(crate) subagent: Option<String>,
}

/// Tells one turn of one conversation from all others, and stays the same across retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn(u64);

impl Origin {
    /// A retry may change the model, the tools and the added context, but not what the user said.
    pub(crate) fn turn(&self, messages: &[Message]) -> Turn {
        let mut hasher = DefaultHasher::new();
        (&self.session, &self.subagent, self.side).hash(&mut hasher);
        prompts(messages).for_each(|prompt| prompt.hash(&mut hasher));
        Turn(hasher.finish())
    }
}
