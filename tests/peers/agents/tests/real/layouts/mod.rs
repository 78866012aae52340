//! `check` against every agent but Claude Code: what it fails does not work there, the mended twin
//! does, and so does what it forgives.

mod bench;
mod table;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rehearsal::agents::Output;
use rehearsal::fakehost::{Checker, Outcome, Rule, Severity, check};
use rehearsal_vendors::plugins::{self, DocumentKind};
use serde_json::{Value, json};

use self::bench::{Bench, run, succeed};
use self::table::Case;
use crate::pinned::PATIENCE;

/// Holds `check` to the `signs` that the agent gave. Each rule of these families needs a case.
fn compare(bench: &Bench, signs: &str, families: &[&str]) {
    let mut wrong = Vec::new();
    for case in &bench.cases {
        let family = case.kind.split_once('.').map_or(bench.agent, |it| it.0);
        let report = match family {
            "agent-skills" => check(case.root.join("skills")),
            "agent-plugins" => check(&case.root),
            _ => Checker::new().agent(family).path(&case.root),
        };
        let report = report.block();
        // These servers only make a file, so the checks of MCP have much to say of them.
        let mut failed = report.ids(Outcome::Fail);
        failed.retain(|id| id.starts_with(family));
        let is_right = if case.is_broken {
            failed.contains(&case.kind)
        } else {
            failed.is_empty()
        };
        let works = signs.contains(&case.mark());
        if !is_right || works == (case.is_broken || case.kind == "hidden") {
            wrong.push(format!(
                "{}: {}, broken: {}, works: {works}\n{report}",
                case.kind, case.title, case.is_broken
            ));
        }
        if !case.is_broken {
            wrong.extend(misnamed(bench, case, signs));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    for rule in Rule::all()
        .iter()
        .filter(|it| it.severity == Severity::Must)
    {
        let is_ours = families.contains(&rule.id.split('.').next().unwrap());
        let has_a_case = bench.cases.iter().any(|it| it.kind == rule.id);
        assert!(!is_ours || has_a_case, "no case breaks {}", rule.id);
    }
}

/// A session fails if a skill or a subagent that is not hidden does not arrive under its name.
fn misnamed(bench: &Bench, case: &Case, signs: &str) -> Option<String> {
    let plugin = plugins::read(bench.agent.parse().unwrap(), &case.root).unwrap();
    let mut documents = plugin.documents.into_iter();
    let wrong = documents.find(|it| {
        let is_listed = matches!(it.kind, DocumentKind::Skill | DocumentKind::Subagent);
        is_listed && it.is_hidden == signs.contains(&it.name)
    })?;
    Some(format!(
        "{}: the agent disagrees with {wrong:?}",
        case.title
    ))
}

fn catalogue(bench: &Bench) -> Value {
    let entry = |it: &Case| json!({"name": it.name, "source": format!("./{}", it.name)});
    json!({"name": "shop", "plugins": Value::from_iter(bench.plugins().map(entry))})
}

#[test]
fn codex() {
    let bench = Bench::new("codex", include_str!("codex.txt"), "shop");
    let codex = |args: &[&str]| run(bench.command(args).env("FAKE_KEY", bench.model.key()));
    // The size of the window decides how many skills it lists.
    let config = format!(
        "model = 'fake'\nmodel_provider = 'fake'\nmodel_context_window = 4000000\n\
        [model_providers.fake]\nname = 'fake'\nbase_url = '{}/v1'\nenv_key = 'FAKE_KEY'\n",
        bench.model.url()
    );
    bench.write(".codex/config.toml", config);
    bench.write("shop/.agents/plugins/marketplace.json", catalogue(&bench));
    succeed(codex(&["plugin", "marketplace", "add", "../shop"]));
    for case in bench.plugins() {
        let output = codex(&["plugin", "add", &format!("{}@shop", case.name)]);
        assert!(case.is_broken || output.success(), "{case:?}: {output}");
    }
    bench.script_a_turn();
    let flags = "--skip-git-repo-check --dangerously-bypass-hook-trust --dangerously-bypass-approvals-and-sandbox";
    succeed(codex(&Vec::from_iter(
        format!("exec {flags} go").split(' '),
    )));
    let signs = bench.signs() + &bench.installable(codex, "add");
    compare(&bench, &signs, &["codex", "agent-plugins"]);
}

#[test]
fn copilot() {
    let bench = Bench::new("copilot", include_str!("copilot.txt"), "shop");
    let url = format!("{}/v1", bench.model.url());
    let copilot = |args: &[&str]| {
        run(bench.command(args).envs([
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_ALLOW_ALL", "true"),
            ("COPILOT_MODEL", "fake"),
            ("COPILOT_PROVIDER_BASE_URL", &url),
            ("COPILOT_PROVIDER_API_KEY", bench.model.key()),
        ]))
    };
    let mut args = vec!["-p", "go", "--allow-all"];
    args.extend(
        bench
            .plugins()
            .flat_map(|it| ["--plugin-dir", it.root.to_str().unwrap()]),
    );
    bench.script_a_turn();
    succeed(copilot(&args));
    let signs = bench.signs() + &bench.installable(copilot, "install");
    compare(&bench, &signs, &["copilot"]);
}

#[test]
fn droid() {
    let bench = Bench::new("droid", include_str!("droid.txt"), "shop");
    let droid = |args: &[&str]| {
        run(bench
            .command(args)
            .env("FACTORY_DROID_AUTO_UPDATE_ENABLED", "false"))
    };
    // An install takes over a second, so a plugin that it would only copy is entered where it is.
    let (installed, entered): (Vec<_>, Vec<_>) = bench
        .plugins()
        .partition(|it| it.title.starts_with("an install"));
    let id = |case: &Case| format!("{}@shop", case.name);
    let record = |it: &&Case| {
        let record = json!({"scope": "user", "installPath": it.root, "version": "1", "installedAt": "", "lastUpdated": "", "source": "shop"});
        (id(it), json!([record]))
    };
    let records =
        json!({"schemaVersion": 1, "plugins": Value::from_iter(entered.iter().map(record))});
    bench.write(".factory/plugins/installed_plugins.json", records);
    let model = json!({"model": "fake", "provider": "generic-chat-completion-api", "baseUrl": format!("{}/v1", bench.model.url()), "apiKey": bench.model.key()});
    let enabled = Value::from_iter(entered.iter().map(|it| (id(it), true)));
    let settings =
        json!({"cloudSessionSync": false, "customModels": [model], "enabledPlugins": enabled});
    bench.write(".factory/settings.json", settings);
    bench.write("shop/.factory-plugin/marketplace.json", catalogue(&bench));
    succeed(droid(&[
        "plugin",
        "marketplace",
        "add",
        bench.path("shop").to_str().unwrap(),
    ]));
    for case in installed {
        succeed(droid(&["plugin", "install", &id(case), "--scope", "user"]));
    }
    bench.script_a_turn();
    succeed(droid(&[
        "exec",
        "--skip-permissions-unsafe",
        "-m",
        "custom:fake",
        "go",
    ]));
    let signs = bench.signs() + &bench.installable(droid, "install");
    compare(&bench, &signs, &["droid"]);
}

fn gemini_in(bench: &Bench, args: &[&str]) -> Output {
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}});
    bench.write(".gemini/settings.json", settings);
    run(bench.command(args).envs([
        ("GEMINI_API_KEY", bench.model.key()),
        ("GOOGLE_GEMINI_BASE_URL", bench.model.url()),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
    ]))
}

