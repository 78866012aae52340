//! One launch: reading its input, and all that it can say.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::{fmt, io};

use rehearsal_support::journal::quote;
use rehearsal_support::lock;
use rehearsal_wire::framing::{Decoder, Piece};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::sync::{mpsc, oneshot, watch};

use super::dialect::{Asking, Dialect, Flaws, Inbound, Intent, Outcome};
use super::exchange::{Batch, Exchange};
use super::output::{self, Output};
use super::process::{Process, Reader, Writer};
use super::record::{Event, Record, Violation, ViolationKind};
use super::script::Script;
use super::wrap::Real;
use crate::catalogue::Moment;

/// The longest message that is read whole.
pub(super) const LONGEST_INPUT: usize = 64 << 20;

/// Why a request of ours has no response.
type Unanswered = String;

pub(super) struct Session {
    pub(super) script: Arc<Script>,
    pub(super) process: Process,
    pub(super) launch: usize,
    dialect: Mutex<Box<dyn Dialect>>,
    output: mpsc::UnboundedSender<Output>,
    pub(super) stderr: tokio::sync::Mutex<Writer>,
    pub(super) real: Option<Real>,
    calls_read: AtomicUsize,
    /// The host's calls that are not yet answered, by id.
    pub(super) open: Mutex<HashMap<String, Arc<Exchange>>>,
    /// Our requests that the host has yet to answer, by id. `None` once it cannot.
    asked: Mutex<Option<HashMap<String, Asked>>>,
    requests_made: AtomicUsize,
    /// Held while the faults that follow a reply are committed, so that no later call overtakes them.
    pub(super) after_reply: tokio::sync::Mutex<()>,
    /// Changes with each reply that is sent.
    pub(super) replied: watch::Sender<()>,
    /// Set when it begins to exit. Each call under way holds a receiver.
    pub(super) is_leaving: watch::Sender<bool>,
    pub(super) ignores_eof: AtomicBool,
    pub(super) ignores_shutdown: AtomicBool,
}

struct Asked {
    response: oneshot::Sender<Outcome>,
    /// The call that was answered with the request, and that the response makes again.
    resumes: Option<Arc<Exchange>>,
}

/// Is the plugin in `process`, until that ends.
pub(super) async fn run(script: Arc<Script>, process: Process) {
    let Some(dialect) = script.options.dialect(script.protocol) else {
        return;
    };
    // Dropping one of these closes it, so they are held until the process has ended.
    let (mut stdin, mut stdout, stderr) = process.take_stdio();
    let (output, queue) = mpsc::unbounded_channel();
    let session = Arc::new(Session {
        launch: script.launches.fetch_add(1, Ordering::SeqCst) + 1,
        real: script.wrapped.is_some().then(Real::new),
        script,
        process,
        dialect: Mutex::new(dialect),
        output,
        stderr: stderr.into(),
        calls_read: 0.into(),
        open: Mutex::default(),
        asked: Mutex::new(Some(HashMap::new())),
        requests_made: 0.into(),
        after_reply: ().into(),
        replied: watch::Sender::new(()),
        is_leaving: watch::Sender::new(false),
        ignores_eof: false.into(),
        ignores_shutdown: false.into(),
    });
    // Also when this future is dropped, so that no closure stays blocked.
    struct Farewell(Arc<Session>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.begin_leaving();
            lock(&self.0.open).clear();
        }
    }
    let _farewell = Farewell(session.clone());
    let live = async {
        session.reach(Moment::Launch).await;
        session.script.welcome(&session);
        tokio::join!(session.read(&mut stdin), session.front_real_plugin());
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = live => {}
        () = output::write(&session, &mut stdout, queue) => {}
        () = session.process.ended() => {}
    }
}

