//! The conformance checks.

use std::io::Write;
use std::process::Command;

use rehearsal_fakehost::{Checker, Outcome, Report, check};
use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode, Reply};
use rehearsal_fakeplugin::{Fault, On};
use rehearsal_staging::lip::{Defect, Export, Plugin, Root};
use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::proto::{self, Empty};
use rehearsal_wire::lip::{ErrorCode, Event, Frame, Method, PluginError, TerminalStatus};
use serde_json::{Value, json};

use super::frames::observation;
use super::puppet::{Act, Puppet, event, frame, terminal};
use super::{assert_has, command, faulty, replying};
use crate::tripping::trips;

fn of_defect(defect: Defect) -> Report {
    check(
        Root::builder()
            .preset(Connector::Fake)
            .broken(defect)
            .build()
            .path(),
    )
    .block()
}

fn of_fake(backend: FakeBackend) -> Report {
    Checker::new()
        .call("fake", json!({}))
        .lip(command(&backend))
        .block()
}

fn of_mode(mode: Mode) -> Report {
    of_fake(FakeBackend::start(mode))
}

fn of_puppet(puppet: Puppet) -> Report {
    Checker::new()
        .call("local-stub", json!({}))
        .lip(puppet.command())
        .block()
}

fn answering(method: Method, act: Act) -> Report {
    of_puppet(Puppet::start().on(method, act))
}

fn of_stub(arguments: Value) -> Report {
    let root = Root::builder().preset(Connector::LocalStub).build();
    Checker::new()
        .call("local-stub", arguments)
        .path(root.path())
        .block()
}

#[track_caller]
fn assert_spotless(report: &Report) {
    let findings = [report.ids(Outcome::Fail), report.ids(Outcome::Warn)];
    assert_eq!(findings.concat(), [""; 0], "{report}");
}

