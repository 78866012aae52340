use std::time::Duration;

use rehearsal_support::{Gate, random_hex};

use crate::panic_of;

#[test]
fn a_gate_admits_the_next_when_a_slot_is_dropped() {
    let name = random_hex(16).unwrap();
    let gate = Gate::new(&name, 2);
    let (_first, second) = (gate.acquire().block(), gate.acquire().block());
    let error = gate
        .acquire()
        .within(Duration::ZERO)
        .fallible()
        .block()
        .unwrap_err();
    let expected = format!("gate {name:?}: wanted a slot within 0ns, but others held its 2 slots");
    assert_eq!(error.to_string(), expected);
    let third = gate.acquire();
    drop(second);
    drop(third.block());
}

#[test]
fn a_gate_that_makes_no_sense_is_refused() {
    assert!(panic_of(|| drop(Gate::new("../x", 1))).contains("a name is 1 to 200 letters"));
    let named = |len| Gate::try_new(random_hex(len).unwrap(), 1);
    assert!(named(0).is_err() && named(201).is_err());
    drop(named(200).unwrap().acquire().block());
    assert!(panic_of(|| drop(Gate::new("x", 0))).contains("with no slot"));
}
