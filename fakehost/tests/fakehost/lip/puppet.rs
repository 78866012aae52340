//! A plugin that sends any bytes. Unless told otherwise, they are those of the real localstub.

use std::collections::HashMap;
use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use rehearsal_fakehost::lip::Host;
use rehearsal_support::{Process, StandIn};
use rehearsal_wire::grpc::{Code, Exchange, Status, serve};
use rehearsal_wire::lip::proto::{self, ExecuteServerFrame, Protobuf};
use rehearsal_wire::lip::{
    Event, Frame, MAX_MESSAGE_BYTES, Method, TerminalStatus, encode_frame, host_offer, method_at,
};

/// The captured messages of this type, in order.
pub(super) fn captured(scenario: &str, message: &str) -> Vec<Vec<u8>> {
    let table = std::fs::read_to_string(crate::fixture("lip/wire.tsv")).unwrap();
    let rows = table.lines().map(|row| Vec::from_iter(row.split('\t')));
    let rows = rows.filter(|row| row[0] == scenario && row[2] == message);
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap();
    rows.map(|row| row[3].as_bytes().chunks_exact(2).map(byte).collect())
        .collect()
}

pub(super) fn frame(frame: Frame) -> ExecuteServerFrame {
    encode_frame(0, frame)
}

pub(super) fn event(event: Event) -> ExecuteServerFrame {
    frame(Frame::Event(event))
}

pub(super) fn terminal(status: TerminalStatus) -> ExecuteServerFrame {
    frame(Frame::Terminal {
        status,
        error: None,
    })
}

/// The answer to one call.
#[derive(Clone)]
pub(super) struct Act {
    messages: Vec<Vec<u8>>,
    /// `None` leaves the call open.
    end: Option<Result<(), Status>>,
}

impl Act {
    pub(super) fn bytes(messages: Vec<Vec<u8>>) -> Self {
        let end = Some(Ok(()));
        Self { messages, end }
    }

    pub(super) fn reply(message: impl Protobuf) -> Self {
        Self::bytes(vec![message.encode_to_vec()])
    }

    pub(super) fn refusal(code: Code) -> Self {
        Self::bytes(Vec::new()).then(code)
    }

    /// These frames, numbered from 0.
    pub(super) fn frames(frames: impl IntoIterator<Item = ExecuteServerFrame>) -> Self {
        let number = |(sequence, frame)| ExecuteServerFrame { sequence, ..frame }.encode_to_vec();
        Self::bytes((0..).zip(frames).map(number).collect())
    }

    /// A whole reply with these frames in its middle.
    pub(super) fn around(middle: impl IntoIterator<Item = ExecuteServerFrame>) -> Self {
        let start = [
            frame(Frame::Accepted),
            event(Event::ResponseStarted),
            event(Event::MessageStarted),
        ];
        let end = [
            event(Event::ResponseFinished),
            terminal(TerminalStatus::Success),
        ];
        Self::frames(start.into_iter().chain(middle).chain(end))
    }

    pub(super) fn then(self, code: Code) -> Self {
        let end = Some(Err(Status::new(code, "as scripted")));
        Self { end, ..self }
    }

    pub(super) fn left_open(self) -> Self {
        Self { end: None, ..self }
    }
}

/// An answer to Negotiate that enables every feature.
pub(super) fn every_feature() -> proto::NegotiateResponse {
    let offer = host_offer();
    proto::NegotiateResponse {
        plugin_major: 1,
        plugin_minor: offer.host_minor,
        negotiated_minor: offer.host_minor,
        enabled_features: offer
            .host_features
            .iter()
            .map(|it| it.name.clone())
            .collect(),
        plugin_features: offer.host_features,
        compatible: true,
        disable_transport_retries: true,
        ..Default::default()
    }
}

#[derive(Default)]
struct State {
    /// They are used in order, and the last one stays.
    acts: HashMap<Method, Vec<Act>>,
    requests: Vec<(Method, Vec<u8>)>,
}

pub(super) struct Puppet {
    stand_in: StandIn,
    state: Arc<Mutex<State>>,
}

impl Puppet {
    pub(super) fn start() -> Self {
        Self::after(|_| Ok(()))
    }

    /// `prelude` runs at each launch.
    pub(super) fn after(prelude: fn(&Process) -> io::Result<()>) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let stand_in = StandIn::start("puppet", move |process: &Process| {
            prelude(process)?;
            relay(process, &shared)?;
            process.hang();
            Ok(0)
        });
        Self { stand_in, state }
    }

    pub(super) fn on(self, method: Method, act: Act) -> Self {
        self.state
            .lock()
            .unwrap()
            .acts
            .entry(method)
            .or_default()
            .push(act);
        self
    }

    pub(super) fn command(&self) -> Command {
        Command::new(self.stand_in.path())
    }

    #[track_caller]
    pub(super) fn host(&self) -> Host {
        let host = Host::builder().kind("local-stub").allow_violations();
        host.spawn(self.command()).block().unwrap()
    }

    /// Every message from the host so far.
    pub(super) fn requests(&self) -> Vec<(Method, Vec<u8>)> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn relay(process: &Process, state: &Arc<Mutex<State>>) -> io::Result<()> {
    let (near, far) = UnixStream::pair()?;
    far.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _however_it_ends = io::copy(&mut process.fd3(), &mut &near);
            near.shutdown(Shutdown::Both)
        });
        // Each write takes a turn of the thread that all tests share, so they are few and large.
        scope.spawn(|| {
            io::copy(
                &mut BufReader::with_capacity(64 << 10, &near),
                &mut process.fd3(),
            )
        });
        runtime.block_on(async {
            let socket = tokio::net::UnixStream::from_std(far)?;
            let answer = |exchange| answer(exchange, state.clone());
            let _however_it_ends = serve(socket, MAX_MESSAGE_BYTES, answer).await;
            Ok(())
        })
    })
}

async fn answer(mut exchange: Exchange, state: Arc<Mutex<State>>) {
    let method = method_at(exchange.path()).unwrap();
    let Ok(Some(request)) = exchange.recv().await else {
        return;
    };
    let act = {
        let mut state = state.lock().unwrap();
        state.requests.push((method, request));
        match state.acts.get_mut(&method) {
            Some(acts) if acts.len() > 1 => acts.remove(0),
            Some(acts) => acts[0].clone(),
            None => as_localstub(method),
        }
    };
    for message in &act.messages {
        let _host_left = exchange.send(message).await;
    }
    if let Some(end) = act.end {
        return exchange.finish(end);
    }
    while let Ok(Some(request)) = exchange.recv().await {
        state.lock().unwrap().requests.push((method, request));
    }
    exchange.interrupted().await;
}

pub(super) fn as_localstub(method: Method) -> Act {
    if method == Method::Execute {
        return Act::bytes(captured("localstub", "ExecuteServerFrame"));
    }
    let of = |scenario| captured(scenario, &format!("{method:?}Response"));
    let replies = ["localstub", "localstub-extra"].into_iter().flat_map(of);
    Act::bytes(replies.take(1).collect())
}
