//! The five-byte prefix of a message: a compression flag, then a big-endian length.

use bytes::{Buf, BytesMut};

use super::{Code, Status};

/// How many bytes come before a message.
pub const PREFIX: usize = 5;

/// `message` behind its prefix.
///
/// # Panics
/// If it is 4 GiB or longer, which the prefix cannot express.
pub fn frame(message: &[u8]) -> Vec<u8> {
    let length = u32::try_from(message.len()).expect("a gRPC message is shorter than 4 GiB");
    [&[0][..], &length.to_be_bytes(), message].concat()
}

/// Finds the messages in a stream of bytes, however it is cut into chunks.
#[derive(Debug)]
pub struct Deframer {
    pending: BytesMut,
    limit: usize,
}

impl Deframer {
    /// A reader of messages of up to `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            pending: BytesMut::new(),
            limit,
        }
    }

    /// Takes the next chunk of the stream.
    pub fn push(&mut self, chunk: &[u8]) {
        self.pending.extend_from_slice(chunk);
    }

    /// The next whole message. One over the limit is refused as soon as its prefix is in.
    pub fn pop(&mut self) -> Result<Option<Vec<u8>>, Status> {
        let Some(&[flag, ref length @ ..]) = self.pending.first_chunk::<PREFIX>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*length) as usize;
        if flag != 0 {
            let problem = format!(
                "a message has the compression flag {flag}, and compression is not supported"
            );
            return Err(Status::new(Code::Internal, problem));
        }
        if length > self.limit {
            let problem = format!(
                "a message of {length} bytes is over the limit of {}",
                self.limit
            );
            return Err(Status::new(Code::ResourceExhausted, problem));
        }
        if self.pending.len() - PREFIX < length {
            return Ok(None);
        }
        self.pending.advance(PREFIX);
        Ok(Some(self.pending.split_to(length).to_vec()))
    }

    /// Checks that the stream ended between two messages.
    pub fn finish(&self) -> Result<(), Status> {
        match self.pending.len() {
            0 => Ok(()),
            left => Err(Status::new(
                Code::Internal,
                format!("the input ended {left} bytes into a message"),
            )),
        }
    }
}
