//! A server that listens on loopback for as long as a test needs it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub struct Served {
    pub url: String,
    child: Child,
}

impl Served {
    /// The first line that `command` prints is its URL.
    pub fn start(command: &mut Command) -> Self {
        let (mut child, mut url) = (
            command.stdout(Stdio::piped()).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        let url = url.trim_end().to_owned();
        Self { url, child }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
