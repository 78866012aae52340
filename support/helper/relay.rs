//! A stand-in: it tells the test how it was launched, then does as it is told.
//!
//! Each direction of each fd has a connection and a thread of its own, so that the control
//! connection never waits behind data.

use std::collections::BTreeMap;
use std::ffi::{OsString, c_int};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use crate::shared::protocol::{self, CHUNK, Hello, Invocation, STREAMS, Tag, role};
use crate::sys::{self, InheritedFds};

const RELAYED_FDS: RawFd = 4;
/// The status of a stand-in that cannot reach its test.
const NO_TEST: c_int = 125;

static CONTROL: OnceLock<UnixStream> = OnceLock::new();
/// A bit for each signal that is survived.
static IGNORED: AtomicU64 = AtomicU64::new(0);
/// A bit for each signal that came while the hello was under way.
static POSTPONED: AtomicU64 = AtomicU64::new(0);
const REPORTED: [c_int; 3] = [sys::SIGHUP, sys::SIGINT, sys::SIGTERM];

pub(crate) fn run(argv: Vec<OsString>, mut fds: InheritedFds) -> io::Result<()> {
    sys::survive_broken_pipes()?;
    // macOS gives the path as it was called, which may be a link.
    let program = std::env::current_exe()?;
    let invocation = Invocation {
        program: program.canonicalize().unwrap_or(program).into(),
        dir: std::env::current_dir().unwrap_or_default(),
        argv,
        env: std::env::vars_os().collect(),
    };
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let hello = Hello {
        key: format!("{}-{}", std::process::id(), now.as_nanos()),
        open_fds: fds.keys().copied().collect(),
        invocation,
    };
    let _held = fds.split_off(&RELAYED_FDS);
    let files = fds.into_iter().map(|(n, fd)| (n, Arc::new(File::from(fd))));
    let files: BTreeMap<_, _> = files.collect();
    let stderr = files.get(&2).cloned();
    match Relay::connect(&hello, files) {
        Ok(relay) => {
            drop(stderr);
            relay.serve()
        }
        Err(error) => {
            let path = hello.invocation.program.display();
            let text =
                format!("{path}: this stand-in cannot reach the test that made it: {error}\n");
            stderr.map(|file| sys::write_all(&file, text.as_bytes()));
            sys::exit(NO_TEST)
        }
    }
}

struct Stream {
    fd: RawFd,
    /// Its thread owns it, so the fd closes when the test lets go of the stream.
    file: Weak<File>,
    connection: Arc<UnixStream>,
    thread: JoinHandle<io::Result<()>>,
}

struct Relay {
    socket: PathBuf,
    key: String,
    streams: Vec<Stream>,
}

impl Relay {
    fn connect(hello: &Hello, files: BTreeMap<RawFd, Arc<File>>) -> io::Result<Self> {
        let sidecar = protocol::sidecar(hello.invocation.program.as_ref());
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", sidecar.display()));
        let mut relay = Self {
            socket: OsString::from_vec(fs::read(&sidecar).map_err(named)?).into(),
            key: hello.key.clone(),
            streams: Vec::new(),
        };
        // Data connections come first, so a hello means that all of them are there.
        let mut connections = Vec::new();
        for (number, (fd, writes)) in (0..).zip(STREAMS) {
            if let Some(file) = files.get(&fd) {
                connections.push((fd, writes, file.clone(), Arc::new(relay.attach(number)?)));
            }
        }
        let control = UnixStream::connect(&relay.socket)?;
        // Before the hello, since a test may answer that with a signal.
        for signal in REPORTED {
            if sys::catch(signal, report_signal)? {
                IGNORED.fetch_or(1 << signal, Ordering::SeqCst);
            }
        }
        protocol::send(&control, Tag::Hello, 0, &hello.encode())?;
        CONTROL.get_or_init(|| control);
        for signal in REPORTED {
            if POSTPONED.load(Ordering::SeqCst) & (1 << signal) != 0 {
                report_signal(signal);
            }
        }
        for (fd, writes, file, connection) in connections {
            let pump = if writes {
                write_on_demand
            } else {
                read_on_demand
            };
            let (theirs, watched) = (connection.clone(), Arc::downgrade(&file));
            let thread = thread::Builder::new().spawn(move || pump(&file, &theirs))?;
            relay.streams.push(Stream {
                fd,
                file: watched,
                connection,
                thread,
            });
        }
        Ok(relay)
    }

    fn attach(&self, number: i32) -> io::Result<UnixStream> {
        let connection = UnixStream::connect(&self.socket)?;
        protocol::send(&connection, Tag::Attach, number, self.key.as_bytes())?;
        Ok(connection)
    }

