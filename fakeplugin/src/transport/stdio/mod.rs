//! A launch as a process, on its stdin and stdout.

mod output;
mod wrap;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_wire::framing::{Decoder, Piece};
use tokio::io::AsyncReadExt;
use tokio::sync::{Mutex, mpsc};

use crate::catalogue::Moment;
use crate::engine::dialect::{Dialect, Flaws};
use crate::engine::intake::{Arrival, LONGEST_INPUT, parse};
use crate::engine::real::Real;
use crate::engine::script::Script;
use crate::engine::session::Session;
use crate::engine::transport::{Committing, Outlet, Transport};
use crate::process::{Process, Reader, Writer};
use crate::{Fault, ViolationKind};

struct Stdio {
    process: Process,
    stderr: Mutex<Writer>,
}

impl Transport for Stdio {
    fn commit<'a>(&'a self, fault: &'a Fault, record: &'a (dyn Fn() + Sync)) -> Committing<'a> {
        Box::pin(self.process.commit(fault, &self.stderr, record))
    }

    fn announce_fault(&self) {
        self.process.announce_fault();
    }

    fn is_in_a_check(&self) -> bool {
        self.process.is_in_a_check()
    }

    fn is_stateless(&self) -> bool {
        false
    }

    fn exit(&self, code: i32) {
        self.process.exit(code);
    }

    fn has_ended(&self) -> bool {
        self.process.has_ended()
    }
}

/// Is the plugin in `process`, until that ends.
pub(crate) async fn run(script: Arc<Script>, dialect: Box<dyn Dialect>, process: Process) {
    // Dropping a stream closes it, so they are held until the process has ended.
    let (mut stdin, mut stdout) = process.take_stdin_and_stdout();
    let stderr = process.take_stderr().into();
    let stdio = Arc::new(Stdio { process, stderr });
    let (outlet, queue) = Outlet::new();
    let (to_real, for_real) = mpsc::unbounded_channel();
    let real = script.wrapped.is_some().then(|| Real::new(to_real));
    let session = Session::new(script, dialect, stdio.clone(), outlet, real);
    // Also when this future is dropped.
    struct EndsOnDrop(Arc<Session>);
    impl Drop for EndsOnDrop {
        fn drop(&mut self) {
            self.0.end();
        }
    }
    let _ends = EndsOnDrop(session.clone());
    let live = async {
        session.reach(Moment::Launch, &session.outlet).await;
        session.script.welcome(&session);
        tokio::join!(
            read(&session, &mut stdin),
            session.front_real_plugin(&stdio, for_real)
        );
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = live => {}
        () = output::write(&session, &stdio.process, &mut stdout, queue) => {}
        () = stdio.process.ended() => {}
    }
}

async fn read(session: &Arc<Session>, stdin: &mut Reader) {
    let mut decoder = Decoder::new(session.dialect().framing(), LONGEST_INPUT);
    let mut buffer = Vec::with_capacity(64 * 1024);
    loop {
        buffer.clear();
        match stdin.read_buf(&mut buffer).await {
            Ok(1..) => decoder.feed(&buffer),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return,
            Ok(0) | Err(_) => break,
        }
        while let Some(piece) = decoder.next_piece() {
            take(session, piece).await;
        }
        if session.script.is_full() {
            return session.leave().await;
        }
    }
    session.has_input_ended.store(true, Ordering::SeqCst);
    if let Some(piece) = decoder.finish() {
        take(session, piece).await;
    }
    session.note(format_args!("reached the end of its input"));
    session.reach(Moment::Eof, &session.outlet).await;
    match &session.real {
        _ if session.ignores_eof.load(Ordering::SeqCst) => {}
        Some(real) => real.end_input(),
        None => session.leave().await,
    }
}

async fn take(session: &Arc<Session>, piece: Piece) {
    let flaw = piece.flaw.clone();
    let mut flaws = Flaws::from_iter(flaw.map(|flaw| (ViolationKind::Framing, flaw)));
    let is_blank_line = matches!(&piece.raw[..], b"\n" | b"\r\n");
    match piece.body().filter(|_| !is_blank_line).map(parse) {
        Some(Ok((text, value))) => {
            let arrival = Arrival {
                raw: &piece.raw,
                outlet: &session.outlet,
                headers: Default::default(),
                refusal: None,
            };
            session.take(text, value, flaws, &arrival).await;
        }
        unreadable => {
            let why = unreadable.and_then(Result::err);
            flaws.extend(why.map(|why| (ViolationKind::Malformed, why)));
            session.take_junk(&piece.raw, flaws).await;
        }
    }
}
