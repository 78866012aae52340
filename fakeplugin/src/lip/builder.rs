//! The settings of a fake.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::Error;
use rehearsal_support::error::{Context, or_panic, setup};
use rehearsal_support::journal::Journal;
use rehearsal_wire::lip::{KnownFeature, decode_descriptor, proto};

use super::script::{Observer, Script};
use super::{Connector, FakeBackend, Mode, Reply};

const DEFAULT_SLOW_WAIT: Duration = Duration::from_millis(20);

/// Sets up a [`FakeBackend`].
#[derive(Clone, Debug, Default)]
#[must_use = "nothing runs until `.start()`"]
pub struct Builder {
    connector: Connector,
    mode: Mode,
    slow_wait: Option<Duration>,
    protocol_minor: Option<u32>,
    features: Vec<proto::Feature>,
    has_prompt_cache: bool,
    replies: Vec<Reply>,
    allows_unreached: bool,
}

impl Builder {
    /// The plugin that it passes for. The default is upstream's fake.
    pub fn connector(self, connector: Connector) -> Self {
        Self { connector, ..self }
    }

    /// How it behaves once its scripted replies are used up. The default is [`Mode::Valid`].
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// How long [`Mode::SlowOutput`] waits. The default is 20 ms.
    #[doc(alias = "SlowWait")]
    pub fn slow_wait(self, length: Duration) -> Self {
        Self {
            slow_wait: Some(length),
            ..self
        }
    }

    /// The minor version that it offers, in place of the connector's own.
    #[doc(alias = "ProtocolMinor")]
    pub fn protocol_minor(self, minor: u32) -> Self {
        Self {
            protocol_minor: Some(minor),
            ..self
        }
    }

    /// Offers one more feature.
    #[doc(alias = "ExtraFeatures")]
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(proto::Feature {
            name: name.into(),
            required: false,
        });
        self
    }

    /// Offers one more feature, and rejects a host that lacks it.
    pub fn required_feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(proto::Feature {
            name: name.into(),
            required: true,
        });
        self
    }

    /// Offers `prompt_cache_residency_v1` and its two methods, and raises the minor version to at
    /// least 7.
    #[doc(alias = "PromptCache")]
    pub fn prompt_cache(self) -> Self {
        Self {
            has_prompt_cache: true,
            ..self
        }
    }

    /// Scripts the answer to one Execute. Replies are used in order, across all launches and
    /// instances.
    pub fn reply(mut self, reply: Reply) -> Self {
        self.replies.push(reply);
        self
    }

    /// Lets the test pass even if the mode's fault never fired, or a reply was never used.
    pub fn allow_unreached(self) -> Self {
        Self {
            allows_unreached: true,
            ..self
        }
    }

    /// Starts the fake.
    #[track_caller]
    pub fn start(self) -> FakeBackend {
        or_panic(self.try_start())
    }

    /// The fallible form of [`start`](Self::start).
    #[track_caller]
    pub fn try_start(self) -> Result<FakeBackend, Error> {
        self.script(None).map(FakeBackend::new)
    }

    #[track_caller]
    pub(super) fn script(self, observer: Option<Observer>) -> Result<Arc<Script>, Error> {
        let Self {
            connector, mode, ..
        } = self;
        let name = format!("LIP backend `{connector}`");
        if mode.fails_configure() && !self.replies.is_empty() {
            return Err(setup(format!(
                "{name}: the mode `{mode}` fails Configure, so no reply can be reached"
            )));
        }
        let mut descriptor = connector.spec().descriptor();
        descriptor.protocol_minor = self.protocol_minor.unwrap_or(descriptor.protocol_minor);
        descriptor.features.extend(self.features);
        if self.has_prompt_cache {
            descriptor.protocol_minor = descriptor
                .protocol_minor
                .max(KnownFeature::PromptCache.minor());
            descriptor
                .features
                .push(KnownFeature::PromptCache.offer(false));
        }
        decode_descriptor(descriptor.clone())
            .map_err(|status| status.message)
            .context(|| &name)?;

        let journal = Journal::new(name)?;
        if self.allows_unreached {
            journal.allow_unreached();
        }
        let total = self.replies.len();
        let expected = |(number, reply)| {
            (
                reply,
                journal.expect(format!("reply {number} of {total} was never reached")),
            )
        };
        Ok(Arc::new(Script {
            connector,
            mode,
            slow_wait: self.slow_wait.unwrap_or(DEFAULT_SLOW_WAIT),
            has_prompt_cache: self.has_prompt_cache,
            descriptor,
            replies: Mutex::new((1..).zip(self.replies).map(expected).collect()),
            fault: (mode != Mode::Valid)
                .then(|| journal.expect(format!("the fault `{mode}` never fired"))),
            journal,
            observer,
            calls: 0.into(),
        }))
    }
}
