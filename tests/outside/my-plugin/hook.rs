//! Posts one message to the session's inbox.

use std::io::Write;
use std::os::unix::net::UnixStream;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let line = r#"{"type":"user","message":{"role":"user","content":"build finished"}}"#;
    let mut inbox = UnixStream::connect(std::env::var("CLAUDE_CODE_MESSAGING_SOCKET")?)?;
    Ok(writeln!(inbox, "{line}")?)
}
