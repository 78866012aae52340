//! The small program behind stand-ins, keepers and the sweeper. The library embeds it, so it uses
//! nothing but `std`.

// Rust's own start-up opens /dev/null on closed standard fds and ignores SIGPIPE. A stand-in has
// to see, and pass on, what it was really given.
#![cfg_attr(unix, no_main)]

#[cfg(unix)]
mod family;
#[cfg(unix)]
mod keeper;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
#[path = "../src/shared/mod.rs"]
mod shared;
#[cfg(unix)]
mod sweeper;
#[cfg(unix)]
mod sys;
#[cfg(unix)]
mod terminal;

#[cfg(unix)]
fn run(argv: Vec<std::ffi::OsString>, fds: sys::InheritedFds) -> std::io::Result<()> {
    use shared::protocol::role;
    // A pane's keeper is started by tmux, which cannot choose argv[0] but by the file's name.
    let name = argv.first().map(std::path::Path::new);
    match name.and_then(|path| path.file_name()?.to_str()) {
        Some(role::KEEPER) => keeper::run(&argv[1..], fds),
        Some(role::TERMINAL_KEEPER) => {
            sys::leave_session().and_then(|()| keeper::run(&argv[1..], fds))
        }
        Some(role::PANE_KEEPER) => keeper::run_in_pane(&argv[1..], fds),
        Some(role::SWEEPER) => sweeper::run(fds),
        // The child that a stand-in leaves behind: it holds the pipes until it is killed.
        Some(role::LINGERER) => loop {
            std::thread::park();
        },
        _ => relay::run(argv, fds),
    }
}

#[cfg(not(unix))]
fn main() {}
