//! A fake's aimed actions, with their counts across all its launches.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rehearsal_support::error::Context;
use rehearsal_support::journal::{Entry, Expectation, Journal};
use rehearsal_support::workers::Workers;
use rehearsal_support::{Error, lock};

use super::on::{Moment, Target};
use super::{Binding, Fault, On};
use crate::{Era, Protocol};

/// What a rule does when its moment comes.
pub(crate) trait Act {
    /// `None` for an answer or a hold.
    fn fault(&self) -> Option<&Fault>;

    /// Its name in a message, and what to say of it if it never happens.
    fn words(&self) -> (String, &'static str);
}

impl Act for Fault {
    fn fault(&self) -> Option<&Fault> {
        Some(self)
    }

    fn words(&self) -> (String, &'static str) {
        (format!("the fault {self}"), "never fired")
    }
}

pub(crate) struct Rules<A, E> {
    binding: Binding,
    journal: Journal<E>,
    all: Mutex<Vec<Due<A>>>,
}

/// A rule whose moment has come.
pub(crate) type Due<A> = Arc<Rule<A>>;

pub(crate) struct Rule<A> {
    pub(crate) on: On,
    pub(crate) action: A,
    /// To be reached when the action really happens.
    pub(crate) expectation: Expectation,
    count: AtomicUsize,
}

impl<A> Rule<A> {
    pub(crate) fn is_after_reply(&self) -> bool {
        self.on.after_reply
    }
}

impl<A: Act, E: Entry> Rules<A, E> {
    pub(crate) fn new(binding: impl Into<Binding>, journal: &Journal<E>) -> Self {
        Self {
            binding: binding.into(),
            journal: journal.clone(),
            all: Mutex::default(),
        }
    }

    /// Refuses a rule that could never act, or else has the journal expect that it will.
    pub(crate) fn add(&self, on: On, action: A) -> Result<(), Error> {
        let (what, unreached) = action.words();
        check(self.binding, &on, action.fault())
            .context(|| format!("{what} for {on:?} is refused"))?;
        let expectation = self
            .journal
            .expect(format!("{what} for {on:?} {unreached}"));
        lock(&self.all).push(Arc::new(Rule {
            on,
            action,
            expectation,
            count: AtomicUsize::new(0),
        }));
        Ok(())
    }

    pub(crate) fn all(&self) -> Vec<Due<A>> {
        lock(&self.all).clone()
    }

    /// Counts `moment`, and gives the rules that choose it, in their order. A rule whose action
    /// `cannot_act` here does not count it. A predicate's panic fails the test.
    pub(crate) async fn due(
        &self,
        launch: usize,
        moment: &Moment,
        workers: &Workers,
        cannot_act: impl Fn(&A) -> bool,
    ) -> Vec<Due<A>> {
        let fits = |rule: &&Due<A>| rule.on.fits(launch, moment) && !cannot_act(&rule.action);
        let fitting: Vec<Due<A>> = lock(&self.all).iter().filter(fits).cloned().collect();
        let mut due = Vec::new();
        for rule in fitting {
            if let (Target::When(predicate), Moment::Message(message)) = (&rule.on.target, moment) {
                let (predicate, message) = (predicate.clone(), message.clone());
                match workers.run(move || predicate(&message)).await {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(panic) => {
                        self.journal.fail(format!("a predicate panicked: {panic}"));
                        return Vec::new();
                    }
                }
            }
            if rule
                .on
                .chooses(rule.count.fetch_add(1, Ordering::SeqCst) + 1)
            {
                due.push(rule);
            }
        }
        due
    }
}

/// Counts the rules that follow a reply as reached, before that is out. A host that has its reply may
/// end the process, and the test, before their turn.
pub(crate) fn reach_ahead<A>(after_reply: &[Due<A>]) {
    after_reply.iter().for_each(|due| due.expectation.reach());
}

/// Says why this could never happen. `fault` is `None` for an answer or a hold.
pub(crate) fn check(binding: Binding, on: &On, fault: Option<&Fault>) -> Result<(), String> {
    let protocol = binding.protocol();
    let needs_reply = fault.is_none_or(Fault::needs_reply);
    let needs_message = needs_reply || on.after_reply || fault == Some(&Fault::ReplyToNotification);
    let why = match (&on.target, protocol) {
        _ if [on.launch, on.first, on.times].contains(&Some(0)) => "counts start at 1",
        _ if needs_message && !on.is_at_a_message() => {
            "there is no call to reply to at that moment"
        }
        _ if needs_reply && on.after_reply => "by then the reply is out",
        (Target::Hook(_), Protocol::Mcp | Protocol::Lip) => "the protocol has no hooks",
        (Target::Tool(_), Protocol::Lip) => {
            "the protocol has no named tools; `On::any_tool()` aims at Execute"
        }
        (Target::Handshake, Protocol::Byob) if needs_reply && fault.is_some() => {
            "nothing answers `init`"
        }
        (Target::Get, _) if !binding.is_http() => "only a host over HTTP sends a GET",
        _ => match fault.and_then(|fault| fault.objection(binding)) {
            Some(why) => return Err(format!("it cannot apply to {binding}: {why}")),
            None if let Binding::Http(era) = binding => return check_http_moment(era, on, fault),
            None if protocol == Protocol::Lip => return check_lip_method(on, fault),
            None => return Ok(()),
        },
    };
    Err(why.into())
}

fn check_http_moment(era: Era, on: &On, fault: Option<&Fault>) -> Result<(), String> {
    let why = match (&on.target, fault) {
        (Target::Launch, Some(Fault::StopServing)) => return Ok(()),
        (Target::Launch, _) => {
            "over HTTP only `StopServing` can come before a request; see `On::handshake()`"
        }
        (Target::Eof, _) => "over HTTP the input has no end",
        (Target::BadInput, _) => "over HTTP bad input always gets a 400",
        (Target::Get, _) if era == Era::Modern => "the modern era has no GET",
        (_, Some(Fault::Status(_) | Fault::Redirect(_))) if on.after_reply => {
            "by then the status is out"
        }
        _ => return Ok(()),
    };
    Err(why.into())
}

fn check_lip_method(on: &On, fault: Option<&Fault>) -> Result<(), String> {
    let Some(methods) = fault.and_then(Fault::lip_methods) else {
        return Ok(());
    };
    let may_meet_one = on.lip_method().is_none_or(|name| methods.contains(&name));
    if may_meet_one && on.is_at_a_message() && !on.after_reply {
        return Ok(());
    }
    let methods = methods.join(" or ");
    Err(format!(
        "for lip it can only be part of the reply to {methods}"
    ))
}
