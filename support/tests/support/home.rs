use std::fs;
use std::path::Path;
use std::process::Command;

use rehearsal_support::Scratch;
use rehearsal_support::home::{self, Home, Variables};

fn variables<const N: usize>(pairs: [(&str, &Path); N]) -> Variables {
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

/// What `script` prints with `env` and this test's `PATH`.
fn printed(script: &str, env: &Variables) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env_clear().envs(env);
    let output = shell
        .env("PATH", std::env::var_os("PATH").unwrap())
        .output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_what_is_installed_or_chosen_is_passed_on() {
    let (real, home) = (Scratch::new("real"), Scratch::new("home"));
    let at = |below| real.path().join(below);
    for folder in [".rustup", ".pyenv", "data/mise", ".npm"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    let outer = variables([
        ("HOME", real.path()),
        ("XDG_DATA_HOME", &at("data")),
        ("PYENV_ROOT", Path::new("/opt/pyenv")),
        ("RUSTUP_HOME", Path::new("")),
        ("ASDF_NODEJS_VERSION", Path::new("22")),
        ("MISE_GITHUB_TOKEN", Path::new("secret")),
        ("API_VERSION", Path::new("2")),
    ]);
    let expected = variables([
        ("HOME", home.path()),
        ("MISE_DATA_DIR", &at("data/mise")),
        ("PYENV_ROOT", Path::new("/opt/pyenv")),
        ("RUSTUP_HOME", &at(".rustup")),
        ("ASDF_NODEJS_VERSION", Path::new("22")),
    ]);
    assert_eq!(home::prepare(home.path(), &outer).unwrap(), expected);
}

#[test]
fn no_real_home_is_needed() {
    let home = Scratch::new("home");
    let prepared = home::prepare(home.path(), &Variables::new()).unwrap();
    assert_eq!(prepared, variables([("HOME", home.path())]));
}

#[test]
fn writes_to_the_home_and_its_xdg_folders_miss_the_real_ones() {
    let real = Scratch::new("real");
    fs::write(real.path().join(".tool-versions"), "nodejs 22\n").unwrap();
    let config = real.path().join("config");
    let mut env = variables([("HOME", real.path()), ("XDG_CONFIG_HOME", &config)]);
    let home = Home::try_new(&env).unwrap();
    home.apply(&mut env);
    let script =
        r#"cat ~/.tool-versions; : >~/.tool-versions; mkdir "${XDG_CONFIG_HOME:-$HOME/.config}""#;
    assert_eq!(printed(script, &env), "nodejs 22\n");
    assert!(home.path().join(".config").is_dir() && !config.exists());
    let versions = fs::read_to_string(real.path().join(".tool-versions"));
    assert_eq!(versions.unwrap(), "nodejs 22\n");
}

#[test]
fn python_finds_the_packages_of_the_user() {
    let (real, home) = (Scratch::new("real"), Scratch::new("home"));
    let outer = variables([("HOME", real.path())]);
    let site = printed("python3 -c 'import site; print(site.USER_SITE)'", &outer);
    let site = Path::new(site.trim_end());
    fs::create_dir_all(site).unwrap();
    fs::write(site.join("mine.py"), "print('found')").unwrap();
    let env = home::prepare(home.path(), &outer).unwrap();
    assert_eq!(printed("python3 -c 'import mine'", &env), "found\n");
}

#[test]
fn the_compiler_that_built_this_test_still_runs() {
    let (outer, home) = (std::env::vars_os().collect(), Scratch::new("home"));
    let env = home::prepare(home.path(), &outer).unwrap();
    assert_eq!(printed("rustc -V", &env), printed("rustc -V", &outer));
}
