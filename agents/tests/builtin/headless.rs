//! Hooks, transcripts, settings and failures, without a terminal.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use rehearsal_agents::{Agent, Options, Output, Permissions, named, roger_roger, vogon};
use rehearsal_support::{Scratch, StandIn, wait};
use serde_json::json;

use crate::{Host, ONE_TURN, Repo, json_lines, take_time};

#[test]
fn both_are_registered_and_need_nothing_installed() {
    // With an empty PATH there is no host either.
    let (dir, nothing) = (Scratch::new("dir"), Scratch::new("nothing"));
    for (name, is_external) in [("vogon", false), ("roger-roger", true)] {
        let agent = named(name);
        assert_eq!([agent.binary(), agent.trace_agent()], [name, name]);
        assert_eq!(
            (agent.prompt_pattern(), agent.timeout_multiplier()),
            (">", 0.5)
        );
        assert_eq!(
            (agent.is_external(), agent.is_installed()),
            (is_external, true)
        );
        assert_eq!(agent.concurrency_limit(), None);
    }
    let (vogon, options) = (vogon().env("PATH", nothing.path()), Options::new());
    let output = (vogon.run_prompt(dir.path(), "create file a.md", &options)).block();
    assert!(
        output.success() && dir.path().join("a.md").exists(),
        "{output}"
    );
    let why = "hook stop failed: exit status 127\nthe host command \"trace\" is not on PATH\n";
    assert!(output.stderr.contains(why), "{output}");

    let roger = roger_roger().env("PATH", nothing.path());
    let run = roger.run_prompt(dir.path(), "hi", &options);
    drop(roger);
    let output = run.block();
    assert_eq!([output.stdout, output.stderr], ["> roger roger\n> ", ""]);
}

#[test]
fn vogon_fires_its_hooks_and_keeps_its_transcript() {
    let (host, repo) = (Host::start("trace"), Repo::new());
    let vogon = vogon().envs(host.stand_in.env());
    let prompt = "-x \"it's\"\n$HOME; create a file at a.md";
    let output = repo.run(&vogon, prompt);
    assert_eq!(
        [output.stdout, output.stderr],
        ["Done. Executed 1 actions.\n", ""]
    );
    let mut shell = std::process::Command::new("sh");
    let words = shell
        .args(["-c", &format!("printf '%s|' {}", output.command)])
        .output();
    assert_eq!(
        words.unwrap().stdout,
        format!("vogon|-p|{prompt}|").as_bytes()
    );

    let inputs = host.inputs();
    let id = inputs[0]["session_id"].as_str().unwrap();
    assert_eq!(id.len(), 36);
    let path = (vogon.home_for(repo.dir())).join(format!(".vogon/sessions/{id}.jsonl"));
    let plain = json!({"session_id": id, "transcript_path": path, "model": "vogon-llm-42"});
    let mut expected = vec![plain; 4];
    expected[1]["prompt"] = prompt.into();
    assert_eq!(inputs, expected);
    for (launch, hook) in host.stand_in.launches().iter().zip(ONE_TURN) {
        assert_eq!(launch.argv, ["trace", "hooks", "vogon", hook]);
        assert_eq!(launch.dir, repo.dir());
    }

    let mut lines = json_lines(path);
    lines
        .iter_mut()
        .for_each(|line| take_time(line, "timestamp"));
    let reply = json!({"type": "assistant", "message": "Done. Executed 1 actions."});
    assert_eq!(lines, [json!({"type": "user", "message": prompt}), reply]);
}

