//! One launch: its state, and all that it can say.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io};

use rehearsal_support::lock;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use super::dialect::{Asking, Dialect, Outcome};
use super::exchange::Exchange;
use super::output::{self, Output};
use super::provoked::Provoked;
use super::record::{Event, Record};
use super::script::Script;
use super::wrap::Real;
use crate::catalogue::Moment;
use crate::process::{Process, Reader, Writer};

/// Why a request of ours has no response.
type Unanswered = String;

pub(crate) struct Session {
    pub(crate) script: Arc<Script>,
    pub(crate) process: Process,
    pub(crate) launch: usize,
    dialect: Mutex<Box<dyn Dialect>>,
    output: mpsc::UnboundedSender<Output>,
    pub(crate) stderr: tokio::sync::Mutex<Writer>,
    pub(crate) real: Option<Real>,
    pub(crate) calls_read: AtomicUsize,
    /// The host's calls that are not yet answered, by id.
    pub(crate) open: Mutex<HashMap<String, Arc<Exchange>>>,
    /// Our requests that the host has yet to answer, by id. `None` once it cannot.
    asked: Mutex<Option<HashMap<String, Asked>>>,
    requests_made: AtomicUsize,
    /// Held while the faults that follow a reply are committed, so that no later call overtakes them.
    pub(crate) after_reply: tokio::sync::Mutex<()>,
    /// Changes with each reply that is sent.
    pub(crate) replied: watch::Sender<()>,
    /// Set when it begins to exit. Each call under way holds a receiver.
    pub(crate) is_leaving: watch::Sender<bool>,
    pub(crate) ignores_eof: AtomicBool,
    pub(crate) ignores_shutdown: AtomicBool,
    pub(crate) provoked: Mutex<Provoked>,
    pub(crate) has_input_ended: AtomicBool,
}

pub(crate) struct Asked {
    pub(crate) response: oneshot::Sender<Outcome>,
    /// The call that was answered with the request, and that the response makes again.
    pub(crate) resumes: Option<Arc<Exchange>>,
}

/// What carries one launch's messages. Dropping a stream closes it, so they are held until the
/// process has ended.
pub(crate) struct Transport {
    input: Reader,
    output: Writer,
    log: Writer,
}

impl Transport {
    pub(crate) fn stdio(process: &Process) -> Self {
        let (input, output) = process.take_stdin_and_stdout();
        let log = process.take_stderr();
        Self { input, output, log }
    }
}

/// Is the plugin in `process`, until that ends.
pub(crate) async fn run(script: Arc<Script>, mut transport: Transport, process: Process) {
    let (output, queue) = mpsc::unbounded_channel();
    let (to_real, for_real) = mpsc::unbounded_channel();
    let session = Arc::new(Session {
        launch: script.launches.fetch_add(1, Ordering::SeqCst) + 1,
        real: script.wrapped.is_some().then(|| Real::new(to_real)),
        dialect: Mutex::new((script.dialect)()),
        script,
        process,
        output,
        stderr: transport.log.into(),
        calls_read: 0.into(),
        open: Mutex::default(),
        asked: Mutex::new(Some(HashMap::new())),
        requests_made: 0.into(),
        after_reply: ().into(),
        replied: watch::Sender::new(()),
        is_leaving: watch::Sender::new(false),
        ignores_eof: false.into(),
        ignores_shutdown: false.into(),
        provoked: Mutex::default(),
        has_input_ended: false.into(),
    });
    // Also when this future is dropped, so that no closure stays blocked.
    struct LeavesOnDrop(Arc<Session>);
    impl Drop for LeavesOnDrop {
        fn drop(&mut self) {
            self.0.begin_leaving();
            lock(&self.0.open).clear();
            self.0.real.iter().for_each(Real::forget_calls);
        }
    }
    let _leaves = LeavesOnDrop(session.clone());
    let live = async {
        session.reach(Moment::Launch).await;
        session.script.welcome(&session);
        tokio::join!(
            session.read(&mut transport.input),
            session.front_real_plugin(for_real)
        );
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = live => {}
        () = output::write(&session, &mut transport.output, queue) => {}
        () = session.process.ended() => {}
    }
}

