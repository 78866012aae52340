//! The server through plain sockets. `tests/peers/model` has the vendors' SDKs.

#![cfg(unix)]

mod agents;
mod client;
mod failures;
mod faults;
mod files;
mod http;
mod limits;
mod records;
mod refusals;
mod scripts;
mod strangers;
mod verdicts;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rehearsal_fakemodel::Api;

const APIS: [Api; 4] = [Api::Anthropic, Api::Responses, Api::Chat, Api::Gemini];

#[track_caller]
fn panic_text(work: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(work)).expect_err("it did not panic");
    rehearsal_support::workers::panic_text(&*panic)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
