//! A scratch home with a table's plugins, in which an agent is started with no driver in between.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rehearsal::Scratch;
use rehearsal::agents::Output;
use rehearsal::fakemodel::{FakeModel, Reply};

use super::table::{self, Case};
use crate::pinned::{self, PATIENCE};

pub struct Bench {
    pub agent: &'static str,
    pub cases: Vec<Case>,
    pub model: FakeModel,
    dir: Scratch,
}

impl Bench {
    /// `plugins` is the folder within the home that they are written into.
    pub fn new(agent: &'static str, table: &'static str, plugins: &str) -> Self {
        let (model, dir) = (pinned::model(), Scratch::new("layouts"));
        let [project, signs] = ["project", "signs"].map(|it| dir.path().join(it));
        for it in [&project, &signs] {
            fs::create_dir(it).unwrap();
        }
        let cases = table::write(table, &dir.path().join(plugins), &signs);
        Self {
            agent,
            cases,
            model,
            dir,
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    pub fn write(&self, path: &str, text: impl ToString) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text.to_string()).unwrap();
    }

    /// Those that are plugins, and no marketplaces.
    pub fn plugins(&self) -> impl Iterator<Item = &Case> {
        self.cases
            .iter()
            .filter(|it| !it.kind.ends_with(".marketplace"))
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(pinned::bin().join(self.agent));
        command
            .env_clear()
            .env("PATH", pinned::path())
            .env("HOME", self.dir.path());
        command.args(args).current_dir(self.path("project"));
        command
    }

    /// Scripts a turn whose one shell call lasts until each sound plugin has made its file, since an
    /// agent need not wait for a server. It gives up in time for the test to say which has not.
    pub fn script_a_turn(&self) {
        let sound = self.plugins().filter(|it| it.makes_a_file && !it.is_broken);
        let marks = Vec::from_iter(sound.map(Case::mark)).join(" ");
        let wait =
            format!("cd ../signs; for m in {marks}; do until test -e $m; do sleep 0.1; done; done");
        self.write("wait.sh", wait);
        self.model.add([
            Reply::shell("timeout 20 sh ../wait.sh"),
            Reply::text("Done."),
        ]);
    }

    /// The names of the files that plugins have made, and all that the model was sent.
    pub fn signs(&self) -> String {
        let files = fs::read_dir(self.path("signs")).unwrap();
        let files = files.map(|it| it.unwrap().file_name().into_string().unwrap());
        let first = self.model.requests().into_iter().take(1);
        Vec::from_iter(files.chain(first.map(|it| it.body.to_string()))).join("\n")
    }

    /// The marks of the marketplaces from which a plugin can be installed.
    pub fn installable(&self, run: impl Fn(&[&str]) -> Output, install: &str) -> String {
        let shops = self
            .cases
            .iter()
            .filter(|it| it.kind.ends_with(".marketplace"));
        let working = shops.filter(|it| {
            run(&["plugin", "marketplace", "add", it.root.to_str().unwrap()]).success()
                && run(&["plugin", install, &format!("{0}@{0}", it.name)]).success()
        });
        String::from_iter(working.map(Case::mark))
    }
}

pub fn run(command: &Command) -> Output {
    Output::of(command, "", 2 * PATIENCE).block()
}

#[track_caller]
pub fn succeed(output: Output) -> Output {
    assert!(output.success(), "{output}");
    output
}
