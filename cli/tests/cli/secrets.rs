//! What the reports leave out.

use crate::plugin::ReportFile;
use crate::rehearsal;

#[test]
fn no_report_has_an_escaped_secret_a_urls_password_or_a_token() {
    let password = "made\"up\none";
    let said = serde_json::json!({
        "ghp_madeupmadeupmadeup": [password, "postgres://u:madeup@db.test/x"],
    });
    let said = serde_json::to_string(&said.to_string()).unwrap();
    let dir = rehearsal_support::Scratch::new("cli");
    std::fs::write(dir.path().join("script.yaml"), "- text: ok").unwrap();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");
    let (ask, post) = (
        format!("{fixtures}/model/ask.py"),
        format!("{fixtures}/inbox/post.py"),
    );
    for args in [
        &[
            "model",
            "--script",
            "script.yaml",
            "--",
            "python3",
            "-S",
            &ask,
            &said,
        ][..],
        &["inbox", "--", "python3", "-S", &post, &said],
        &["hook", "SessionStart", "--", "printf", "%s", &said],
        &["plugin", "--protocol", "mcp", "--allow-violations"],
    ] {
        let (report, mut command) = (ReportFile::new(), rehearsal());
        command.current_dir(&dir).env("DB_PASSWORD", password);
        command
            .args([args[0], "--report"])
            .arg(report.path())
            .args(&args[1..]);
        let ping = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":{said}}}}}"#);
        let mut command = assert_cmd::Command::from_std(command);
        command.write_stdin(ping + "\n").output().unwrap();
        let text = report.read().to_string();
        assert!(
            text.contains("postgres://u:[masked]@db.test") && !text.contains("made"),
            "{text}"
        );
    }
}
