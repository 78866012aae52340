//! Limits on concurrency that hold across test processes.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::error::{Context, or_panic, setup};
use crate::journal::count;
use crate::wait::{self, Reply};
use crate::{Error, Wait, lock, scratch};

/// Lets only so many tests do something at once, across all of this user's processes.
///
/// Under nextest each test is a process, so a semaphore limits nothing. A gate is a set of file
/// locks, and a holder that is killed frees its slot.
#[derive(Clone, Debug)]
pub struct Gate {
    name: String,
    slots: usize,
}

/// A place inside a [`Gate`], held until it is dropped.
#[derive(Debug)]
#[must_use = "the slot is free again as soon as this is dropped"]
pub struct Slot {
    file: File,
    path: PathBuf,
}

/// One wait's reply, offered to the thread of every slot. The first to get a lock takes it.
type Ticket = Arc<Mutex<Option<Reply<Slot>>>>;

/// Who waits for each slot. A slot is listed while a thread is blocked on its lock.
static QUEUES: Mutex<BTreeMap<String, VecDeque<Ticket>>> = Mutex::new(BTreeMap::new());

impl Gate {
    /// The gate of this name, which is letters, digits, `.`, `_` and `-`. All its users should
    /// agree on `slots`.
    #[track_caller]
    pub fn new(name: &str, slots: usize) -> Self {
        or_panic(Self::try_new(name, slots))
    }

    /// The fallible form of [`new`](Self::new).
    pub fn try_new(name: &str, slots: usize) -> Result<Self, Error> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=200).contains(&name.len()) || !name.chars().all(plain) {
            let rule = "1 to 200 letters, digits, `.`, `_` and `-`";
            return Err(setup(format!("gate {name:?}: a name is {rule}")));
        }
        if slots == 0 {
            return Err(setup(format!(
                "gate {name:?}: with no slot, nobody could pass"
            )));
        }
        let name = name.to_owned();
        Ok(Self { name, slots })
    }

    /// Waits for a free slot. If holders take long, say so with [`Wait::within`].
    #[doc(alias = "AcquireSlot")]
    pub fn acquire(&self) -> Wait<Slot> {
        self.try_acquire()
            .unwrap_or_else(|error| wait::finished(Err(error)))
    }

    fn try_acquire(&self) -> Result<Wait<Slot>, Error> {
        let names = || (0..self.slots).map(|slot| format!("gate-{}.{slot}", self.name));
        for name in names() {
            if let Some(slot) = Slot::take(&name, false)? {
                return Ok(wait::finished(Ok(slot)));
            }
        }
        let (name, slots) = (self.name.clone(), count(self.slots, "slot"));
        let (reply, wait) = wait::pending(move |limit| {
            format!("gate {name:?}: wanted a slot within {limit:?}, but others held its {slots}")
        });
        let ticket = Arc::new(Mutex::new(Some(reply)));
        let mut queues = lock(&QUEUES);
        for name in names() {
            if !queues.contains_key(&name) {
                let name = name.clone();
                let spawned = thread::Builder::new().spawn(move || hand_out(&name));
                spawned.context(|| "cannot start a thread for a gate")?;
            }
            queues.entry(name).or_default().push_back(ticket.clone());
        }
        Ok(wait)
    }
}

/// Gives the slot, each time it is free, to this process's longest waiter, until none is left.
fn hand_out(name: &str) {
    loop {
        let mut unclaimed = Slot::take(name, true).transpose();
        let mut queues = lock(&QUEUES);
        let queue = queues.entry(name.to_owned()).or_default();
        while let Some(slot) = unclaimed.take_if(|_| !queue.is_empty()) {
            let reply = queue.pop_front().and_then(|ticket| lock(&ticket).take());
            unclaimed = match reply {
                Some(reply) => reply.send(slot),
                None => Some(slot),
            };
        }
        queue.retain(|ticket| {
            lock(ticket)
                .as_ref()
                .is_some_and(|reply| !reply.is_abandoned())
        });
        if queue.is_empty() {
            queues.remove(name);
            return;
        }
    }
}

impl Slot {
    fn take(name: &str, block: bool) -> Result<Option<Self>, Error> {
        loop {
            let path = scratch::user_dir()?.join(name);
            match lock_file(&path, block) {
                Ok(file) => return Ok(file.map(|file| Self { file, path })),
                // The last holder removed the file, or the directory, meanwhile.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(error).context(|| format!("cannot lock {}", path.display()));
                }
            }
        }
    }
}

fn lock_file(path: &Path, block: bool) -> io::Result<Option<File>> {
    let file = File::options().append(true).create(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) if block => file.lock()?,
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    match fs::metadata(path)?.ino() == file.metadata()?.ino() {
        true => Ok(Some(file)),
        false => Err(io::ErrorKind::NotFound.into()),
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
        // Closing is not enough while a child that another thread just forked shares the fd.
        let _ = self.file.unlock();
    }
}
