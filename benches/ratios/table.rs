//! Running the chosen benchmarks, and printing each ratio beside its target.

use std::process::ExitCode;

use crate::measure::{Outcome, Target};

pub(crate) type Benchmark = (&'static str, fn() -> Outcome, Target);

pub(crate) fn run(benchmarks: &[Benchmark]) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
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
    let mut all_met = true;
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
