//! What is left once a command, or the suite that started it, has ended.

use std::io::{BufRead, BufReader, pipe};
use std::os::fd::AsFd;
use std::path::Path;

use rehearsal_support::child::Program;
use rehearsal_support::{Scratch, eventually};

use crate::rehearsal;

const FAKES: [&str; 3] = [
    "inbox",
    "model --script script.yaml",
    "plugin --protocol lip",
];

/// A suite that starts each fake, waits until it serves, and is killed.
const SUITE: &str = "import os, subprocess, sys
for line in sys.argv[2:]:
    fake = subprocess.Popen([sys.argv[1], *line.split()], stdout=subprocess.PIPE)
    fake.stdout.readline()
    print(fake.pid, flush=True)
os.kill(os.getpid(), 9)";

#[test]
fn a_serving_fake_ends_with_the_suite_that_started_it_unless_it_is_detached() {
    let dir = Scratch::new("cli");
    std::fs::write(dir.path().join("script.yaml"), "[]").unwrap();
    let mut suite = Program::new("sh");
    // The shell stays, since its keeper would end the fakes with it.
    let stay = r#"cd "$1" && shift && "$@"; exec >&-; read -r _"#;
    suite.argv.extend(["-c", stay, "sh"].map(Into::into));
    suite.argv.push(dir.path().into());
    suite
        .argv
        .extend(["python3", "-S", "-c", SUITE].map(Into::into));
    suite.argv.push(rehearsal().get_program().into());
    let flags = ["--detach --report detached", "--report tied"];
    for flags in flags {
        let lines = (0..).zip(FAKES).map(|(n, it)| format!("{it} {flags}{n}"));
        suite.argv.extend(lines.map(Into::into));
    }
    let [(input, _stdin), (stdout, output)] = [(); 2].map(|()| pipe().unwrap());
    let _suite = suite
        .spawn(&[Some(input.as_fd()), Some(output.as_fd()), None])
        .unwrap();
    drop(output);

    let pids = BufReader::new(stdout).lines();
    let pids = Vec::from_iter(pids.map(|it| it.unwrap().parse::<i32>().unwrap()));
    let is_alive =
        |&pid: &i32| nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None).is_ok();
    let (detached, tied) = pids.split_at(FAKES.len());
    let tied = tied.to_vec();
    assert_eq!(tied.len(), FAKES.len());
    eventually("the fakes' end", move || !tied.iter().any(is_alive)).block();
    assert!(detached.iter().all(is_alive));
    let report = std::fs::read_to_string(dir.path().join("tied0")).unwrap();
    assert!(report.contains("frames"), "{report}");
}

#[test]
fn keeping_what_failed_goes_by_the_exit_status() {
    for (code, is_kept) in [("0", false), ("1", true)] {
        let dir = Scratch::new("");
        let mut command = rehearsal();
        command
            .env("REHEARSAL_KEEP", "failed")
            .env("TMPDIR", dir.path());
        let line = r#"echo "${CLAUDE_CODE_MESSAGING_SOCKET%/*}"; exit $0"#;
        let output = command
            .args(["inbox", "--", "sh", "-c", line, code])
            .output()
            .unwrap();
        let scratch = String::from_utf8(output.stdout).unwrap();
        assert_eq!(Path::new(scratch.trim_end()).is_dir(), is_kept);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            stderr.contains(&format!("kept: {scratch}")),
            is_kept,
            "{stderr}"
        );
        // A long TMPDIR is passed over, so it may be elsewhere.
        let _ = std::fs::remove_dir(scratch.trim_end());
    }
}
