//! The journal of either kind of fake: what its processes did, among what its protocol saw.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rehearsal_support::journal::{Entry, Journal, ProblemKind};
use rehearsal_support::standin::{ProcessEntry, ProcessEvent};
use rehearsal_support::{Error, Wait, lock};

use crate::{Mode, Violation};

/// What one kind of fake records beside its processes.
pub(crate) trait Own: Display + Send + 'static {
    /// See [`Entry::heap_size`].
    fn heap_size(&self) -> usize;

    fn violation(&self) -> Option<&Violation>;
}

#[derive(Debug)]
pub(crate) enum Logged<E> {
    Process(ProcessEvent),
    Own(E),
}

impl<E> Logged<E> {
    fn own(&self) -> Option<&E> {
        match self {
            Self::Own(own) => Some(own),
            Self::Process(_) => None,
        }
    }
}

impl<E: Own> ProcessEntry for Logged<E> {
    fn process(&self) -> Option<&ProcessEvent> {
        match self {
            Self::Process(event) => Some(event),
            Self::Own(_) => None,
        }
    }
}

impl<E> From<ProcessEvent> for Logged<E> {
    fn from(event: ProcessEvent) -> Self {
        Self::Process(event)
    }
}

impl<E: Display> Display for Logged<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process(event) => event.fmt(f),
            Self::Own(own) => own.fmt(f),
        }
    }
}

impl<E: Own> Entry for Logged<E> {
    fn heap_size(&self) -> usize {
        match self {
            Self::Process(event) => event.heap_size(),
            Self::Own(own) => own.heap_size(),
        }
    }

    fn problems(&self) -> Vec<(ProblemKind, String)> {
        let evidence = |it: &Violation| format!("launch {}: {}", it.launch, it.detail);
        let violation = self.own().and_then(Own::violation);
        Vec::from_iter(violation.map(|it| (ProblemKind::VIOLATION, evidence(it))))
    }
}

#[derive(Debug)]
pub(crate) struct Log<E> {
    journal: Journal<Logged<E>>,
    staged_at: Arc<Mutex<Option<PathBuf>>>,
}

impl<E: Own> Log<E> {
    /// Its failures name `modes`, for a test that loops over them.
    #[track_caller]
    pub(crate) fn new(name: String, modes: &[Mode]) -> Result<Self, Error> {
        let (journal, staged_at) = (
            Journal::new(name)?,
            Arc::<Mutex<Option<PathBuf>>>::default(),
        );
        for &mode in modes.iter().filter(|&&mode| mode != Mode::Valid) {
            journal.exhibit(move || format!("It is in the mode `{mode}`."));
        }
        let place = staged_at.clone();
        journal.exhibit(move || match &*lock(&place) {
            Some(path) => format!("It was staged as {}.", path.display()),
            None => String::new(),
        });
        Ok(Self { journal, staged_at })
    }

    /// Has its failures say where a host should have found it.
    pub(crate) fn stage_at(&self, path: &Path) {
        *lock(&self.staged_at) = Some(path.to_owned());
    }

    /// What `pick` makes of each of the protocol's entries.
    pub(crate) fn picked<T>(&self, pick: impl Fn(&E) -> Option<T>) -> Vec<T> {
        self.read(|entries| picked(entries, pick))
    }

    /// What `pick` makes of the last entry that it makes anything of.
    #[cfg(feature = "lip")]
    pub(crate) fn last<T>(&self, pick: impl Fn(&E) -> Option<T>) -> Option<T> {
        self.read(|entries| entries.iter().rev().filter_map(Logged::own).find_map(pick))
    }

    /// Waits until `n` entries are [picked](Self::picked), and gives all so far.
    pub(crate) fn wait_picked<T: Send + 'static>(
        &self,
        n: usize,
        noun: &str,
        pick: impl Fn(&E) -> Option<T> + Clone + Send + 'static,
    ) -> Wait<Vec<T>> {
        let is_picked = pick.clone();
        let counts = move |entry: &Logged<E>| entry.own().and_then(&is_picked).is_some();
        self.wait_count(n, noun, counts, |_| None, move |all| picked(all, &pick))
    }

    /// Those so far, which the test thereby takes charge of.
    pub(crate) fn violations(&self) -> Vec<Violation> {
        self.read_problems(ProblemKind::VIOLATION, |entries| {
            picked(entries, |own| own.violation().cloned())
        })
    }
}

fn picked<E, T>(entries: &[Logged<E>], pick: impl Fn(&E) -> Option<T>) -> Vec<T> {
    let own = entries.iter().filter_map(Logged::own);
    own.filter_map(pick).collect()
}

impl<E> Clone for Log<E> {
    fn clone(&self) -> Self {
        Self {
            journal: self.journal.clone(),
            staged_at: self.staged_at.clone(),
        }
    }
}

impl<E> Deref for Log<E> {
    type Target = Journal<Logged<E>>;

    fn deref(&self) -> &Self::Target {
        &self.journal
    }
}

/// Declares a fake's public `Record`: the variants given, after those that both kinds have. Each
/// comes with the text that it displays as.
macro_rules! record {
    (
        $(#[$about:meta])+ Record { $($variants:tt)+ }
        |$f:ident| { $($pattern:pat => $text:expr,)+ }
    ) => {
        $(#[$about])+
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[serde(tag = "event", rename_all = "snake_case")]
        #[non_exhaustive]
        #[expect(missing_docs, reason = "the variants explain their fields")]
        pub enum Record {
            /// A host started the fake's executable.
            Launched(rehearsal_support::Launch),
            /// That process was sent SIGHUP, SIGINT or SIGTERM.
            #[non_exhaustive]
            Caught { pid: u32, signal: i32 },
            /// It ended.
            #[non_exhaustive]
            Ended { pid: u32, ending: rehearsal_support::Ending },
            /// Every child that it left has ended too.
            #[non_exhaustive]
            Gone { pid: u32 },
            $($variants)+
            /// Anything else, for a person to read. The words may change.
            #[non_exhaustive]
            Note { text: String },
        }

        const _: () = {
            use rehearsal_support::standin::ProcessEvent;

            impl Record {
                pub(super) fn of_process(event: &ProcessEvent) -> Self {
                    match *event {
                        ProcessEvent::Launched(ref launch) => Self::Launched((**launch).clone()),
                        ProcessEvent::Caught { pid, signal } => Self::Caught { pid, signal },
                        ProcessEvent::Ended { pid, ending } => Self::Ended { pid, ending },
                        ProcessEvent::Gone { pid } => Self::Gone { pid },
                        _ => Self::Note { text: event.to_string() },
                    }
                }
            }

            impl std::fmt::Display for Record {
                fn fmt(&self, $f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    let event = match self {
                        Self::Launched(launch) => ProcessEvent::Launched(launch.clone().into()),
                        &Self::Caught { pid, signal } => ProcessEvent::Caught { pid, signal },
                        &Self::Ended { pid, ending } => ProcessEvent::Ended { pid, ending },
                        &Self::Gone { pid } => ProcessEvent::Gone { pid },
                        Self::Note { text } => return $f.write_str(text),
                        $($pattern => return $text,)+
                    };
                    event.fmt($f)
                }
            }
        };
    };
}

pub(crate) use record;
