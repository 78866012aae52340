//! Each speed target as a ratio to a baseline that runs in turn with it. See `scripts/bench`.

#![allow(clippy::print_stdout, reason = "the table is the result")]

#[cfg(target_os = "linux")]
mod inbox;
#[cfg(target_os = "linux")]
mod mcp;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod staging;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod terminal;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    use measure::Target::{AtLeast, AtMost};

    type Measure = fn() -> measure::Outcome;
    let benchmarks: [(&str, Measure, measure::Target); _] = [
        (
            "terminal turn: forking tmux / ours",
            terminal::turn,
            AtLeast(5.0),
        ),
        (
            "inbox throughput: ours / bare loop",
            inbox::throughput,
            AtLeast(0.7),
        ),
        (
            "inbox memory on a 1 GiB line / 16 MiB",
            inbox::endless_line,
            AtMost(1.0),
        ),
        (
            "stand-in round trip / cat",
            stand_in::on_the_runtime,
            AtMost(3.5),
        ),
        (
            "stand-in round trip by closure / cat",
            stand_in::by_closure,
            AtMost(6.0),
        ),
        ("staging a fake / copying it", staging::fake, AtMost(3.0)),
        (
            "MCP first reply: ours / cat",
            mcp::launch_beside_cat,
            AtMost(2.5),
        ),
        (
            "MCP first reply: npm SDK / ours",
            mcp::launch_beside_npm,
            AtLeast(20.0),
        ),
        (
            "MCP first reply: PyPI SDK / ours",
            mcp::launch_beside_pypi,
            AtLeast(20.0),
        ),
        (
            "MCP calls a second: ours / rmcp",
            mcp::calls_in_turn,
            AtLeast(1.0),
        ),
        (
            "MCP pipelined calls: ours / rmcp",
            mcp::calls_pipelined,
            AtLeast(1.0),
        ),
        (
            "MCP call of 100,000 / of 10,000",
            mcp::long_run,
            AtMost(1.1),
        ),
    ];

    let args: Vec<String> = std::env::args().skip(1).collect();
    if args == [inbox::MEMORY_RUN] {
        println!("{}", inbox::mib_for_an_endless_line());
    }
    if let [flag, calls] = &args[..]
        && flag == mcp::LONG_RUN
    {
        println!("{}", mcp::seconds_for_each_of(calls.parse().unwrap()));
    }
    // `cargo bench` adds `--bench`. Without it, this is `cargo test --all-targets`.
    if !args.iter().any(|arg| arg == "--bench") {
        return ExitCode::SUCCESS;
    }
    let (flags, filters): (Vec<_>, Vec<_>) = args.iter().partition(|arg| arg.starts_with('-'));
    let is_chosen =
        |name: &str| filters.is_empty() || filters.iter().any(|part| name.contains(*part));
    let chosen: Vec<_> = benchmarks
        .iter()
        .filter(|(name, ..)| is_chosen(name))
        .collect();
    if chosen.is_empty()
        || flags
            .iter()
            .any(|flag| *flag != "--bench" && *flag != "--check")
    {
        println!("usage: scripts/bench [--check] [PART OF A NAME]...");
        return ExitCode::from(2);
    }

    let mut all_met = true;
    println!("{:<40}{:>7}  {:<8}{:<8}medians", "", "ratio", "target", "");
    for (name, measure, target) in chosen {
        let outcome = measure();
        let is_met = target.is_met_by(outcome.ratio);
        all_met &= is_met;
        let (target, verdict) = (target.to_string(), if is_met { "met" } else { "MISSED" });
        println!(
            "{name:<40}{:>7.2}  {target:<8}{verdict:<8}{}",
            outcome.ratio, outcome.detail
        );
    }
    ExitCode::from(u8::from(
        !all_met && flags.iter().any(|flag| *flag == "--check"),
    ))
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    println!("the benchmarks need Linux");
    ExitCode::from(2)
}