#[test]
fn roger_roger_fires_its_hooks_and_keeps_its_transcript() {
    let (host, repo) = (Host::start("entire"), Repo::new());
    let roger = roger_roger().envs(host.stand_in.env()).host("entire");
    let output = repo.run(&roger, "create file a.md");
    assert_eq!(output.command, "roger-roger <<< 'create file a.md'");
    assert_eq!(host.hooks(), ONE_TURN);
    assert_eq!(
        host.stand_in.launches()[2].argv,
        ["entire", "hooks", "roger-roger", "stop"]
    );

    let input = &host.inputs()[1];
    let id = input["session_id"].as_str().unwrap();
    let path = (roger.home_for(repo.dir())).join(format!(".roger-roger/sessions/{id}.jsonl"));
    let expected = json!({"session_id": id, "transcript_path": path, "prompt": "create file a.md"});
    assert_eq!(*input, expected);

    let mut lines = json_lines(path);
    lines
        .iter_mut()
        .for_each(|line| take_time(line, "timestamp"));
    let uuids = [&lines[0]["uuid"], &lines[1]["uuid"]];
    assert_ne!(uuids[0], uuids[1]);
    let reply = json!([{"type": "text", "text": "Created a.md."}]);
    let expected = [
        json!({"type": "user", "uuid": uuids[0], "message": {"content": "create file a.md"}}),
        json!({"type": "assistant", "uuid": uuids[1], "message": {"content": reply}}),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn each_hook_sees_what_came_before_it_and_no_more() {
    let repo = Repo::new();
    let look = r#"lines=$(cat "$HOME"/.vogon/sessions/* | wc -l); echo $lines $(git rev-list --count HEAD)"#;
    let host = Host::with("trace", move |_, process| process.run("sh", ["-c", look]));
    let vogon = vogon().host(host.path());
    repo.run(&vogon, "create a file at a.md and commit it");
    let seen = vogon.hooks().into_iter().map(|call| call.stdout);
    assert_eq!(Vec::from_iter(seen), ["0 1\n", "0 1\n", "2 2\n", "2 2\n"]);
    assert_eq!(repo.git("log -1 --format=%s"), "Vogon agent commit\n");
}

#[test]
fn a_failed_hook_is_on_record_and_the_turn_goes_on() {
    let host = Host::with("trace", |hook, process| {
        writeln!(process.stdout(), "banner")?;
        if hook != "user-prompt-submit" {
            return Ok(0);
        }
        writeln!(process.stderr(), "no settings").map(|()| 3)
    });
    let (vogon, roger) = (vogon().host(host.path()), roger_roger().host(host.path()));
    let repo = Repo::new();
    let output = repo.run(&vogon, "create file a.md");
    let complaint = "hook user-prompt-submit failed: exit status 3\nbanner\nno settings\n";
    assert_eq!(
        [&output.stdout, &output.stderr],
        ["Done. Executed 1 actions.\n", complaint]
    );
    assert_eq!(repo.run(&roger, "create file b.md").stderr, "");
    for calls in [vogon.hooks(), roger.hooks()] {
        assert_eq!(
            Vec::from_iter(calls.iter().map(|call| &call.event)),
            ONE_TURN
        );
        assert_eq!(
            Vec::from_iter(calls.iter().map(|call| call.exit_code)),
            [0, 3, 0, 0].map(Some)
        );
        let failures = Vec::from_iter(calls.iter().filter_map(|call| call.failure.as_deref()));
        assert_eq!(failures, ["it exited with 3"]);
        assert_eq!(
            [&calls[1].stdout, &calls[1].stderr],
            ["banner\n", "no settings\n"]
        );
    }
    assert_eq!(vogon.hooks()[1].input, host.inputs()[1]);
    assert!(repo.path("a.md").exists() && repo.path("b.md").exists());
}

#[test]
fn a_failed_file_or_git_step_is_printed_and_the_turn_goes_on() {
    let (host, repo) = (Host::start("trace"), Repo::new());
    repo.git_hook(
        "pre-commit",
        "echo \"prompts: $GIT_TERMINAL_PROMPT\"; exit 1",
    );
    let prompt = "(1) create file a.md (2) commit (3) delete gone.md";
    let stderr = repo.run(&vogon().host(host.path()), prompt).stderr;
    let gone = repo.path("gone.md");
    let expected = format!(
        "prompts: 0\n`git commit -m Vogon agent commit` exited with 1\ncannot remove {}: ",
        gone.display()
    );
    assert!(stderr.starts_with(&expected), "{stderr}");
    assert_eq!(host.hooks(), ONE_TURN);
}

#[test]
fn the_environment_is_the_agents_own() {
    let (host, repo, other) = (Host::start("trace"), Repo::new(), Repo::new());
    let vogon = vogon().host(host.path()).env("EXTRA", "1");
    repo.run(&vogon, "hi");
    let env = &host.stand_in.launches()[0].env;
    for name in ["TRACE_TEST_TTY", "GIT_DIR", "SOME_KEY"] {
        assert!(!env.contains_key(name), "{name}");
    }
    assert_eq!(
        env.get("TRACE_LOG").cloned(),
        std::env::var("TRACE_LOG").ok()
    );
    assert_eq!(env["EXTRA"], "1");
    let second = std::env::split_paths(&env["PATH"]).nth(1);
    assert_eq!(second.as_deref(), host.path().parent());

    let home = vogon.home_for(repo.dir());
    assert_eq!(home, std::path::Path::new(&env["HOME"]));
    assert_eq!(home, vogon.clone().home_for(repo.path("src/..")));
    assert_ne!(home, vogon.home_for(other.dir()));
    drop(vogon);
    assert!(!home.exists());
}

#[test]
fn only_the_hosts_own_variables_are_inherited() {
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "headless::the_environment_is_the_agents_own"]);
    again
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    again.envs(["TRACE_LOG", "TRACE_TEST_TTY", "GIT_DIR", "SOME_KEY"].map(|name| (name, "1")));
    let output = Output::of(&again, "", Duration::from_secs(60)).block();
    assert!(output.stdout.contains("ok. 1 passed"), "{output}");
}

