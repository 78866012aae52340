//! What it costs to end `rehearsal model`, beside what it cost to serve. See `scripts/bench`.

#![allow(clippy::print_stdout, reason = "the table is the result")]

#[cfg(target_os = "linux")]
#[path = "../../../benches/ratios/measure.rs"]
#[allow(dead_code, reason = "it has more kinds of target than this needs")]
mod measure;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
#[path = "../../../benches/ratios/table.rs"]
mod table;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    use measure::Target::AtMost;

    table::run(&[("model: ending / serving", model::ending, AtMost(1.0))])
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    println!("the benchmarks need Linux");
    ExitCode::from(2)
}
