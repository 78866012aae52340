//! The fakes and local servers that stand in for remote ones, from their start to their verdict.

use std::collections::BTreeMap;

use rehearsal_agents::AgentBuilder;
use rehearsal_fakeplugin::{FakePlugin, internal};
use rehearsal_support::Error;
use rehearsal_support::error::{self, Context};

use crate::file::{Allowed, Replacement};

/// They never fail a test by being dropped.
#[derive(Debug, Default)]
pub struct Replacements {
    urls: BTreeMap<String, String>,
    fakes: BTreeMap<String, FakePlugin>,
}

impl Replacements {
    /// Starts the fakes among `servers`.
    pub fn start(
        servers: impl IntoIterator<Item = (String, Replacement)>,
        allowed: Allowed,
    ) -> Result<Self, Error> {
        let mut started = Self::default();
        for (name, replacement) in servers {
            match replacement {
                Replacement::Url(url) => _ = started.urls.insert(name, url),
                Replacement::Fake(fake) => {
                    let fake = fake
                        .try_start()
                        .context(|| format!("cannot fake {name:?}"))?;
                    if allowed.violations {
                        fake.allow_violations();
                    }
                    if allowed.unreached {
                        fake.allow_unreached();
                    }
                    started.fakes.insert(name, fake);
                }
            }
        }
        Ok(started)
    }

    pub(super) fn url(&self, server: &str) -> Option<&str> {
        let of_fake = self.fakes.get(server).map(FakePlugin::url);
        of_fake.or(self.urls.get(server).map(|it| &**it))
    }

    /// Has the agent use them.
    pub fn give_to(&self, builder: AgentBuilder) -> AgentBuilder {
        let builder =
            (self.urls.iter()).fold(builder, |it, (name, url)| it.local_server(name, url));
        (self.fakes.iter()).fold(builder, |it, (name, fake)| it.fake_server(name, fake))
    }

    /// Stops the fakes. The error is the first that saw a broken rule, or whose mode never fired.
    pub fn finish(&self) -> Result<(), Error> {
        let verdict = |(name, fake): (&String, &FakePlugin)| {
            internal::close(fake);
            let named = |why: Error| error::new(why.kind(), format!("the fake of {name:?}: {why}"));
            fake.try_verify().map_err(named)
        };
        // Each verdict has to be taken, or its fake would panic when it is dropped.
        let verdicts = Vec::from_iter(self.fakes.iter().map(verdict));
        verdicts.into_iter().collect()
    }
}

impl Drop for Replacements {
    fn drop(&mut self) {
        drop(self.finish());
    }
}
