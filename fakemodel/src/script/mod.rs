//! The replies that are still to be given, and which of them a request gets.

pub(crate) mod action;
pub(crate) mod file;
pub(crate) mod hold;
pub(crate) mod reply;
pub(crate) mod when;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_support::journal::{Expectation, count};
use rehearsal_support::workers::Workers;

use self::hold::HoldPoint;
use self::reply::{Content, Repeat};
use crate::journal::Journal;
use crate::record::Turn;
use crate::{Reply, Side, When};

/// Which matchers a request meets, by their places in the script's list.
pub(crate) type Verdicts = BTreeMap<usize, bool>;

/// One addition to a script.
#[derive(Clone, Debug)]
pub(crate) enum Item {
    /// For the requests that match, or else for all.
    Replies(Option<When>, Vec<Reply>),
    /// The requests that match are side requests of this kind.
    Side(When, Side),
}

#[derive(Debug, Default)]
pub(crate) struct Script {
    /// What marks a request as a side request. These outlast the replies.
    sides: Vec<(When, Side)>,
    matchers: Vec<When>,
    /// The replies for requests that have no script of their own.
    common: Lane,
    /// The scripts of their own, each with its matcher.
    own: Vec<(usize, Lane)>,
    holds: Vec<(usize, Arc<HoldPoint>)>,
    /// Replies that stay until their turn is over.
    lasting: Vec<(Turn, Arc<Reply>)>,
    added: usize,
    /// Started with the first matcher or closure, on the test's thread.
    workers: Option<Workers>,
}

#[derive(Debug, Default)]
struct Lane {
    matched: Vec<(usize, Step)>,
    in_order: VecDeque<Step>,
}

#[derive(Debug)]
struct Step {
    number: usize,
    reply: Arc<Reply>,
    given: usize,
    expectation: Expectation,
}

impl Script {
    pub(crate) fn add_item(&mut self, journal: &Journal, item: Item) -> Result<(), Error> {
        match item {
            Item::Replies(own, replies) => self.add(journal, own, replies),
            Item::Side(when, side) => {
                when.check_as_mark()
                    .map_err(|why| setup(format!("model: {why}")))?;
                self.start_workers()?;
                self.sides.push((when, side));
                Ok(())
            }
        }
    }

    pub(crate) fn sides(&self) -> Vec<(When, Side)> {
        self.sides.clone()
    }

    /// Adds all of the replies or none.
    pub(crate) fn add(
        &mut self,
        journal: &Journal,
        own: Option<When>,
        replies: Vec<Reply>,
    ) -> Result<(), Error> {
        let last = self.common.in_order.back().filter(|_| own.is_none());
        let follows_endless = last.is_some_and(|step| step.reply.is_endless());
        let refuse =
            |(index, why)| setup(format!("model: reply {}: {why}", self.added + index + 1));
        Reply::check_all(&replies, follows_endless).map_err(refuse)?;
        let runs_code = |reply: &Reply| {
            reply.when.is_some()
                || !reply.errands.is_empty()
                || matches!(reply.content, Content::Closure(_))
        };
        if own.is_some() || replies.iter().any(runs_code) {
            self.start_workers()?;
        }
        let audience = own
            .as_ref()
            .map(|when| format!(" in the script for {when:?}"));
        let mut lane = Lane::default();
        for reply in replies {
            self.added += 1;
            let shortfall = match reply.repeat {
                Repeat::Times(n) if n > 1 => format!("was given fewer than {n} times"),
                _ => "was never given".into(),
            };
            let (number, what) = (self.added, reply.describe());
            let audience = audience.as_deref().unwrap_or_default();
            let expectation =
                journal.expect(format!("reply {number} ({what}){audience} {shortfall}"));
            if reply.is_optional {
                expectation.reach();
            }
            let matcher = reply.when.clone().map(|when| self.register(when));
            let step = Step {
                number,
                reply: Arc::new(reply),
                given: 0,
                expectation,
            };
            match matcher {
                Some(matcher) => lane.matched.push((matcher, step)),
                None => lane.in_order.push_back(step),
            }
        }
        if let Some(when) = own {
            let matcher = self.register(when);
            self.own.push((matcher, lane));
        } else {
            self.common.matched.extend(lane.matched);
            self.common.in_order.extend(lane.in_order);
        }
        Ok(())
    }

    /// Gives the subagent that has this task its replies, before any script that would pick it too.
    pub(crate) fn add_errand(
        &mut self,
        journal: &Journal,
        task: &str,
        replies: &[Reply],
    ) -> Result<(), Error> {
        self.add(journal, Some(When::errand(task)), replies.into())?;
        self.own.rotate_right(1);
        Ok(())
    }

    /// Drops the replies that are left.
    pub(crate) fn clear(&mut self) {
        (self.common, self.own, self.lasting, self.added) = Default::default();
    }

    pub(crate) fn add_hold(&mut self, when: When, point: Arc<HoldPoint>) -> Result<(), Error> {
        self.start_workers()?;
        let matcher = self.register(when);
        self.holds.push((matcher, point));
        Ok(())
    }

    fn register(&mut self, when: When) -> usize {
        self.matchers.push(when);
        self.matchers.len() - 1
    }

