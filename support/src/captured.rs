//! Running a command into files, so that a child that it leaves cannot hold up its end.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;

use crate::child::{Child, Program};
use crate::error::Context;
use crate::{Error, Scratch};

/// A command under way.
#[derive(Debug)]
pub struct Captured {
    /// Its process.
    pub child: Child,
    files: Scratch,
}

impl Captured {
    /// Starts `program` with `stdin` as its whole input.
    pub fn start(program: &Program, stdin: &str) -> Result<Self, Error> {
        let files = Scratch::try_new("output")?;
        let path = |name| files.path().join(name);
        let open = || -> io::Result<[File; 3]> {
            fs::write(path("stdin"), stdin)?;
            let sink = |name| File::options().append(true).create(true).open(path(name));
            Ok([File::open(path("stdin"))?, sink("stdout")?, sink("stderr")?])
        };
        let fds = open().context(|| format!("cannot write in {}", files.path().display()))?;
        let child = program.spawn(&fds.each_ref().map(|fd| Some(fd.as_fd())))?;
        Ok(Self { child, files })
    }

    /// Its stdout and stderr so far.
    pub fn printed(&self) -> [String; 2] {
        let read = |name| fs::read(self.files.path().join(name)).unwrap_or_default();
        ["stdout", "stderr"].map(|name| String::from_utf8_lossy(&read(name)).into_owned())
    }
}