#[test]
fn a_session_can_be_written_without_hooks_or_changes() {
    let (host, repo, home) = (Host::start("trace"), Repo::new(), Scratch::new("home"));
    let (vogon, before) = (vogon().host(host.path()), repo.files());
    for vogon in [vogon.clone(), vogon.env("HOME", home.path())] {
        for prompt in ["to be replaced", "delete old.txt"] {
            let output = (vogon.write_session_transcript(repo.dir(), "s1", prompt, "-ok")).block();
            assert_eq!((output.exit_code, &*output.stdout), (0, "s1\n"));
        }
        let mut lines = json_lines(vogon.home_for(repo.dir()).join(".vogon/sessions/s1.jsonl"));
        lines
            .iter_mut()
            .for_each(|line| take_time(line, "timestamp"));
        let user = json!({"type": "user", "message": "delete old.txt"});
        assert_eq!(
            lines,
            [user, json!({"type": "assistant", "message": "-ok"})]
        );
    }
    assert!(home.path().join(".vogon/sessions/s1.jsonl").exists());
    assert_eq!((host.hooks(), repo.files()), (vec![], before));
}

#[test]
fn vogon_reads_its_flags_as_go_does_and_refuses_bad_ones() {
    let (host, dir) = (Host::start("trace"), Scratch::new("dir"));
    let vogon = vogon().host(host.path());
    let run = |args: &[&str]| {
        let mut command = Command::new("vogon");
        command.args(args).current_dir(&dir);
        command.env_clear().envs(vogon.env_for(&dir));
        Output::of(&command, "", wait::DEFAULT_LIMIT).block()
    };
    assert!(run(&["--p=a=b", "-session-id", "mine", "-write-session=false"]).success());
    let input = &host.inputs()[1];
    assert_eq!([&input["prompt"], &input["session_id"]], ["a=b", "mine"]);

    let cases: [(&[&str], &str); _] = [
        (&["--session-id", ""], "--session-id \"\" names a file"),
        (&["--session-id", "."], "--session-id \".\" names a file"),
        (
            &["--session-id", "a/b"],
            "--session-id \"a/b\" names a file",
        ),
        (&["--session-id=a..b"], "--session-id \"a..b\" names a file"),
        (
            &["--write-session", "--user-prompt=a"],
            "--write-session needs a --assistant-message",
        ),
        (
            &["--write-session", "--assistant-message=a"],
            "--write-session needs a --user-prompt",
        ),
        (&["-p"], "-p needs a value"),
        (&["--model", "x"], "\"--model\" is none of -p, "),
    ];
    for (args, why) in cases {
        let output = run(args);
        assert_eq!(output.exit_code, 1);
        assert!(
            output.stderr.starts_with(&format!("vogon: {why}")),
            "{output}"
        );
    }
    assert_eq!(host.hooks(), ONE_TURN);
}

