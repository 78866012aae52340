//! A hand-written HTTP server in front of a fake. It breaks the rules that the fake always keeps.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rehearsal_fakeplugin::FakePlugin;
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) json: Value,
    body: Vec<u8>,
}

/// What is said in place of the fake's response.
pub(crate) struct Response {
    pub(crate) status: u16,
    /// Whole lines.
    pub(crate) headers: String,
    pub(crate) body: Box<dyn Read>,
}

impl Response {
    pub(crate) fn new(status: u16, content_type: &str, body: impl Into<String>) -> Option<Self> {
        Self::reading(status, content_type, io::Cursor::new(body.into()))
    }

    pub(crate) fn reading(
        status: u16,
        content_type: &str,
        body: impl Read + 'static,
    ) -> Option<Self> {
        Some(Self {
            status,
            headers: format!("content-type: {content_type}\r\n"),
            body: Box::new(body),
        })
    }

    pub(crate) fn redirect(status: u16, location: &str) -> Option<Self> {
        Some(Self {
            status,
            headers: format!("location: {location}\r\n"),
            body: Box::new(io::empty()),
        })
    }
}

pub(crate) struct Relay {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Relay {
    /// `meddle` may change each request, or answer it.
    pub(crate) fn start(
        fake: &FakePlugin,
        meddle: impl Fn(&mut Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, path) = fake.url()["http://".len()..].split_once('/').unwrap();
        let url = format!("http://{}/{path}", listener.local_addr().unwrap());
        let seen = Arc::<Mutex<Vec<Request>>>::default();
        let shared = Arc::new((address.to_owned(), meddle, seen.clone()));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (address, meddle, seen) = &*shared;
                    let mut request = read(&client)?;
                    seen.lock().unwrap().push(request.clone());
                    let outcome = match meddle(&mut request) {
                        Some(response) => answer(&client, response),
                        None => pass_on(&client, request, address),
                    };
                    outcome.and(client.shutdown(Shutdown::Both))
                });
            }
        });
        Self { url, seen }
    }

    /// Each request as it came.
    pub(crate) fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn read(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let headers = head[1..].iter().filter_map(|it| it.split_once(": "));
    let headers = BTreeMap::from_iter(headers.map(|(name, it)| (name.to_owned(), it.to_owned())));
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |it| it.parse().unwrap())
    ];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: words.next().unwrap().into(),
        path: words.next().unwrap().into(),
        headers,
        json: serde_json::from_slice(&body).unwrap_or_default(),
        body,
    })
}

fn answer(mut client: &TcpStream, mut response: Response) -> io::Result<()> {
    let Response {
        status, headers, ..
    } = &response;
    write!(
        client,
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n"
    )?;
    io::copy(&mut response.body, &mut client).map(drop)
}

fn pass_on(mut client: &TcpStream, mut request: Request, address: &str) -> io::Result<()> {
    let mut fake = TcpStream::connect(address)?;
    request.headers.insert("connection".into(), "close".into());
    let headers = request
        .headers
        .iter()
        .map(|(name, it)| format!("{name}: {it}\r\n"));
    let head = format!(
        "{} {} HTTP/1.1\r\n{}\r\n",
        request.method,
        request.path,
        String::from_iter(headers)
    );
    fake.write_all(&[head.as_bytes(), &request.body].concat())?;
    let (mut watched, to_close) = (client.try_clone()?, fake.try_clone()?);
    thread::spawn(move || {
        let _ = watched.read(&mut [0]);
        to_close.shutdown(Shutdown::Both)
    });
    let (mut fake, mut status) = (BufReader::new(fake), String::new());
    fake.read_line(&mut status)?;
    client.write_all(format!("{status}connection: close\r\n").as_bytes())?;
    io::copy(&mut fake, &mut client).map(drop)
}
