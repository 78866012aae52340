//! The list of agents that a suite runs on.

use std::sync::{Arc, LazyLock, Mutex};

use rehearsal_support::error::{or_panic, setup};
use rehearsal_support::{Error, lock, settings};

use crate::{Agent, RealAgent, builtin};

type Agents = Vec<Arc<dyn Agent>>;

static REGISTRY: LazyLock<Mutex<Agents>> = LazyLock::new(|| {
    let real = RealAgent::ALL
        .iter()
        .map(|&agent| Arc::new(agent) as Arc<dyn Agent>);
    Mutex::new(real.chain(builtin::registered()).collect())
});

/// Adds an agent to this process's registry, in place of any of the same name.
#[doc(alias = "Register")]
pub fn register(agent: impl Agent + 'static) {
    let agent: Arc<dyn Agent> = Arc::new(agent);
    let mut agents = lock(&REGISTRY);
    match agents.iter_mut().find(|old| old.name() == agent.name()) {
        Some(old) => *old = agent,
        None => agents.push(agent),
    }
}

/// Every registered agent, installed or not; or the one that `E2E_AGENT` names.
#[track_caller]
#[doc(alias = "All")]
pub fn all() -> Vec<Arc<dyn Agent>> {
    or_panic(try_all())
}

/// The fallible form of [`all`].
pub fn try_all() -> Result<Vec<Arc<dyn Agent>>, Error> {
    let agents = lock(&REGISTRY).clone();
    let chosen = settings::variable("E2E_AGENT", &choices(&agents), |name| find(&agents, name))?;
    Ok(chosen.map_or(agents, |agent| vec![agent]))
}

/// Those of [`all`] that are installed. It fails if `E2E_AGENT` names one that is not, since a
/// suite would then pass without running anything.
#[track_caller]
pub fn installed() -> Vec<Arc<dyn Agent>> {
    or_panic(try_installed())
}

/// The fallible form of [`installed`].
pub fn try_installed() -> Result<Vec<Arc<dyn Agent>>, Error> {
    let (found, missing): (Agents, Agents) =
        (try_all()?.into_iter()).partition(|agent| agent.is_installed());
    match missing.as_slice() {
        [agent] if found.is_empty() => Err(setup(format!(
            "E2E_AGENT names {}, but `{}` is not on PATH or in the cache",
            agent.name(),
            agent.binary()
        ))),
        _ => Ok(found),
    }
}

/// The registered agent of this name, whatever `E2E_AGENT` says. A real one also answers to the name
/// of its executable, and to `NAME@VERSION`.
#[track_caller]
pub fn named(name: &str) -> Arc<dyn Agent> {
    or_panic(try_named(name))
}

/// The fallible form of [`named`].
pub fn try_named(name: &str) -> Result<Arc<dyn Agent>, Error> {
    let agents = lock(&REGISTRY).clone();
    let unknown = || format!("no agent is called {name:?}; expected {}", choices(&agents));
    find(&agents, name).ok_or_else(|| setup(unknown()))
}

fn find(agents: &Agents, name: &str) -> Option<Arc<dyn Agent>> {
    let called = |name: &str| agents.iter().find(|agent| agent.name() == name).cloned();
    let versioned = || Some(Arc::new(name.parse::<RealAgent>().ok()?) as Arc<dyn Agent>);
    (called(name).or_else(|| called(rehearsal_vendors::named(name)?.name))).or_else(versioned)
}

fn choices(agents: &Agents) -> String {
    let names: Vec<&str> = agents.iter().map(|agent| agent.name()).collect();
    format!("one of {}", names.join(", "))
}
