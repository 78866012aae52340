//! What the test process and the helper say to each other. Both come from one build, so the
//! format has no version.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// `argv[0]` picks a role. Any other name makes a stand-in, whose arguments are not ours.
pub(crate) mod role {
    pub(crate) const KEEPER: &str = "rehearsal:keeper";
    pub(crate) const TERMINAL_KEEPER: &str = "rehearsal:terminal-keeper";
    pub(crate) const PANE_KEEPER: &str = "rehearsal:pane-keeper";
    pub(crate) const SWEEPER: &str = "rehearsal:sweeper";
    pub(crate) const LINGERER: &str = "rehearsal:lingerer";
}

/// The most that one read or write moves.
pub(crate) const CHUNK: usize = 64 * 1024;

/// A stand-in's data connections, as `(fd, it writes to that fd)`, numbered by their place here.
/// Higher numbers are the keepers of its children.
pub(crate) const STREAMS: [(i32, bool); 5] =
    [(0, false), (1, true), (2, true), (3, false), (3, true)];

/// The file beside a stand-in that holds the path of its test's socket.
pub(crate) fn sidecar(executable: &Path) -> PathBuf {
    executable.with_added_extension("stand-in")
}

macro_rules! tags {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Tag { $($(#[$doc])* $name,)* }
        const TAGS: &[Tag] = &[$(Tag::$name,)*];
    };
}

tags! {
    /// To the sweeper: at the end, remove the [`Leftover`] `number` whose path is in `body`.
    Track,
    /// To the sweeper: take back one such request.
    Forget,
    /// To a keeper: start the [`Invocation`] in `body`, in the [`Group`] `number`.
    Spawn,
    /// From a keeper: the child's pid. The body is `[1]` if no descendant can get away from it.
    Started,
    /// From a keeper: the child's raw wait status. From a stand-in: the one it is about to have.
    Ended,
    /// To a keeper: leave the child running after the test.
    Release,
    /// To a keeper: the daemon with this pid is one of the child's descendants.
    Claim,
    /// To a keeper: signal the child. To a stand-in: die by this signal.
    Signal,
    /// Opens a stand-in's control connection. The body is a [`Hello`].
    Hello,
    /// Opens connection `number` of the launch whose key is in `body`.
    Attach,
    /// To a stand-in: finish writing, then exit with this code.
    Exit,
    /// To a stand-in: survive this signal.
    Ignore,
    /// To a stand-in: finish writing to this fd, then close it. From one: it is closed.
    Close,
    /// To a stand-in: start a keeper, which attaches as connection `number`.
    Fork,
    /// From a stand-in: it got this signal.
    Caught,
    /// On a data connection: read once, at most `number` bytes.
    Read,
    /// On a data connection: bytes to write, or bytes read (none at the end of input).
    Data,
    /// The answer to a request: 0, or an errno.
    Done,
}

/// What a killed test may leave on disk, in the order of removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leftover {
    Folder,
    /// Last, since another process may hold it by then.
    LockFile,
}

/// Where a keeper puts its child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    /// A new process group.
    Own,
    /// A new process group, in the foreground of the terminal on fd 0. The keeper leads the session.
    Foreground,
    /// The group that the keeper was born in.
    Inherited,
    /// A new session, with no terminal.
    Detached,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub(crate) tag: Tag,
    pub(crate) number: i32,
    pub(crate) body: Vec<u8>,
}

const HEADER: usize = 9;

/// Allocates nothing, so a signal handler may call it.
pub(crate) fn header(tag: Tag, number: i32, body_len: usize) -> [u8; HEADER] {
    let mut bytes = [tag as u8; HEADER];
    bytes[1..5].copy_from_slice(&number.to_le_bytes());
    bytes[5..].copy_from_slice(&(body_len as u32).to_le_bytes());
    bytes
}

pub(crate) fn encode(tag: Tag, number: i32, body: &[u8]) -> Vec<u8> {
    [&header(tag, number, body.len()), body].concat()
}

pub(crate) fn send(mut to: impl Write, tag: Tag, number: i32, body: &[u8]) -> io::Result<()> {
    to.write_all(&encode(tag, number, body))
}

fn parse_header(bytes: &[u8; HEADER]) -> io::Result<(Tag, i32, usize)> {
    let [tag, n0, n1, n2, n3, l0, l1, l2, l3] = *bytes;
    let tag = *TAGS
        .get(usize::from(tag))
        .ok_or(io::ErrorKind::InvalidData)?;
    let len = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
    Ok((tag, i32::from_le_bytes([n0, n1, n2, n3]), len))
}

pub(crate) fn receive(mut from: impl Read) -> io::Result<Message> {
    let mut bytes = [0; HEADER];
    from.read_exact(&mut bytes)?;
    let (tag, number, len) = parse_header(&bytes)?;
    let mut body = vec![0; len];
    from.read_exact(&mut body)?;
    Ok(Message { tag, number, body })
}

