//! What only a client over HTTP has to manage.

use std::time::Duration;

use rehearsal::fakeplugin::{Era, Fault, Mode, On};
use serde_json::json;

use crate::driver::Driver;
use crate::scenarios::{Client, LEGACY, TOKEN, assert_echoes};

pub fn reads_awkward_streams(client: Client) {
    let plugin = client.fake().start();
    let pause = Duration::from_millis(1);
    client.session(&plugin, |driver| {
        for faults in [
            vec![Fault::EventStream],
            vec![Fault::Crlf, Fault::DataLines],
            vec![Fault::Noise(": a comment\n\ndata:\n\n".into())],
            vec![Fault::EventStream, Fault::Split(pause)],
            vec![Fault::Drip { bytes: 4, pause }],
            vec![Fault::MissingLength],
            vec![Fault::Redirect("/mcp?moved".into())],
            vec![Fault::KeepOpen],
        ] {
            let before = plugin.fired().len();
            faults
                .iter()
                .for_each(|it| plugin.fault(On::any_tool().once(), it.clone()));
            assert_echoes(driver);
            assert_eq!(plugin.fired()[before..], faults);
        }
    });
}

pub fn resumes_a_stream(client: Client) {
    let plugin = client.fake().mode(Mode::StreamInterrupted).start();
    client.session(&plugin, assert_echoes);
    assert_eq!(plugin.calls("echo").len(), 1);
}

pub fn repeats_arguments_in_headers(client: Client) {
    let text = json!({"type": "string", "x-mcp-header": "Text"});
    let schema = json!({"type": "object", "properties": {"text": text}});
    let plugin = client
        .fake()
        .describe_tool("echo", "Echoes", schema)
        .start();
    client.session(&plugin, |driver| {
        driver.run("tools", json!({}));
        assert_echoes(driver);
    });
    assert_eq!(
        plugin.calls("echo")[0].headers["mcp-param-text"],
        "=?base64?NSDigqwK?="
    );
}

pub fn falls_back_to_a_session(client: Client) {
    let empty_400 = client
        .fake()
        .fault(On::method("server/discover"), Fault::Status(400));
    for plugin in [client.fake().era(Era::Legacy).start(), empty_400.start()] {
        let mut driver = Driver::start(client.sdk, "auto", &[plugin.url(), TOKEN]);
        assert_eq!(driver.outcome(), Ok(json!(LEGACY)));
        assert_echoes(&mut driver);
        assert!(driver.close().success());
    }
}
