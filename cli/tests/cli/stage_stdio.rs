//! `rehearsal stage synaps`, `byob` and `mcp`.

use std::fs;
use std::path::{Path, PathBuf};

use rehearsal_support::Scratch;
use rehearsal_wire::{byob, synaps};
use serde_json::{Value, json};

use crate::stage::{NATIVE, assert_refused, read_json, staged};

/// Each protocol, and the file that its host reads first.
const ENTRIES: [(&str, &str); 3] = [
    ("synaps", "plugins/fake/.synaps-plugin/plugin.json"),
    ("byob", "plugins/fake/byob-plugin.json"),
    ("mcp", ".mcp.json"),
];

/// The executable that a host would start, given what the command printed.
fn executable(protocol: &str, printed: &Path) -> PathBuf {
    let dir = printed.join("plugins/fake");
    match protocol {
        "synaps" => {
            let bytes = fs::read(dir.join(synaps::manifest::FILE)).unwrap();
            let manifest = synaps::manifest::Manifest::parse(&bytes, "fake").unwrap();
            let extension = manifest.extension.unwrap();
            assert!(extension.permissions.contains(&"tools.register".into()));
            dir.join(extension.command)
        }
        "byob" => {
            let bytes = fs::read(dir.join(byob::manifest::FILE)).unwrap();
            let manifest = byob::manifest::Manifest::parse(&bytes).unwrap();
            assert_eq!(manifest.tools[0].name, "echo");
            match manifest.backend.unwrap().run {
                byob::manifest::Run::Command(command) => dir.join(command),
                other => panic!("{other:?}"),
            }
        }
        _ => {
            let command = &read_json(printed)["mcpServers"]["fake"]["command"];
            command.as_str().unwrap().into()
        }
    }
}

/// A handshake, and a call of `echo`.
fn conversation(protocol: &str) -> String {
    let args = json!({"text": "marco"});
    let request = |id, method: &str, params: Value| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let messages = match protocol {
        "synaps" => vec![
            request(1, "initialize", json!({"extension_protocol_version": 1})),
            request(2, "tool.call", json!({"name": "echo", "input": args})),
        ],
        "byob" => vec![
            json!({"type": "init", "v": 1}),
            json!({"type": "request", "id": 1, "method": "tool",
                "params": {"name": "echo", "args": args}}),
        ],
        _ => vec![
            request(1, "initialize", json!({"protocolVersion": "2025-06-18"})),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            request(2, "tools/call", json!({"name": "echo", "arguments": args})),
        ],
    };
    let frame = |body: String| match protocol {
        "synaps" => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
        _ => body + "\n",
    };
    messages.iter().map(Value::to_string).map(frame).collect()
}

fn talk(executable: &Path, input: String) -> String {
    let mut command = assert_cmd::Command::new(executable);
    let output = command.env_clear().write_stdin(input).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_host_reaches_the_fake_and_staging_again_changes_its_mode() {
    for (protocol, entry) in ENTRIES {
        let dir = Scratch::new("cli");
        let printed = staged(&dir, &format!("{protocol} fake --into new/root"));
        let root = dir.path().join("new/root");
        let expected = if protocol == "mcp" { entry } else { "" };
        assert_eq!(printed, root.join(expected));
        let executable = executable(protocol, &printed);
        let said = talk(&executable, conversation(protocol));
        assert!(said.contains("marco"), "{protocol}: {said}");

        staged(
            &dir,
            &format!("{protocol} fake --mode error --into new/root"),
        );
        let said = talk(&executable, conversation(protocol));
        assert!(said.contains("fake:error"), "{protocol}: {said}");
        assert_eq!(
            read_json(executable.with_added_extension("rehearsal.json")),
            json!({"format": 1, "protocol": protocol, "mode": "error"})
        );
    }
}

#[test]
fn an_executable_of_the_users_takes_the_fakes_place() {
    for (protocol, _) in ENTRIES {
        let dir = Scratch::new("cli");
        let printed = staged(&dir, &format!("{protocol} fake --exe {NATIVE} --into ."));
        let said = talk(&executable(protocol, &printed), "echo mine".into());
        assert_eq!(said, "mine\n");
    }
}

#[test]
fn a_manifest_or_an_mcp_json_of_the_users_is_left_alone() {
    for (protocol, entry) in ENTRIES {
        let dir = Scratch::new("cli");
        let theirs = dir.path().join(entry);
        fs::create_dir_all(theirs.parent().unwrap()).unwrap();
        fs::write(theirs, "{}").unwrap();
        let args = format!("{protocol} fake --exe {NATIVE} --into .");
        assert_refused(&dir, &args, &format!("{entry} is in the way"));
    }
}

#[test]
fn wrong_usage_names_the_cause_and_makes_no_directory() {
    let dir = Scratch::new("cli");
    for (args, message) in [
        ("synaps codex", "possible values: fake"),
        (
            "byob fake --mode wrong_length",
            "unknown mode \"wrong_length\"",
        ),
        ("mcp fake --mode commit_then_fail", "the modes are valid, "),
        (
            "lip fake --mode endless_cursor",
            "unknown mode \"endless_cursor\"",
        ),
        ("mcp fake --exe absent", "cannot read absent"),
    ] {
        assert_refused(&dir, &format!("{args} --into new/root"), message);
    }
}