#[test]
fn gemini() {
    let bench = Bench::new("gemini", include_str!("gemini.txt"), ".gemini/extensions");
    bench.script_a_turn();
    // A slash makes it read every command.
    let output = succeed(gemini_in(&bench, &["-y", "-m", "fake", "-p", "/none go"]));
    // The model is told of no command or policy, so those show themselves by drawing no complaint.
    let unlisted = bench
        .plugins()
        .filter(|it| it.has("commands") || it.has("policies"));
    let quiet = unlisted.filter(|it| !output.stderr.contains(&it.name));
    let signs = bench.signs() + &String::from_iter(quiet.map(Case::mark));
    compare(&bench, &signs, &["gemini", "agent-skills"]);
}

#[test]
fn wherever_geminis_validator_has_an_error_there_is_a_finding() {
    let bench = Bench::new("gemini", include_str!("gemini-validator.txt"), "shop");
    for case in bench
        .cases
        .iter()
        .filter(|it| it.is_broken || it.kind == "works")
    {
        let theirs = gemini_in(
            &bench,
            &["extensions", "validate", case.root.to_str().unwrap()],
        );
        let report = check(&case.root).block();
        let findings = report.checks.iter().flat_map(|it| &it.findings);
        let ours = findings.filter(|it| it.outcome == Outcome::Fail).count();
        // It lists its errors, unless the first is that the manifest does not load.
        let listed = theirs.stderr.split("following errors:").nth(1);
        let count = listed.map_or(usize::from(!theirs.success()), |it| {
            it.matches("  - ").count()
        });
        assert_eq!(
            (count, count > 0),
            (ours, case.is_broken),
            "{theirs}\n{report}"
        );
    }
}