trips! { "lip";
    manifest: "lip.manifest", "parse_failed: the manifest" => of_defect(Defect::ManifestMalformed);
    trusted: "lip.trusted", "digest_mismatch: bin/" => of_defect(Defect::DigestMismatch);
    catalog: "lip.catalog", "protocol_min_minor is 1" => of_defect(Defect::ProtocolIncompatible);
    starts: "lip.starts", "exited with 3" => of_mode(Mode::CrashLoop);
    negotiation: "lip.negotiation", "plugin_major is 99" => of_mode(Mode::WrongVersion);
    descriptor: "lip.descriptor", "protocol_major is 99" => of_fake(faulty(On::method("Describe"), Fault::WrongVersion));
    matches_manifest: "lip.matches_manifest", "access_scope of \"fake\" is \"any\" in the manifest" => {
        let backend = FakeBackend::start(Mode::Valid);
        let plugin = Plugin::new("io.golip.fake").export(Export::new("fake")).fake(&backend);
        check(Root::builder().plugin(plugin).build().path()).block()
    };
    configure: "lip.configure", "must be non-negative" => of_stub(json!({"config": {"input_tokens": -1}}));
    profile: "lip.profile", "no profile" => answering(Method::ResolveProfile, Act::reply(Empty {}));
    capabilities: "lip.capabilities", "streaming is true in the factory" => {
        let profile = Some(Default::default());
        answering(Method::ResolveProfile, Act::reply(proto::ResolveProfileResponse { profile }))
    };
    health: "lip.health", "not serving" => answering(Method::Health, Act::reply(Empty {}));
    inventory: "lip.inventory", "2 models when max_models was 1" => {
        let models = vec![Default::default(); 2];
        answering(Method::ListModels, Act::reply(proto::ListModelsResponse { models, ..Default::default() }))
    };
    accounting: "lip.accounting", "CountTokens: as scripted" => answering(Method::CountTokens, Act::refusal(Code::Unimplemented));
    named_calls: "lip.named_calls", "unavailable: Execute: provider rejected" => of_mode(Mode::SecretTerminal);
    frame_order: "lip.frame_order", "ACCEPTED" => answering(Method::Execute, Act::frames([event(Event::ResponseStarted)]));
    frame_shape: "lip.frame_shape", "unknown value 99" => of_mode(Mode::UnknownEventKind);
    frame_size: "lip.frame_size", "of 1048576" => of_mode(Mode::Oversize);
    one_terminal: "lip.terminal", "fake:commit_then_fail" => of_mode(Mode::CommitThenFail);
    clean_end: "lip.clean_end", "FAILURE has no error" =>
        answering(Method::Execute, Act::frames([frame(Frame::Accepted), terminal(TerminalStatus::Failure)]));
    events: "lip.events", "needs minor 3" => of_fake(FakeBackend::builder().mode(Mode::ExactReasoningEvent).protocol_minor(2).start());
    event_order: "lip.event_order", "before response_started" => of_fake(replying(Reply::new().event(Event::MessageStarted)));
    prompt_cache: "lip.prompt_cache", "needs minor 7" => answering(Method::Execute, Act::around([observation(|_| {})]));
    no_secrets: "lip.no_secrets", "[redacted]" => of_mode(Mode::SecretTerminal);
    usage: "lip.usage", "no usage_delta" => of_fake(replying(Reply::text("hi")));
    shows_capabilities: "lip.shows_capabilities", "nothing of reasoning, tools, vision" => of_fake(replying(Reply::text("hi")));
    half_close: "lip.half_close", "the status Cancelled" =>
        of_fake(FakeBackend::builder().reply(Reply::text("hi")).reply(Reply::new().until_cancelled()).start());
    survives_reset: "lip.survives_reset", "after a reset: ResolveProfile: the plugin exited with 9" =>
        of_fake(faulty(On::method("ResolveProfile").nth(3), Fault::Exit(9)));
    refuses_offers: "lip.refuses_offers", "accepted major version 2" => of_puppet(Puppet::start());
    instance_rules: "lip.instance_rules", "accepted a spent token" => of_puppet(Puppet::start());
    bad_input: "lip.bad_input", "accepted bytes that are not protobuf" => of_puppet(Puppet::start());
    close: "lip.close", "as scripted" => answering(Method::CloseInstance, Act::refusal(Code::NotFound));
    clean_stdout: "lip.clean_stdout", "demo 1.0 ready" => of_puppet(Puppet::after(|it| writeln!(it.stdout(), "demo 1.0 ready")));
    pipe_capacity: "lip.pipe_capacity", "to stderr" => of_mode(Mode::StderrFlood);
    leaves_no_child: "lip.leaves_no_child", "still ran" => {
        let (backend, mut shell) = (FakeBackend::start(Mode::Valid), Command::new("sh"));
        shell.args(["-c", "setsid sh -c 'sleep 60 &'; exec \"$0\""]).arg(backend.path());
        Checker::new().lip(shell).block()
    };
}

#[test]
fn the_fake_passes_every_check_in_one_launch() {
    let backend = FakeBackend::start(Mode::Valid);
    let root = Root::builder().fake(&backend).build();
    let report = Checker::new()
        .call("fake", json!({}))
        .path(root.path())
        .block();
    assert_eq!(
        report.ids(Outcome::Pass).len(),
        report.checks.len(),
        "{report}"
    );
    assert_eq!((backend.launches().len(), backend.execute_count()), (1, 3));
    assert_eq!(
        backend.last_invocation().unwrap().native_model_id,
        "fake-model"
    );
}

#[test]
fn a_child_that_stays_in_the_process_group_is_no_fault() {
    assert_spotless(&of_fake(faulty(On::launch(), Fault::LeaveChild)));
}

#[test]
fn localstub_passes_though_it_never_exits() {
    assert_spotless(&of_stub(
        json!({"config": "tool_name: get_time", "model": "m", "prompt": "yo"}),
    ));
}

