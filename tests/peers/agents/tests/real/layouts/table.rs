//! The tables of cases, which are the `.txt` files beside this one.
//!
//! A case starts with `== KIND: what it shows`, and has a line of `PATH: TEXT` or `PATH -> TARGET`
//! for each file. KIND is the id of the rule that it breaks, `works` for what the agent forgives, or
//! `hidden` for what it loads and does not tell the model of. `<<a||b>>` is `a` in the broken plugin
//! and `b` in its mended twin. A plugin shows that it works by its `MARK`: it gets that word to the
//! model, or makes a file of that name.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use those after it.
const SHORTHANDS: [(&str, &str); 9] = [
    ("GROUP", r#"{"hooks": [HOOK]}"#),
    ("HOOK", r#"{"type": "command", "command": "TOUCH"}"#),
    ("SERVER", r#""command": "sh", "args": ["-c", "TOUCH"]"#),
    ("TOUCH", "touch SIGNS/MARK"),
    ("TEXT", r"---\nname: MARK\ndescription: A\n---\nText."),
    (
        "STANDARD",
        r#""$schema": "https://agent-plugins.org/schemas/1.0.0"#,
    ),
    ("BOM", "\u{feff}"),
    (r"\n", "\n"),
    (r"\r", "\r"),
];

/// One plugin, which has been written.
#[derive(Debug)]
pub struct Case {
    pub kind: &'static str,
    pub title: &'static str,
    pub is_broken: bool,
    pub name: String,
    pub root: PathBuf,
    /// Whether it shows itself by making a file.
    pub makes_a_file: bool,
}

impl Case {
    pub fn mark(&self) -> String {
        format!("mark-{}", self.name)
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }
}

/// Writes each plugin into `parent`. One that has no manifest gets the one that the table starts with.
pub fn write(table: &'static str, parent: &Path, signs: &Path) -> Vec<Case> {
    let (usual, rest) = table.split_once("== ").unwrap();
    let mut cases = Vec::new();
    for block in rest.split("\n== ") {
        let (head, files) = block.split_once('\n').unwrap();
        let (kind, title) = head.split_once(": ").unwrap();
        let has_its_own = ["plugin.json", "-extension.json"].map(|it| files.contains(it));
        let usual = if has_its_own == [false; 2] { usual } else { "" };
        let twins: &[_] = if kind.contains('.') {
            &[true, false]
        } else {
            &[false]
        };
        assert_eq!(twins.len() == 2, files.contains("<<"), "{head}");
        for &is_broken in twins {
            let name = format!("case{:03}", cases.len());
            let files = chosen(&format!("{usual}{files}"), is_broken);
            let case = Case {
                kind,
                title,
                is_broken,
                root: parent.join(&name),
                name,
                makes_a_file: ["GROUP", "HOOK", "SERVER", "TOUCH"]
                    .iter()
                    .any(|it| files.contains(it)),
            };
            for line in files.lines().filter(|it| !it.is_empty()) {
                let line =
                    (SHORTHANDS.iter()).fold(line.to_owned(), |line, (a, b)| line.replace(a, b));
                let line = line
                    .replace("MARK", &case.mark())
                    .replace("NAME", &case.name);
                put(&case.root, &line.replace("SIGNS", signs.to_str().unwrap()));
            }
            cases.push(case);
        }
    }
    cases
}

fn chosen(text: &str, is_broken: bool) -> String {
    let mut pieces = text.split("<<");
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let (choice, rest) = piece.split_once(">>").unwrap();
        let (broken, mended) = choice.split_once("||").unwrap();
        text + if is_broken { broken } else { mended } + rest
    })
}

fn put(root: &Path, line: &str) {
    let (path, rest) = line.split_once(' ').unwrap();
    let path = root.join(path.trim_end_matches(':'));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    match rest.strip_prefix("-> ") {
        Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
        None => fs::write(path, rest).unwrap(),
    }
}
