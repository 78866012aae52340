//! An agent as a file or a flag names it.

use std::fmt;

use rehearsal_agents::{RealAgent, internal};
use rehearsal_vendors::{Layout, split_version};
use rehearsal_wire::yaml::read::nearest;

/// An agent that plugins can be tested in, perhaps at one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Named {
    pub(crate) layout: Layout,
    pub(crate) agent: RealAgent,
}

impl Named {
    /// `NAME` or `NAME@VERSION`. The error lists the names.
    pub(crate) fn read(text: &str) -> Result<Self, String> {
        let (name, _) = split_version(text).map_err(|why| why.to_string())?;
        let agent = text.parse::<RealAgent>().ok();
        let found = agent.and_then(|agent| Some((internal::layout(agent)?, agent)));
        let (layout, agent) = found.ok_or_else(|| {
            let names = Vec::from_iter(Layout::ALL.iter().map(|it| it.name()));
            let (all, near) = (names.join(", "), nearest(name, names));
            format!("{name:?} is no agent that plugins can be tested in; those are {all}{near}")
        })?;
        Ok(Self { layout, agent })
    }

    /// Whichever version is installed.
    pub(crate) fn of(layout: Layout) -> Self {
        Self::read(layout.name()).expect("every layout has an agent")
    }

    /// Whether it is `other`, or the bare name of that.
    pub(crate) fn covers(self, other: Self) -> bool {
        self == other || self == Self::of(other.layout)
    }

    /// Each once, in the order of the reports' columns.
    pub(crate) fn sorted(mut all: Vec<Self>) -> Vec<Self> {
        all.sort_by_key(|it| (it.layout as usize, it.to_string()));
        all.dedup();
        all
    }

    /// Which of a case's `own` agents the user means by this one. A version takes the place of a bare name.
    pub(crate) fn among(self, own: &[Self]) -> Vec<Self> {
        if own.iter().any(|it| it.covers(self)) {
            return vec![self];
        }
        Vec::from_iter(own.iter().copied().filter(|it| self.covers(*it)))
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.agent.fmt(f)
    }
}