    fn serve(mut self) -> ! {
        while let Some(Ok(request)) = CONTROL.get().map(protocol::receive) {
            let number = request.number;
            match request.tag {
                Tag::Exit => {
                    // Only the exit may close them: a host that sees EOF may kill us at once.
                    let files = self.streams.iter().map(|stream| stream.file.upgrade());
                    let open: Vec<_> = files.collect();
                    self.after_closing(
                        |_| true,
                        move || {
                            let _open = open;
                            tell(Tag::Ended, (number & 0xff) << 8);
                            sys::exit(number)
                        },
                    )
                }
                Tag::Close => {
                    self.after_closing(|fd| fd == number, move || tell(Tag::Close, number))
                }
                Tag::Signal => tell(Tag::Done, sys::errno(die_by(number))),
                Tag::Ignore => tell(Tag::Done, sys::errno(ignore(number))),
                Tag::Fork => tell(Tag::Done, sys::errno(self.start_keeper(number))),
                _ => break,
            }
        }
        // The keepers of our children have lost their own connections by now.
        let _ = sys::die_by(sys::SIGKILL);
        sys::exit(NO_TEST)
    }

    /// Runs `then` once the chosen fds have taken what was sent to them. That may be never.
    fn after_closing(
        &mut self,
        chosen: impl Fn(RawFd) -> bool,
        then: impl FnOnce() + Send + 'static,
    ) {
        let streams = self.streams.extract_if(.., |stream| chosen(stream.fd));
        let streams: Vec<Stream> = streams.collect();
        thread::spawn(move || {
            for stream in &streams {
                let _ = stream.connection.shutdown(Shutdown::Read);
            }
            for stream in streams {
                let _ = stream.thread.join();
            }
            then();
        });
    }

    /// The keeper has its own connection, so the child is ended even if we were killed first.
    fn start_keeper(&self, number: i32) -> io::Result<()> {
        let control = sys::inheritable(self.attach(number)?.as_fd(), RELAYED_FDS)?;
        let mut keeper = Command::new(sys::own_executable()?)
            .arg0(role::KEEPER)
            .args([RELAYED_FDS, control.as_raw_fd()].map(|fd| fd.to_string()))
            .spawn()?;
        thread::Builder::new()
            .spawn(move || keeper.wait())
            .map(drop)
    }
}

/// Safe in a signal handler: one write of a few bytes.
fn tell(tag: Tag, number: c_int) {
    if let Some(mut control) = CONTROL.get() {
        let _ = control.write(&protocol::header(tag, number, 0));
    }
}

extern "C" fn report_signal(signal: c_int) {
    if CONTROL.get().is_none() {
        POSTPONED.fetch_or(1 << signal, Ordering::SeqCst);
        return;
    }
    tell(Tag::Caught, signal);
    if IGNORED.load(Ordering::SeqCst) & (1 << signal) == 0 {
        let _ = die_by(signal);
    }
}

fn die_by(signal: c_int) -> io::Result<()> {
    tell(Tag::Ended, signal);
    sys::die_by(signal)
}

fn ignore(signal: c_int) -> io::Result<()> {
    let bit = 1u64.checked_shl(signal as u32);
    IGNORED.fetch_or(bit.ok_or(io::ErrorKind::InvalidInput)?, Ordering::SeqCst);
    sys::catch(signal, report_signal).map(drop)
}

fn read_on_demand(mut file: &File, connection: &UnixStream) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        let wanted = CHUNK.min(protocol::receive(connection)?.number as usize);
        let read = loop {
            // A blocked read could not be called off, and would keep the fd open.
            let [_, called_off] = sys::ready([
                (file.as_fd(), sys::POLLIN),
                (connection.as_fd(), sys::POLLIN),
            ]);
            if called_off {
                return Ok(());
            }
            match file.read(&mut buffer[..wanted]) {
                Err(error) if sys::is_transient(&error) => {}
                read => break read,
            }
        };
        match read {
            Ok(len) => protocol::send(connection, Tag::Data, 0, &buffer[..len])?,
            Err(error) => protocol::send(connection, Tag::Done, sys::errno(Err(error)), &[])?,
        }
    }
}

fn write_on_demand(file: &File, connection: &UnixStream) -> io::Result<()> {
    let mut requests = BufReader::new(connection);
    loop {
        let written = sys::write_all(file, &protocol::receive(&mut requests)?.body);
        protocol::send(connection, Tag::Done, sys::errno(written), &[])?;
    }
}
