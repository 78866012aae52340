//! The files that the manual shows.

use super::{FILE, Project};

const README: &str = include_str!("../../../../README.md");
const SCENARIOS: &str = include_str!("../../../../docs/scenarios.md");

fn first_file(page: &str) -> &str {
    page.split_once("```yaml\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
}

#[test]
fn its_files_are_read_and_their_lone_cases_pass() {
    let project = Project::kit().file(FILE, first_file(README));
    project.lone().assert(0, &["secrets stay out", "1 passed"]);
    project
        .file(FILE, first_file(SCENARIOS))
        .lone()
        .assert(0, &["6 passed"]);
}