#[test]
fn what_cannot_be_honoured_is_refused_before_anything_runs() {
    let (host, dir) = (Host::start("trace"), Scratch::new("dir"));
    let (vogon, roger) = (vogon().host(host.path()), roger_roger().host(host.path()));
    let (misnamed, misplaced) = (
        vogon.clone().host("no-such"),
        roger.clone().host("./no-such"),
    );
    let (plain, asking) = (Options::new(), Options::new().permissions(Permissions::Ask));
    let cases: [(&dyn Agent, &str, &Options, &str); _] = [
        (
            &vogon,
            "hi",
            &plain.clone().model("m"),
            "vogon cannot honour the model",
        ),
        (
            &roger,
            "hi",
            &asking,
            "roger-roger cannot honour Permissions::Ask",
        ),
        (
            &misnamed,
            "hi",
            &plain,
            "the host command \"no-such\" is not on PATH",
        ),
        (
            &misplaced,
            "hi",
            &plain,
            "/no-such\" is not an executable file",
        ),
        (&vogon, " ", &plain, "vogon got an empty prompt"),
        (&roger, "quit", &plain, "for the end of its input"),
        (&roger, "a\nb", &plain, "this has several"),
    ];
    for (agent, prompt, options, why) in cases {
        let run = agent.run_prompt(dir.path(), prompt, options);
        let error = run.fallible().block().unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
        if prompt == "hi" {
            assert_eq!(
                agent.try_start_session(dir.path(), options).unwrap_err(),
                error
            );
        }
    }
    let error = vogon.try_start_session(&dir.path().join("none"), &plain);
    assert!(
        error
            .unwrap_err()
            .to_string()
            .starts_with("cannot work in ")
    );
    assert!(host.hooks().is_empty());
}

#[test]
fn a_run_that_is_out_of_time_is_killed_with_its_hook() {
    let (dir, host) = (Scratch::new("dir"), StandIn::start("trace", hang));
    let options = Options::new().prompt_timeout(Duration::from_secs(3));
    let output = (vogon().host(host.path())).run_prompt(dir.path(), "create file a.md", &options);
    host.wait_launches(1).block();
    let output = output.block();
    assert_eq!((output.timed_out, output.exit_code), (true, -1));
    host.wait_gone(1).block();
    assert!(!dir.path().join("a.md").exists());
}

fn hang(process: &rehearsal_support::Process) -> std::io::Result<i32> {
    process.hang();
    Ok(0)
}

#[test]
fn runs_of_one_agent_do_not_wait_for_each_other() {
    let both_started = std::sync::Barrier::new(2);
    let host = Host::with("trace", move |_, _| {
        both_started.wait();
        Ok(0)
    });
    let (vogon, repos) = (vogon().host(host.path()), [Repo::new(), Repo::new()]);
    let start = |repo: &Repo| vogon.run_prompt(repo.dir(), "commit", &Options::new());
    for (run, repo) in repos.each_ref().map(start).into_iter().zip(&repos) {
        assert!(run.block().success());
        assert_eq!(repo.commits(), [["stray.txt"]]);
    }
}
