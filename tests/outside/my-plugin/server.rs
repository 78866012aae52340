//! The sample MCP server, as a binary of this crate.

use std::os::unix::process::CommandExt;

fn main() -> std::io::Result<()> {
    let mut python = std::process::Command::new("python3");
    Err(python.args(["-c", include_str!("server.py")]).exec())
}
