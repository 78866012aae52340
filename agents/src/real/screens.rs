//! The specs' marks, against screens that the real agents showed.

use std::path::Path;

use crate::RealAgent;
use crate::driver::View;

#[test]
fn each_captured_screen_is_read_as_its_name_says() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/real/screens");
    let mut seen = 0;
    for path in crate::driver::config::find(&dir, "*.txt") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let [binary, wanted, ..] = name.split('.').collect::<Vec<_>>()[..] else {
            panic!("{name} is not AGENT.STATE[.DETAIL]");
        };
        let agent = RealAgent::ALL
            .iter()
            .find(|agent| agent.0.vendor.binary == binary)
            .unwrap();
        let view = View::new(&agent.0.tui, &std::fs::read_to_string(&path).unwrap());
        let state = match view.dialog() {
            _ if view.shows(agent.0.tui.login) => "login".into(),
            _ if view.asks_permission() => "permission".into(),
            Some(keys) => format!("dialog-{}", keys.join("-")),
            None if view.is_busy() => "busy".into(),
            None if view.is_idle() && view.shows(agent.0.tui.empty) => "idle".into(),
            None => "neither".into(),
        };
        assert_eq!(state, wanted, "{name}");
        seen += 1;
    }
    assert!(seen > 40, "{seen}");
}
