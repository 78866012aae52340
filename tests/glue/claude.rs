//! A stand-in for Claude Code. The command line's tests include this file by its path.

use std::io::{Read, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::Process;

/// Runs the guard's hook on `.env`, asks the model once, and logs that as Claude Code does.
pub(crate) fn claude(process: &Process) -> std::io::Result<i32> {
    let (env, args) = (&process.launch().env, process.launch().args());
    if args == ["--version"] {
        return writeln!(process.stdout(), "2.1.358").map(|()| 0);
    }
    if let Some(at) = args.iter().position(|arg| arg == "--plugin-dir") {
        let hook = r#"echo '{"hook_event_name":"PreToolUse","file_path":".env"}' | "$CLAUDE_CODE_SHELL_PREFIX" "'$0'/hooks/guard.sh""#;
        process.run("sh", ["-c", hook, &args[at + 1]])?;
    }
    let content = format!(
        "{} {}",
        args[1],
        env.get("MY_TOKEN").map_or("", String::as_str)
    );
    let body =
        json!({"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": content}]})
            .to_string();
    let mut model =
        std::net::TcpStream::connect(env["ANTHROPIC_BASE_URL"].trim_start_matches("http://"))?;
    write!(
        model,
        "POST /v1/messages HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )?;
    let mut answer = String::new();
    model.read_to_string(&mut answer)?;
    let message: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1)?;
    let reply = if message["type"] == "error" {
        json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": message["error"]["message"]}})
    } else {
        json!({"type": "assistant", "message": message})
    };
    let dir = Path::new(&env["HOME"]).join(".claude/projects/work");
    std::fs::create_dir_all(&dir)?;
    let mut log = std::fs::File::options()
        .append(true)
        .create(true)
        .open(dir.join("s.jsonl"))?;
    writeln!(
        log,
        "{}\n{reply}",
        json!({"type": "user", "sessionId": "s", "message": {"content": content}})
    )
    .map(|()| 0)
}
