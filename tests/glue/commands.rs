//! Fakes plug into the commands of `std`, tokio and assert_cmd in the same words.

use std::io::Write;

use rehearsal::StandIn;
use rehearsal::fakemodel::FakeModel;
use rehearsal::fakeplugin::{FakePlugin, Fault, On};
use rehearsal::fakesock::Inbox;

macro_rules! plug_into {
    ($name:ident, $command:ty $(, $awaited:tt)?) => {
        #[tokio::test]
        async fn $name() {
            let (inbox, model) = (Inbox::start(), FakeModel::start([]));
            let git = StandIn::start("git", |it| write!(it.stdout(), "main").map(|()| 0));
            let script = r#"echo "$CLAUDE_CODE_MESSAGING_TOKEN $ANTHROPIC_BASE_URL $(git) $0""#;
            let mut shell = <$command>::new("/bin/sh");
            shell.args(["-c", script]).arg(&git).envs(inbox.env()).envs(model.env()).envs(git.env());
            let said = shell.output()$(.$awaited)?.unwrap().stdout;
            let wanted = format!("{} {} main {}\n", inbox.token(), model.url(), git.path().display());
            assert_eq!(String::from_utf8(said).unwrap(), wanted);

            let dir = rehearsal::Scratch::new("cwd");
            let plugin = FakePlugin::mcp().fault(On::launch(), Fault::Exit(7)).start();
            let ended = <$command>::new(&plugin).current_dir(&dir).output()$(.$awaited)?.unwrap();
            assert_eq!(ended.status.code(), Some(7));
            assert_eq!(plugin.launches()[0].dir, dir.path());
        }
    };
}

plug_into!(std_command, std::process::Command);
plug_into!(tokio_command, tokio::process::Command, await);
plug_into!(assert_cmd_command, assert_cmd::Command);

#[tokio::test]
async fn a_host_takes_a_tokio_command_by_its_std_one() {
    let plugin = FakePlugin::mcp().start();
    let mut server = tokio::process::Command::new(&plugin);
    server.arg("--stdio");
    let host = rehearsal::fakehost::mcp::Host::spawn(server.as_std()).await;
    assert_eq!(host.unwrap().tools().await.unwrap()[0].name, "echo");
    assert_eq!(plugin.launches()[0].args(), ["--stdio"]);
}
