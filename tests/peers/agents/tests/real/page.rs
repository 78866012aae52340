//! The page of a report, in Chromium.

use std::process::Command;
use std::time::Duration;

use rehearsal::Scratch;
use rehearsal::agents::Output;
use rehearsal::scenario::Suite;
use serde_json::{Value, json};

use crate::pinned;

const MARKUP: &str = "</pre><img src=x onerror=alert(1)><script>document.title='ran'</script>";
const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../fixtures/plugins/kit");

/// It looks at the page in a frame, and leaves what it finds as its own text.
const LOOK: &str = r#"<iframe src="report.html" width="1200" height="800"></iframe><script>
onload = () => {
  const frame = frames[0], all = (selector) => [...frame.document.querySelectorAll(selector)];
  const shown = () => all(".case").filter((it) => it.offsetHeight).map((it) => it.querySelector("h3").innerText);
  const light = (colour) => colour.match(/\d+/g).slice(0, 3).reduce((sum, it, at) =>
    sum + [0.2126, 0.7152, 0.0722][at] * ((it / 255 + 0.055) / 1.055) ** 2.4, 0.05);
  const contrast = (it) => {
    const { color, backgroundColor } = frame.getComputedStyle(it);
    return Math.exp(Math.abs(Math.log(light(color) / light(backgroundColor))));
  };
  const found = {
    isDark: light(frame.getComputedStyle(frame.document.body).backgroundColor) < 0.5,
    leastContrast: Math.min(...all("body, header, .badge, .cause, .failure").map(contrast)),
    foreign: all("img, script, link, iframe").length,
    firstScreen: all("h1, .cause").filter((it) => it.getBoundingClientRect().bottom < 400).map((it) => it.innerText),
    before: shown(),
  };
  all("a.badge.pass").at(-1).click();
  found.after = shown();
  found.timeline = all(".case:target li > b").map((it) => it.innerText);
  found.text = frame.document.querySelector(".case:target").innerText;
  document.body.textContent = JSON.stringify(found).replace(/[<>&]/g, (it) => `\\u00${it.charCodeAt().toString(16)}`);
};
</script>"#;

fn look(dir: &Scratch, is_dark: bool) -> Value {
    let mut chromium = Command::new("chromium");
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
        --allow-file-access-from-files --no-sandbox --dump-dom";
    chromium
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", dir.path())
        .env("TMPDIR", dir.path());
    chromium.args(flags.split(' ')).arg(format!(
        "--blink-settings=preferredColorScheme={}",
        u8::from(!is_dark)
    ));
    let output = Output::of(
        chromium.arg(dir.path().join("look.html")),
        "",
        Duration::from_secs(90),
    )
    .block();
    let body = output
        .stdout
        .split_once("<body>")
        .and_then(|it| it.1.split_once("</body>"));
    body.and_then(|it| it.0.parse().ok())
        .unwrap_or_else(|| panic!("{output}"))
}

#[test]
fn it_shows_a_failure_first_in_light_and_dark_and_text_stays_text() {
    pinned::isolate();
    let dir = Scratch::new("page");
    let turn =
        json!({"prompt": "Save the key", "model": [{"shell": "echo KEY=1"}, {"text": MARKUP}]});
    let cases = json!([
        {"name": format!("case {MARKUP}"), "steps": [{"run": "true", "expect": {"stdout": MARKUP}}]},
        {"name": "case of a turn", "steps": [turn]},
    ]);
    let file = dir.path().join("a.rehearsal.yaml");
    std::fs::write(
        &file,
        json!({"plugin": KIT, "agents": "claude", "cases": cases}).to_string(),
    )
    .unwrap();
    let report = Suite::new()
        .env("PATH", pinned::path())
        .file(file)
        .filter("case")
        .fail_under(0.0)
        .run();
    std::fs::write(dir.path().join("report.html"), report.html()).unwrap();
    std::fs::write(dir.path().join("look.html"), LOOK).unwrap();

    for is_dark in [false, true] {
        let found = look(&dir, is_dark);
        let text = |pointer| {
            found
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_else(|| panic!("{found}"))
        };
        assert_eq!(
            [&found["isDark"], &found["foreign"]],
            [&json!(is_dark), &json!(0)]
        );
        assert!(found["leastContrast"].as_f64().unwrap() >= 4.5, "{found}");
        assert_eq!(text("/firstScreen/0"), "Failed");
        assert!(
            text("/firstScreen/1").contains(&format!("stdout: wanted \"{MARKUP}\"")),
            "{found}"
        );
        assert_eq!(
            [&found["before"], &found["after"]].map(|it| it.as_array().unwrap().len()),
            [1, 2]
        );
        assert!(
            text("/before/0").contains(MARKUP) && text("/text").contains(MARKUP),
            "{found}"
        );
        assert_eq!(
            found["timeline"],
            json!(["prompt", "hook", "hook", "tool", "reply"])
        );
    }
}