impl Session {
    pub(super) fn dialect(&self) -> MutexGuard<'_, Box<dyn Dialect>> {
        lock(&self.dialect)
    }

    pub(super) fn is_over(&self) -> bool {
        *self.is_leaving.borrow()
    }

    pub(super) fn note(&self, text: fmt::Arguments<'_>) {
        let text = format!("launch {} {text}", self.launch);
        self.script.record(Record::Note { text });
    }

    /// An order that a process did not live to obey is no failure.
    pub(super) fn excuse(&self, result: io::Result<()>) {
        if let Some(error) = result
            .err()
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            self.script
                .journal
                .fail(format!("a fault could not be committed: {error}"));
        }
    }

    pub(super) fn put(&self, output: Output) {
        let _ = self.output.send(output);
    }

    /// Ends when all that is queued has been written.
    pub(super) async fn flushed(&self) {
        let (mark, reached) = oneshot::channel();
        self.put(Output::Mark(mark));
        let _ = reached.await;
    }

    /// Records a message that is about to go out, and gives its text.
    pub(super) fn record_sent(&self, message: &Value) -> String {
        let (launch, text) = (self.launch, message.to_string());
        self.script.record(Event::Sent {
            launch,
            text: text.as_str().into(),
        });
        text
    }

    pub(super) fn send(&self, message: &Value) {
        let framing = self.dialect().framing();
        self.put(Output::Bytes(
            framing.frame(self.record_sent(message).as_bytes()),
        ));
    }

    pub(super) fn notify(&self, about: Option<&Exchange>, method: &str, params: Value) {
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
    pub(super) fn request(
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
    pub(super) fn begin_leaving(&self) {
        self.is_leaving.send_replace(true);
        lock(&self.asked).take();
    }

    /// Exits with 0 once the calls under way are answered.
    pub(super) async fn leave(&self) {
        self.begin_leaving();
        self.is_leaving.closed().await;
        self.flushed().await;
        self.process.exit(0);
    }

    async fn read(self: &Arc<Self>, stdin: &mut Reader) {
        let mut decoder = Decoder::new(self.dialect().framing(), LONGEST_INPUT);
        let mut buffer = Vec::with_capacity(64 * 1024);
        loop {
            buffer.clear();
            match stdin.read_buf(&mut buffer).await {
                Ok(1..) => decoder.feed(&buffer),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return,
                Ok(0) | Err(_) => break,
            }
            while let Some(piece) = decoder.next_piece() {
                self.take(piece).await;
            }
            if self.script.is_full() {
                return self.leave().await;
            }
        }
        if let Some(piece) = decoder.finish() {
            self.take(piece).await;
        }
        self.note(format_args!("reached the end of its input"));
        self.reach(Moment::Eof).await;
        match &self.real {
            _ if self.ignores_eof.load(Ordering::SeqCst) => {}
            Some(real) => real.end_input(),
            None => self.leave().await,
        }
    }

    async fn take(self: &Arc<Self>, piece: Piece) {
        drop(self.after_reply.lock().await);
        let mut flaws = Flaws::from_iter(
            piece
                .flaw
                .clone()
                .map(|flaw| (ViolationKind::Framing, flaw)),
        );
        let is_blank_line = matches!(&piece.raw[..], b"\n" | b"\r\n");
        let body = piece.body().filter(|_| !is_blank_line);
        let parsed = body.map(|body| {
            let text = str::from_utf8(body).map_err(|_| "it is not UTF-8".to_owned())?;
            let value =
                serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            Ok::<(&str, Value), String>((text, value))
        });
        let takes_batches = self.dialect().takes_batches();
        match parsed {
            Some(Ok((_, Value::Array(messages))))
                if takes_batches && !messages.is_empty() && self.real.is_none() =>
            {
                let batch = Batch::new(self.clone());
                for message in messages {
                    self.take_message(
                        &message.to_string(),
                        message,
                        &piece,
                        Flaws::new(),
                        Some(&batch),
                    )
                    .await;
                }
            }
            Some(Ok((text, value))) => self.take_message(text, value, &piece, flaws, None).await,
            unreadable => {
                flaws.extend(
                    unreadable
                        .and_then(Result::err)
                        .map(|why| (ViolationKind::Malformed, why)),
                );
                self.take_junk(&piece, flaws).await;
            }
        }
    }

    async fn take_junk(&self, piece: &Piece, flaws: Flaws) {
        // A blank line breaks no rule.
        if !flaws.is_empty() {
            self.record_flaws(flaws, Some(&piece.raw));
            self.reach(Moment::BadInput).await;
        }
        self.real.as_ref().inspect(|real| real.forward(&piece.raw));
    }

    async fn take_message(
        self: &Arc<Self>,
        text: &str,
        value: Value,
        piece: &Piece,
        mut flaws: Flaws,
        batch: Option<&Arc<Batch>>,
    ) {
        let mut inbound = self.dialect().read(value, text.len(), &mut flaws);
        let mut call = None;
        if let Some(Inbound::Call(message, _)) = &mut inbound {
            message.launch = self.launch;
            message.number = self.calls_read.fetch_add(1, Ordering::SeqCst) + 1;
            if message.is_too_early {
                flaws.push((
                    ViolationKind::TooEarly,
                    format!("`{}` came before the handshake was over", message.method),
                ));
            }
            let is_open = |id: &&Value| lock(&self.open).contains_key(&id.to_string());
            let is_flagged = flaws.iter().any(|flaw| flaw.0 == ViolationKind::ReusedId);
            if let Some(id) = message.id.as_ref().filter(is_open).filter(|_| !is_flagged) {
                flaws.push((
                    ViolationKind::ReusedId,
                    format!("the id {id} belongs to a call that is still open"),
                ));
            }
            call = Some(&*message);
        }
        // Violations first, so that a wait for the call also finds them.
        let received = Event::received(self.launch, text, call);
        if inbound.is_some() {
            self.record_flaws(std::mem::take(&mut flaws), None);
        }
        self.script.record(received);

        match inbound {
            None => self.take_junk(piece, flaws).await,
            Some(Inbound::Response(id, outcome)) => match (self.take_asked(&id), &self.real) {
                (Some(asked), _) => drop(asked.response.send(outcome)),
                (None, Some(real)) => real.forward(&piece.raw),
                (None, None) => self.record_flaws(
                    vec![(
                        ViolationKind::UnknownId,
                        format!("no request has the id {id}"),
                    )],
                    None,
                ),
            },
            Some(Inbound::Call(message, intent)) => {
                let message = Arc::new(message);
                if let Intent::Resume(id, outcome) = &intent
                    && let Some(Asked {
                        response,
                        resumes: Some(exchange),
                    }) = self.take_asked(id)
                {
                    exchange.resume(self, message);
                    return drop(response.send(outcome.clone()));
                }
                self.take_call(message, intent, &piece.raw, batch.cloned())
                    .await;
            }
        }
    }

    fn take_asked(&self, id: &Value) -> Option<Asked> {
        lock(&self.asked).as_mut()?.remove(&id.to_string())
    }

    fn record_flaws(&self, flaws: Flaws, input: Option<&[u8]>) {
        for (kind, mut detail) in flaws {
            if let Some(input) = input {
                detail += &format!(", in {}", quote(&input[..input.len().min(1000)]));
            }
            let launch = self.launch;
            self.script.record(Record::Violation(Violation {
                launch,
                kind,
                detail,
            }));
        }
    }
}

/// Runs `work` up to its first wait, and the rest as a task. What needs no wait so keeps its order.
pub(super) fn start(work: impl Future<Output = ()> + Send + 'static) {
    let mut work = Box::pin(work);
    let first = std::pin::pin!(tokio::task::coop::unconstrained(work.as_mut()));
    if first
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_pending()
    {
        tokio::spawn(work);
    }
}
