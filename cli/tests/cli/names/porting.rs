//! The names that `docs/porting.md` sends people to, held to `api/rust.txt`.

use std::fs::read_to_string;

use super::{CHECKOUT, Names};

/// The full path of every item and member.
fn public_paths() -> Names {
    let listing = read_to_string(format!("{CHECKOUT}/api/rust.txt")).unwrap();
    let (mut paths, mut item) = (Names::new(), "");
    for line in listing.lines() {
        if line.starts_with(' ') {
            let member = line.split_once("fn ").map_or(line.trim(), |(_, rest)| rest);
            let name = member
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .next();
            paths.insert(format!("{item}::{}", name.unwrap()));
        } else {
            item = line.split(": ").next().unwrap();
            paths.insert(item.into());
        }
    }
    paths
}

fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn every_name_in_the_guide_exists() {
    let guide = read_to_string(format!("{CHECKOUT}/docs/porting.md")).unwrap();
    let (paths, mut missing) = (public_paths(), Vec::new());
    let sections = Vec::from_iter(guide.split("\n## ").skip(1));
    assert!(!sections.is_empty());
    for section in sections {
        let module = code_spans(section).find_map(|it| it.strip_prefix("rehearsal::"));
        let module = module.unwrap_or_else(|| panic!("no module is named in {section}"));
        let ours = section.lines().filter_map(|row| row.split(" | ").nth(1));
        let wanted = ours
            .flat_map(code_spans)
            .map(|name| format!("{module}::{name}"));
        missing.extend(wanted.filter(|path| !paths.contains(path)));
    }
    assert_eq!(missing, [""; 0]);
}