#[test]
fn nothing_that_may_reach_a_provider_runs_unless_its_kind_is_named() {
    let offline = Checker::new().call("local-stub", json!({"config": "a: b", "offline": true}));
    for checker in [Checker::new(), offline] {
        let puppet = Puppet::start();
        let report = checker.lip(puppet.command()).block();
        report.assert_passed();
        assert_has(
            &report.get("lip.terminal").unwrap().detail,
            "name \"local-stub\" as a call",
        );
        use Method::*;
        let is_local = |method| {
            [
                Negotiate,
                Describe,
                Configure,
                ResolveProfile,
                Health,
                CloseInstance,
            ]
            .contains(method)
        };
        assert!(puppet.requests().iter().all(|(method, _)| is_local(method)));
    }
}

#[test]
fn each_plugin_and_kind_of_a_root_is_checked() {
    let codex = FakeBackend::builder().connector(Connector::Codex).start();
    let root = Root::builder()
        .fake(&codex)
        .preset(Connector::OpenCode)
        .preset(Connector::OpenRouter)
        .build();
    let report = check(root.path()).block();
    assert_spotless(&report);
    assert_eq!(
        report
            .checks
            .iter()
            .filter(|it| it.id == "lip.close")
            .count(),
        3
    );
    assert_eq!(codex.launches().len(), 2);
}

#[test]
fn a_call_that_makes_no_sense_is_named() {
    for (arguments, evidence) in [
        (json!({"modle": "m"}), "unknown field `modle`"),
        (json!(["m", "m", "m", false]), "an object"),
        (json!({"prompt": ""}), "must not be empty"),
    ] {
        let report = of_stub(arguments);
        assert_eq!(report.ids(Outcome::Fail), ["lip.named_calls"], "{report}");
        assert_has(report, evidence);
    }
    let backend = FakeBackend::start(Mode::Valid);
    let report = Checker::new()
        .call("Execute", json!({}))
        .lip(command(&backend))
        .block();
    assert_has(
        &report.get("check.named_tools").unwrap().detail,
        "only [\"fake\"]",
    );
}

#[test]
fn a_plugin_that_never_starts_or_never_answers_is_one_finding() {
    let mut silent = Command::new("sleep");
    silent.arg("60");
    for command in [
        Command::new("/no/such/plugin"),
        Command::new("true"),
        silent,
    ] {
        let _expiry = crate::waits::never(&["Negotiate"]);
        let report = Checker::new().lip(command).block();
        assert_eq!(report.ids(Outcome::Fail), ["lip.starts"], "{report}");
        assert_eq!(report.ids(Outcome::Pass), ["check.in_time"], "{report}");
    }
}

#[test]
fn a_plugin_without_describe_or_health_only_gets_a_warning() {
    let puppet = Puppet::start().on(Method::Describe, Act::refusal(Code::Unimplemented));
    let report = Checker::new().lip(puppet.command()).block();
    assert_eq!(
        (report.passed(), report.ids(Outcome::Warn)),
        (true, vec!["lip.descriptor"])
    );

    let report = answering(Method::Health, Act::refusal(Code::Unimplemented));
    assert_eq!(report.get("lip.health").unwrap().outcome, Outcome::Skip);
}

#[test]
fn a_plugin_that_dies_of_one_probe_is_replaced_for_the_next() {
    let backend = faulty(On::method("Negotiate").nth(2), Fault::Exit(1));
    let report = of_fake(backend.clone());
    assert_eq!(
        (report.passed(), report.ids(Outcome::Warn)),
        (true, vec!["lip.refuses_offers"]),
        "{report}"
    );
    assert_eq!(backend.launches().len(), 2);
}

#[test]
fn a_reply_that_ends_in_an_error_event_is_no_success() {
    let error = Event::Error(PluginError::new(ErrorCode::Internal, "oops"));
    let frames = [
        frame(Frame::Accepted),
        event(Event::ResponseStarted),
        event(error),
        terminal(TerminalStatus::Success),
    ];
    let puppet = Puppet::start().on(Method::Execute, Act::frames(frames));
    assert_has(
        &of_puppet(puppet).get("lip.named_calls").unwrap().detail,
        "an error event: oops",
    );
}
