//! The limits of an offline agent, and what still works within them.

use std::io::{Read, Write};
use std::net::TcpStream;

use rehearsal_agents as agents;
use rehearsal_support::executable;

use crate::{alone, assert_says, offline, stand_in};

#[test]
fn the_proxy_refuses_and_lists_each_host_once_without_the_rest_of_the_url() {
    let program = stand_in(agents::claude(), |process| {
        let proxy = process.launch().env["HTTPS_PROXY"].trim_start_matches("http://");
        let targets = ["CONNECT a.invalid:443", "GET http://me:pw@b.invalid/?key=1"];
        for target in targets.repeat(2) {
            let (mut stream, mut answer) = (TcpStream::connect(proxy)?, String::new());
            write!(stream, "{target} HTTP/1.1\r\n\r\n")?;
            stream.read_to_string(&mut answer)?;
            assert!(answer.starts_with("HTTP/1.1 403") && answer.contains("--allow-network"));
        }
        Ok(0)
    });
    let session = offline(agents::claude(), &program).headless().start();
    session.prompt("go on").block();
    assert_eq!(
        session.network_attempts(),
        ["a.invalid:443", "b.invalid:80"]
    );
}

#[test]
fn allow_network_takes_the_proxy_and_npms_offline_mode_away() {
    let program = stand_in(agents::opencode(), |_| Ok(0));
    let builder = offline(agents::opencode(), &program).headless();
    for builder in [builder.clone(), builder.allow_network()] {
        builder.start().prompt("go on").block();
    }
    let names = [
        "https_proxy",
        "npm_config_offline",
        "GIT_ALLOW_PROTOCOL",
        "no_proxy",
    ];
    let launches = program.launches().into_iter();
    let set = launches.map(|launch| names.map(|name| launch.env.contains_key(name)));
    assert_eq!(
        Vec::from_iter(set),
        [[true; 4], [false, false, false, true]]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it is written for Landlock")]
fn set_up_is_confined_too_and_its_failure_says_so() {
    let program = stand_in(agents::claude(), |_| Ok(0));
    let builder = offline(agents::claude(), &program).headless();
    // A file that anyone may write to, and that is outside the temporary directory.
    let outside = builder.clone().setup("echo name > /proc/self/comm");
    assert_says(outside.try_start(), &["Permission denied", "`writable`"]);
    drop(
        builder
            .setup("echo > /dev/null; echo > /dev/stderr; echo > ~/a")
            .start(),
    );
}

#[test]
fn an_agent_behind_a_version_managers_shim_runs() {
    alone(&[], || {
        let home = std::path::PathBuf::from(std::env::var_os("HOME").unwrap());
        std::fs::create_dir(home.join(".nodenv")).unwrap();
        let real = b"#!/bin/sh\necho 1.2.3\n";
        executable::write(&home.join(".nodenv/claude"), real).unwrap();
        let shim = b"#!/bin/sh\nexec \"${NODENV_ROOT:-$HOME/.nodenv}/claude\"\n";
        executable::write(&home.join("claude"), shim).unwrap();
        let builder = agents::claude().offline(&rehearsal_fakemodel::FakeModel::start([]));
        let session = builder.executable(home.join("claude")).headless().start();
        assert_eq!(session.prompt("go on").block().reply, "1.2.3");
        assert_eq!(session.version().as_deref(), Some("1.2.3"));
    });
}