impl Session {
    pub(crate) fn dialect(&self) -> MutexGuard<'_, Box<dyn Dialect>> {
        lock(&self.dialect)
    }

    pub(crate) fn is_over(&self) -> bool {
        // A test can hear that the process is gone before this session's task does.
        *self.is_leaving.borrow() || self.process.has_ended()
    }

    pub(crate) fn note(&self, text: fmt::Arguments<'_>) {
        let text = format!("launch {} {text}", self.launch);
        self.script.record(Record::Note { text });
    }

    pub(crate) fn excuse(&self, result: io::Result<()>) {
        crate::process::excuse(&self.script.journal, result);
    }

    pub(crate) fn put(&self, output: Output) {
        let _ = self.output.send(output);
    }

    /// Ends when all that is queued has been written.
    pub(crate) async fn flushed(&self) {
        let (mark, reached) = oneshot::channel();
        self.put(Output::Mark(mark));
        let _ = reached.await;
    }

    /// Records a message that is about to go out, and gives its text.
    pub(crate) fn record_sent(&self, message: &Value) -> String {
        let (launch, text) = (self.launch, message.to_string());
        self.script.record(Event::Sent {
            launch,
            text: text.as_str().into(),
        });
        text
    }

    pub(crate) fn send(&self, message: &Value) {
        let framing = self.dialect().framing();
        self.put(Output::Bytes(
            framing.frame(self.record_sent(message).as_bytes()),
        ));
    }

    pub(crate) fn notify(&self, about: Option<&Exchange>, method: &str, params: Value) {
        let about = about.map(Exchange::latest);
        let messages = self
            .dialect()
            .notification(about.as_deref(), method, params);
        if messages.is_empty() {
            self.note(format_args!(
                "drops `{method}`, which the host has not asked for"
            ));
        }
        messages.iter().for_each(|message| self.send(message));
    }

    /// Sends a request at once. The future gives the response.
    pub(crate) fn request(
        &self,
        about: Option<&Arc<Exchange>>,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Outcome, Unanswered>> + Send + use<> {
        let number = self.requests_made.fetch_add(1, Ordering::SeqCst) + 1;
        // A real plugin behind us numbers requests of its own.
        let id = if self.real.is_some() {
            format!("wrap-{number}").into()
        } else {
            Value::from(number)
        };
        let (response, answered) = oneshot::channel();
        let message = about.map(|exchange| exchange.latest());
        let asking = self
            .dialect()
            .request(message.as_deref(), id.clone(), method, params);
        let sent = asking.map(|asking| {
            let resumes = about.filter(|_| matches!(asking, Asking::InReply(_)));
            let asked = Asked {
                response,
                resumes: resumes.cloned(),
            };
            let is_heard = lock(&self.asked)
                .as_mut()
                .map(|open| open.insert(id.to_string(), asked))
                .is_some();
            match (asking, resumes) {
                (Asking::Send(request), _) if is_heard => self.send(&request),
                (Asking::InReply(result), Some(exchange)) if is_heard => {
                    exchange.reply_for_now(self, result)
                }
                _ => {}
            }
        });
        async move {
            sent?;
            answered
                .await
                .map_err(|_| "the launch has ended".to_owned())
        }
    }

    /// Gives up on all that waits for the host or the test.
    pub(crate) fn begin_leaving(&self) {
        self.is_leaving.send_replace(true);
        lock(&self.asked).take();
    }

    /// Exits with 0 once the calls under way are answered.
    pub(crate) async fn leave(&self) {
        self.begin_leaving();
        self.is_leaving.closed().await;
        self.flushed().await;
        self.process.exit(0);
    }

    pub(crate) fn take_asked(&self, id: &Value) -> Option<Asked> {
        lock(&self.asked).as_mut()?.remove(&id.to_string())
    }
}