    fn start_workers(&mut self) -> Result<(), Error> {
        if self.workers.is_none() {
            self.workers = Some(Workers::start()?);
        }
        Ok(())
    }

    pub(crate) fn workers(&self) -> Option<Workers> {
        self.workers.clone()
    }

    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        let own = self.own.iter().map(|(_, lane)| lane);
        std::iter::once(&self.common).chain(own)
    }

    /// Fills in the verdicts that need no more than the kind of request, and gives the matchers
    /// that are still to be asked.
    pub(crate) fn unjudged(
        &mut self,
        side: Option<Side>,
        verdicts: &mut Verdicts,
    ) -> Vec<(usize, When)> {
        self.holds.retain(|(_, point)| !point.is_open());
        let of_steps = (self.lanes()).flat_map(|lane| lane.matched.iter().map(|(id, _)| *id));
        let of_lanes = self.own.iter().map(|(id, _)| *id);
        let of_holds = self.holds.iter().map(|(id, _)| *id);
        let mut unjudged = Vec::new();
        for id in of_steps.chain(of_lanes).chain(of_holds) {
            match self.matchers[id].by_kind(side) {
                Some(verdict) => drop(verdicts.insert(id, verdict)),
                None if verdicts.contains_key(&id) => {}
                None => unjudged.push((id, self.matchers[id].clone())),
            }
        }
        unjudged
    }

    pub(crate) fn hold_points(&self, verdicts: &Verdicts) -> Vec<Arc<HoldPoint>> {
        let met = self.holds.iter().filter(|(id, _)| verdicts[id]);
        met.map(|(_, point)| point.clone()).collect()
    }

    /// Takes the request's reply. A side request gets only one that names its kind.
    pub(crate) fn take(
        &mut self,
        verdicts: &Verdicts,
        turn: Turn,
        is_side: bool,
    ) -> Option<Arc<Reply>> {
        if let Some((_, reply)) = self.lasting.iter().find(|(own, _)| *own == turn) {
            return Some(reply.clone());
        }
        let mut own = self
            .own
            .iter_mut()
            .filter(|(id, _)| verdicts[id])
            .peekable();
        let reply = match own.peek() {
            Some(_) => own.find_map(|(_, lane)| lane.take(verdicts, true))?,
            None => self.common.take(verdicts, !is_side)?,
        };
        if reply.repeat == Repeat::Turn {
            self.keep_for(turn, reply.clone());
        }
        Some(reply)
    }

    pub(crate) fn keep_for(&mut self, turn: Turn, reply: Arc<Reply>) {
        self.lasting.insert(0, (turn, reply));
    }

    pub(crate) fn end_turn(&mut self) {
        self.lasting.clear();
    }

    /// The steps that still have to be given.
    fn owed(&self) -> Vec<&Step> {
        let steps = self.lanes().flat_map(|lane| {
            let matched = lane.matched.iter().map(|(_, step)| step);
            matched.chain(&lane.in_order)
        });
        steps.filter(|step| step.owed() > 0).collect()
    }

    pub(crate) fn remaining(&self) -> usize {
        let owed = self.owed().into_iter().map(Step::owed);
        owed.fold(0, usize::saturating_add)
    }

    /// Why [`take`](Self::take) had nothing.
    pub(crate) fn why_none(&self, verdicts: &Verdicts) -> String {
        const SHOWN: usize = 3;
        if let Some((id, _)) = self.own.iter().find(|(id, _)| verdicts[id]) {
            return format!("the script for {:?} has none left", self.matchers[*id]);
        }
        let owed = self.owed();
        let left = owed.iter().take(SHOWN);
        let left = left.map(|step| format!("reply {} ({})", step.number, step.reply.describe()));
        match (self.added, owed.len()) {
            (0, _) => "the script is empty".into(),
            (_, 0) => format!("the script is used up after {}", count(self.added, "step")),
            (_, n) => format!(
                "what is left is for other requests: {}{}",
                Vec::from_iter(left).join(", "),
                if n > SHOWN { ", …" } else { "" }
            ),
        }
    }
}

impl Lane {
    fn take(&mut self, verdicts: &Verdicts, or_in_order: bool) -> Option<Arc<Reply>> {
        if let Some(place) = self.matched.iter().position(|(id, _)| verdicts[id]) {
            let (reply, is_spent) = self.matched[place].1.give();
            if is_spent {
                self.matched.remove(place);
            }
            return Some(reply);
        }
        let (reply, is_spent) = self.in_order.front_mut().filter(|_| or_in_order)?.give();
        if is_spent {
            self.in_order.pop_front();
        }
        Some(reply)
    }
}

impl Step {
    fn owed(&self) -> usize {
        match self.reply.repeat {
            Repeat::Times(n) => n - self.given,
            Repeat::Turn | Repeat::Always => usize::from(self.given == 0),
        }
    }

    /// The reply, and whether that used it up.
    fn give(&mut self) -> (Arc<Reply>, bool) {
        self.given += 1;
        if self.owed() == 0 {
            self.expectation.reach();
        }
        let is_spent = self.owed() == 0 && self.reply.repeat != Repeat::Always;
        (self.reply.clone(), is_spent)
    }
}