/// Takes the first message off `buffer`, if all of it is there.
pub(crate) fn take(buffer: &mut Vec<u8>) -> io::Result<Option<Message>> {
    let Some(bytes) = buffer.first_chunk() else {
        return Ok(None);
    };
    let (tag, number, len) = parse_header(bytes)?;
    let Some(body) = buffer.get(HEADER..HEADER + len).map(<[u8]>::to_vec) else {
        return Ok(None);
    };
    buffer.drain(..HEADER + len);
    Ok(Some(Message { tag, number, body }))
}

/// A program with all that it starts with. No part holds a NUL, which ends each on the wire.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Invocation {
    pub(crate) program: OsString,
    pub(crate) dir: PathBuf,
    pub(crate) argv: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
}

impl Invocation {
    pub(crate) fn words(&self) -> impl Iterator<Item = &OsStr> {
        let env = self.env.iter().flat_map(|(name, value)| [name, value]);
        [self.program.as_os_str(), self.dir.as_os_str()]
            .into_iter()
            .chain(self.argv.iter().chain(env).map(OsString::as_os_str))
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{}\0", self.argv.len()).into_bytes();
        for word in self.words() {
            bytes.extend_from_slice(word.as_bytes());
            bytes.push(0);
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = bytes
            .strip_suffix(b"\0")?
            .split(|&byte| byte == 0)
            .map(|word| OsString::from_vec(word.to_vec()));
        let argc = words.next()?.to_str()?.parse().ok()?;
        Some(Self {
            program: words.next()?,
            dir: words.next()?.into(),
            argv: words.by_ref().take(argc).collect(),
            env: std::iter::from_fn(|| Some((words.next()?, words.next()?))).collect(),
        })
    }
}

/// How a stand-in was launched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hello {
    /// Tells this launch's connections from those of others.
    pub(crate) key: String,
    pub(crate) open_fds: Vec<i32>,
    pub(crate) invocation: Invocation,
}

impl Hello {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let fds: String = self.open_fds.iter().map(|fd| format!(" {fd}")).collect();
        let mut bytes = format!("{}{fds}\0", self.key).into_bytes();
        bytes.extend(self.invocation.encode());
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let end = bytes.iter().position(|&byte| byte == 0)?;
        let mut head = str::from_utf8(&bytes[..end]).ok()?.split(' ');
        Some(Self {
            key: head.next()?.to_owned(),
            open_fds: head.map(|fd| fd.parse().ok()).collect::<Option<_>>()?,
            invocation: Invocation::decode(&bytes[end + 1..])?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_of_the_bytes_gives_the_same_messages() {
        let mut rng = fastrand::Rng::with_seed(1);
        let sent: Vec<Message> = (0..200)
            .map(|_| Message {
                tag: TAGS[rng.usize(..TAGS.len())],
                number: rng.i32(..),
                body: (0..rng.usize(..40)).map(|_| rng.u8(..)).collect(),
            })
            .collect();
        let bytes: Vec<u8> = sent
            .iter()
            .flat_map(|message| encode(message.tag, message.number, &message.body))
            .collect();
        for size in [1, 2, 9, 10, 77, bytes.len()] {
            let (mut buffer, mut got) = (Vec::new(), Vec::new());
            for chunk in bytes.chunks(size) {
                buffer.extend_from_slice(chunk);
                got.extend(std::iter::from_fn(|| take(&mut buffer).unwrap()));
            }
            assert_eq!(got, sent, "in chunks of {size}");
        }
    }

    #[test]
    fn no_bytes_panic_and_what_decodes_survives_another_trip() {
        let mut rng = fastrand::Rng::with_seed(8);
        let mut decoded = 0;
        for _ in 0..5000 {
            let len = rng.usize(..24);
            let mut bytes: Vec<u8> = (0..len)
                .map(|_| b"\0\0\0\x01019 -\xff"[rng.usize(..10)])
                .collect();
            let shown = bytes.escape_ascii().to_string();
            if let Some(hello) = Hello::decode(&bytes) {
                assert_eq!(Hello::decode(&hello.encode()), Some(hello), "{shown}");
                decoded += 1;
            }
            let before = bytes.clone();
            if let Ok(Some(message)) = take(&mut bytes) {
                assert_eq!(receive(&before[..]).unwrap(), message, "{shown}");
                let taken = encode(message.tag, message.number, &message.body);
                assert_eq!([taken, bytes].concat(), before, "{shown}");
            }
        }
        assert!(decoded > 50, "only {decoded} were decoded");
    }

    #[test]
    fn a_hello_keeps_empty_and_non_utf8_words() {
        let odd = OsString::from_vec(vec![0xff, b' ']);
        let hello = Hello {
            key: "7-1".into(),
            open_fds: vec![],
            invocation: Invocation {
                program: odd.clone(),
                dir: PathBuf::new(),
                argv: vec!["".into(), odd.clone(), "".into()],
                env: vec![(odd, "".into())],
            },
        };
        assert_eq!(Hello::decode(&hello.encode()), Some(hello));
    }
}
