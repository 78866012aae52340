//! The embedded backend: we hold the terminal's master, and so answer its queries.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use rehearsal_support::error::Context;
use rehearsal_support::{Error, runtime, sys};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{mpsc, oneshot};

use super::Delivery;
use crate::terminal::view::View;

type Input = (Vec<u8>, oneshot::Sender<String>);

#[derive(Debug)]
pub(crate) struct Pty {
    input: mpsc::UnboundedSender<Input>,
    task: tokio::task::JoinHandle<()>,
}

impl Pty {
    pub(super) fn open(view: &View) -> Result<(Self, PathBuf), Error> {
        let action = || "cannot open a pseudo-terminal";
        let (master, path) = sys::open_pty().context(action)?;
        // A master reads as closed whenever nobody has its other side open.
        let other_side = crate::terminal::tty::open(&path).context(action)?;
        let master =
            sys::register(master, Interest::READABLE | Interest::WRITABLE).context(action)?;
        let (input, queue) = mpsc::unbounded_channel();
        let (view, answers) = (view.clone(), input.clone());
        let task = runtime::handle()?.spawn(async move {
            let _other_side = other_side;
            let result = tokio::select! {
                result = show_output(&master, &view, &answers) => result,
                result = pass_input(&master, queue) => result,
            };
            let cause = result
                .err()
                .map(|error| format!(": {error}"))
                .unwrap_or_default();
            view.cut_off(format!("the terminal failed{cause}"));
        });
        Ok((Self { input, task }, path))
    }

    pub(super) fn write(&self, bytes: &[u8]) -> Delivery {
        let (done, delivery) = oneshot::channel();
        let _ = self.input.send((bytes.to_vec(), done));
        delivery
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        self.task.abort();
        runtime::await_clean_up(&mut self.task);
    }
}

async fn show_output(
    master: &AsyncFd<File>,
    view: &View,
    input: &mpsc::UnboundedSender<Input>,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let len = master
            .async_io(Interest::READABLE, |mut file| file.read(&mut buffer))
            .await?;
        let Some(answers) = view.output(&buffer[..len]).filter(|_| len > 0) else {
            return Ok(());
        };
        if !answers.is_empty() {
            let _ = input.send((answers, oneshot::channel().0));
        }
        tokio::task::yield_now().await;
    }
}

async fn pass_input(
    master: &AsyncFd<File>,
    mut queue: mpsc::UnboundedReceiver<Input>,
) -> io::Result<()> {
    while let Some((bytes, _done)) = queue.recv().await {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let written = master
                .async_io(Interest::WRITABLE, |mut file| file.write(rest))
                .await?;
            rest = &rest[written..];
        }
    }
    Ok(())
}
