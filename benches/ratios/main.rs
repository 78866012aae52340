//! Each speed target as a ratio to a baseline that runs in turn with it. See `scripts/bench`.

#![allow(clippy::print_stdout, reason = "the table is the result")]

#[cfg(target_os = "linux")]
mod builtin;
#[cfg(target_os = "linux")]
mod check;
#[cfg(target_os = "linux")]
mod compile;
#[cfg(target_os = "linux")]
mod idle;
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
mod table;
#[cfg(target_os = "linux")]
mod terminal;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    use measure::Target::{AtLeast, AtMost};

    let benchmarks: [table::Benchmark; _] = [
        (
            "terminal turn: forking tmux / ours",
            terminal::turn,
            AtLeast(5.0),
        ),
        ("PTY turn: ours / expectrl", terminal::pty_turn, AtMost(4.0)),
        (
            "PTY turn: scrollback x10 / usual",
            terminal::turn_below_more_history,
            AtMost(1.5),
        ),
        (
            "PTY line: scrollback x10 / usual",
            terminal::line_of_more_history,
            AtMost(1.5),
        ),
        (
            "built-in turn: Go's floor / ours",
            builtin::turn,
            AtLeast(100.0),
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
            "inbox connection of 400 / of 40",
            inbox::connection_growth,
            AtMost(1.5),
        ),
        (
            "inbox frame of 100,000 / of 10,000",
            inbox::frame_growth,
            AtMost(1.5),
        ),
        (
            "stand-in round trip / cat",
            stand_in::on_the_runtime,
            AtMost(6.0),
        ),
        (
            "stand-in round trip by closure / cat",
            stand_in::by_closure,
            AtMost(6.0),
        ),
        ("staging a fake / copying it", staging::fake, AtMost(3.0)),
        (
            "staged file: of 1,000 / of 100",
            staging::ten_times_the_files,
            AtMost(1.5),
        ),
        (
            "30,000 files staged / cp -r and rm -r",
            staging::node_modules,
            AtMost(1.5),
        ),
        (
            "MCP first reply: ours / cat",
            mcp::launch_beside_cat,
            AtMost(6.0),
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
            AtLeast(0.7),
        ),
        (
            "MCP pipelined calls: ours / rmcp",
            mcp::calls_pipelined,
            AtLeast(0.7),
        ),
        (
            "MCP call of 100,000 / of 10,000",
            mcp::long_run,
            AtMost(1.1),
        ),
        ("Synaps check / its launches", check::synaps, AtMost(2.0)),
        ("byob check / its launches", check::byob, AtMost(2.0)),
        ("LIP check / its launch", check::lip, AtMost(2.0)),
        ("an idle wait: % of a core", idle::waits, AtMost(0.2)),
        (
            "clean build, fakesock: ours / wiremock",
            compile::fakesock,
            AtMost(0.7),
        ),
        (
            "clean build, default: ours / wiremock",
            compile::default_features,
            AtMost(2.5),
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
    table::run(&benchmarks)
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    println!("the benchmarks need Linux");
    ExitCode::from(2)
}
