//! How many tests may use an agent at once.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use rehearsal_support::{Error, Gate, Slot, Wait, lock, settings, wait};

use super::Agent;

/// Whole tests stand in this queue.
const QUEUE_LIMIT: Duration = Duration::from_secs(30 * 60);

static LIMITS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// Gives the agent of this name a gate of `slots`, in place of its own
/// [`concurrency_limit`](Agent::concurrency_limit). Call it in each test process.
#[doc(alias = "RegisterGate")]
pub fn register_gate(agent: impl Into<String>, slots: usize) {
    lock(&LIMITS).insert(agent.into(), slots);
}

/// Waits for a place in the agent's gate, which holds across test processes, for 30 minutes by
/// default. It is free again when dropped. An agent without a gate gives `None` at once.
///
/// `E2E_CONCURRENT_TEST_LIMIT` replaces the size of every gate.
#[doc(alias = "AcquireSlot", alias = "ReleaseSlot")]
pub fn acquire_slot(agent: &dyn Agent) -> Wait<Option<Slot>> {
    match gate(agent) {
        Ok(Some(gate)) => wait::convert(gate.acquire(), |slot| slot.map(Some)).within(QUEUE_LIMIT),
        ungated => wait::finished(ungated.map(|_| None)),
    }
}

fn gate(agent: &dyn Agent) -> Result<Option<Gate>, Error> {
    let above_zero = |text: &str| text.parse().ok().filter(|&slots: &usize| slots > 0);
    let expected = "a whole number above 0";
    let forced = settings::variable("E2E_CONCURRENT_TEST_LIMIT", expected, above_zero)?;
    let registered = lock(&LIMITS).get(agent.name()).copied();
    let name = format!("agent-{}", agent.name());
    (registered.or_else(|| agent.concurrency_limit()))
        .map(|slots| Gate::try_new(&name, forced.unwrap_or(slots)))
        .transpose()
}
