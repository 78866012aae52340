use rehearsal::Scratch;
use rehearsal::fakeplugin::lip::{Connector, FakeBackend};
use rehearsal::staging::lip::materialize_example_config;

use crate::subprocess::{inner_test, stderr};

fn stage(config: &str) {
    let dir = Scratch::new("config");
    let source = dir.path().join("config.yaml");
    std::fs::write(&source, config).unwrap();
    assert!(materialize_example_config(source).root().is_some());
}

#[test]
fn the_size_of_a_config_can_be_raised_as_the_refusal_says() {
    let command = inner_test(|| {
        let config = "plugins: {backends: [{id: local-stub}]}\n---\n";
        let size: usize = std::env::var("SIZE").unwrap().parse().unwrap();
        stage(&(config.to_owned() + &" ".repeat(size - config.len())));
    });
    let run = |size: usize, mib, passes| {
        let size = size.to_string();
        let variables = [("SIZE", &*size), ("REHEARSAL_FILE_MIB", mib)];
        stderr(command().envs(variables), passes)
    };
    for (limit, mib) in [(16 << 20, ""), (1 << 20, "1")] {
        let text = run(limit + 1, mib, false);
        let refusal = format!("over the limit of {limit} bytes; REHEARSAL_FILE_MIB raises it");
        assert!(text.contains(&refusal), "{text}");
    }
    // The copy gains a few lines, and it has to fit too.
    run((1 << 20) - 1024, "1", true);
    run((1 << 20) + 1, "2", true);
}

#[test]
fn nesting_can_be_raised_as_the_refusal_says_and_the_deepest_fits_a_small_stack() {
    let command = inner_test(|| {
        let deepest = || {
            let nested = |depth| format!("{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
            // The alias has the editor copy, compare and write out the whole depth.
            let plugins = format!("{{backends: [{{id: local-stub}}], a: {}}}", nested(253));
            stage(&format!("plugins: &all {plugins}\ncopy: *all\n"));
            let stub = FakeBackend::builder()
                .connector(Connector::LocalStub)
                .start();
            stub.configure("local-stub", &nested(255)).unwrap();
        };
        // Half of what a test's thread has.
        let thread = std::thread::Builder::new().stack_size(1 << 20);
        thread.spawn(deepest).unwrap().join().unwrap();
    });
    let text = stderr(&mut command(), false);
    let refusal = "nested deeper than the limit of 128; REHEARSAL_NESTING raises it";
    assert!(text.contains(refusal), "{text}");
    stderr(command().env("REHEARSAL_NESTING", "255"), true);
}
