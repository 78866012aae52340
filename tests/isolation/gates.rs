use std::fs;
use std::time::Duration;

use rehearsal::{Gate, Scratch};

use crate::subprocess::{Running, inner_test, pause, tell};

fn gate(dir: &std::path::Path, slots: usize) -> Gate {
    Gate::new(dir.file_name().unwrap().to_str().unwrap(), slots)
}

#[test]
fn eight_processes_pass_a_gate_of_two_two_at_a_time() {
    let command = inner_test(|| {
        let dir = std::env::current_dir().unwrap();
        let slot = gate(&dir, 2).acquire();
        tell("queued");
        let _slot = slot.within(Duration::from_secs(60)).block();
        let inside = dir.join(std::process::id().to_string());
        fs::write(&inside, "").unwrap();
        pause();
        assert!(fs::read_dir(&dir).unwrap().count() <= 2);
        fs::remove_file(inside).unwrap();
    });
    let dir = Scratch::new("gate");
    let start = |index: usize| {
        // Not even the temporary directory is shared.
        let tmp = ["/tmp", "/var/tmp"][index % 2];
        let mut test = Running::start(command().current_dir(&dir).env("TMPDIR", tmp));
        test.next_fact();
        test
    };
    let tests: Vec<Running> = (0..8).map(start).collect();
    let path = dir.path().to_owned();
    rehearsal::eventually("two inside", move || {
        fs::read_dir(&path).unwrap().count() == 2
    })
    .block();
    assert!(
        gate(dir.path(), 2)
            .acquire()
            .within(Duration::ZERO)
            .fallible()
            .block()
            .is_err()
    );
    std::thread::scope(|scope| {
        for test in tests {
            scope.spawn(|| test.finish());
        }
    });
}

#[test]
fn a_killed_holder_frees_its_slot() {
    let command = inner_test(|| {
        let _slot = gate(&std::env::current_dir().unwrap(), 1).acquire().block();
        tell("inside");
        pause();
    });
    let dir = Scratch::new("gate");
    let mut holder = Running::start(command().current_dir(&dir));
    holder.next_fact();
    let gate = gate(dir.path(), 1);
    assert!(
        gate.acquire()
            .within(Duration::ZERO)
            .fallible()
            .block()
            .is_err()
    );
    let slot = gate.acquire();
    holder.kill();
    drop(slot.block());
}
