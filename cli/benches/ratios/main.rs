//! The speed of commands that are run whole. See `scripts/bench`.

#![allow(clippy::print_stdout, reason = "the table is the result")]

#[cfg(target_os = "linux")]
mod check;
#[cfg(target_os = "linux")]
#[path = "../../../benches/ratios/measure.rs"]
#[allow(dead_code, reason = "it has more kinds of target than this needs")]
mod measure;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
mod scenario;
#[cfg(target_os = "linux")]
#[path = "../../../benches/ratios/table.rs"]
mod table;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    use measure::Target::AtMost;

    table::run(&[
        (
            "lone cases of a Python hook / bare",
            scenario::python_hooks,
            AtMost(1.5),
        ),
        (
            "lone cases of a shell hook / bare",
            scenario::shell_hooks,
            AtMost(1.5),
        ),
        (
            "lone case: of 10,000 / of 1,000",
            scenario::ten_times_the_cases,
            AtMost(1.2),
        ),
        ("model: ending / serving", model::ending, AtMost(1.0)),
        (
            "static check of a plugin / agnix",
            check::one_plugin,
            AtMost(1.0),
        ),
        (
            "static check of 200 plugins / agnix",
            check::a_marketplace,
            AtMost(1.0),
        ),
        (
            "static check: plugin of 2,000 / of 200",
            check::ten_times_the_plugins,
            AtMost(1.2),
        ),
    ])
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    println!("the benchmarks need Linux");
    ExitCode::from(2)
}