#[test]
fn goose() {
    let bench = Bench::new("goose", include_str!("goose.txt"), ".agents/plugins");
    bench.script_a_turn();
    succeed(run(bench.command(&["run", "--text", "go"]).envs([
        ("GOOSE_PROVIDER", "openai"),
        ("GOOSE_MODEL", "fake"),
        ("GOOSE_DISABLE_KEYRING", "1"),
        ("OPENAI_HOST", bench.model.url()),
        ("OPENAI_API_KEY", bench.model.key()),
    ])));
    compare(&bench, &bench.signs(), &["goose"]);
}

#[test]
fn kimi() {
    let bench = Bench::new("kimi", include_str!("kimi.txt"), "shop");
    let entry = |it: &Case| json!({"id": it.name, "root": it.root, "enabled": true});
    let installed = json!({"version": 1, "plugins": Value::from_iter(bench.plugins().map(entry))});
    bench.write(".kimi-code/plugins/installed.json", installed);
    bench.script_a_turn();
    succeed(run(bench.command(&["-p", "go"]).envs([
        ("KIMI_MODEL_NAME", "fake"),
        ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
        ("KIMI_MODEL_BASE_URL", &format!("{}/v1", bench.model.url())),
        ("KIMI_MODEL_API_KEY", bench.model.key()),
        ("KIMI_DISABLE_TELEMETRY", "1"),
        ("KIMI_CODE_NO_AUTO_UPDATE", "1"),
    ])));
    compare(&bench, &bench.signs(), &["kimi"]);
}

#[test]
fn qwen() {
    let bench = Bench::new("qwen", include_str!("qwen.txt"), ".qwen/extensions");
    let settings = json!({"security": {"auth": {"selectedType": "openai"}}, "privacy": {"usageStatisticsEnabled": false}});
    bench.write(".qwen/settings.json", settings);
    bench.script_a_turn();
    succeed(run(bench.command(&["--yolo", "-p", "go"]).envs([
        ("QWEN_CODE_NO_RELAUNCH", "true"),
        ("OPENAI_BASE_URL", &format!("{}/v1", bench.model.url())),
        ("OPENAI_API_KEY", bench.model.key()),
    ])));
    compare(&bench, &bench.signs(), &["qwen"]);
}

/// Ends the server when the test does.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Its server keeps each project apart, so one that cannot start takes no other with it.
#[test]
fn opencode() {
    let bench = Bench::new("opencode", include_str!("opencode.txt"), "shop");
    let mut command = bench.command(&["serve", "--port", "0"]);
    for switch in [
        "AUTOUPDATE",
        "MODELS_FETCH",
        "DEFAULT_PLUGINS",
        "LSP_DOWNLOAD",
    ] {
        command.env(format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    command
        .env("npm_config_offline", "true")
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    let mut server = Server(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let address = lines.find_map(|it| Some(it.unwrap().split_once("http://")?.1.to_owned()));
    let address = address.expect("the server has ended");
    let mut signs = String::new();
    for case in &bench.cases {
        for list in ["config", "skill", "agent", "mcp"] {
            let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            let target = format!("/{list}?directory={}", case.root.display());
            let request =
                format!("GET {target} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
            stream.write_all(request.as_bytes()).unwrap();
            stream.read_to_string(&mut reply).unwrap();
            signs.extend(reply.strip_prefix("HTTP/1.1 200"));
        }
    }
    drop(server);
    compare(&bench, &(signs + &bench.signs()), &["opencode"]);
}

#[test]
fn pi() {
    let bench = Bench::new("pi", include_str!("pi.txt"), "shop");
    let commands_of = |cases: &[&Case]| {
        let mut args = vec!["--mode", "rpc", "--no-session"];
        args.extend(
            cases
                .iter()
                .flat_map(|it| ["-e", it.root.to_str().unwrap()]),
        );
        let mut command = bench.command(&args);
        command.env("PI_OFFLINE", "1");
        Output::of(command, "{\"type\": \"get_commands\"}\n", PATIENCE).block()
    };
    let (fatal, others): (Vec<_>, Vec<_>) = bench
        .plugins()
        .partition(|it| it.is_broken && it.title.ends_with("stops the start"));
    for case in fatal {
        let output = commands_of(&[case]);
        assert!(!output.success(), "{case:?}: {output}");
    }
    compare(&bench, &succeed(commands_of(&others)).stdout, &["pi"]);
}
