//! What passes between an agent and one launch of an MCP server.

use std::process::ExitStatus;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::hooks::is_shutdown;

/// Of what the server printed, so much is shown.
const TAIL: usize = 2000;
const LONGEST_MESSAGE: usize = 64 << 20;
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Default)]
pub(super) struct Exchange {
    /// The lines under way to the server and from it.
    lines: [Vec<u8>; 2],
    /// The ids and methods of the agent's requests that have no answer yet.
    pending: Vec<(Value, String)>,
    /// Whether the last list of tools had another page.
    has_more_tools: bool,
    pub(super) tools: Vec<Value>,
    /// How many pages of tools it has given.
    pub(super) lists: usize,
    /// The end of its stderr and, until it has answered, of its stdout.
    tails: [Vec<u8>; 2],
    pub(super) has_answered: bool,
    /// The error that it gave in place of its tools.
    pub(super) refusal: Option<Value>,
    pub(super) is_input_closed: bool,
}

#[derive(Deserialize)]
struct Message {
    id: Value,
    method: Option<String>,
    result: Option<IgnoredAny>,
    error: Option<Value>,
}

impl Exchange {
    pub(super) fn passed(&mut self, fd: usize, bytes: &[u8]) {
        if fd == 2 || (fd == 1 && !self.has_answered) {
            let tail = &mut self.tails[fd - 1];
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(TAIL));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let Some(line) = self.lines.get_mut(fd) else {
                return;
            };
            if line.len() < LONGEST_MESSAGE {
                line.extend(piece);
            }
            if piece.ends_with(b"\n")
                && let line = std::mem::take(line)
                && let Ok(message) = serde_json::from_slice(&line)
            {
                self.take_in(fd == 0, message, &line);
            }
        }
    }

    fn take_in(&mut self, is_from_agent: bool, message: Message, line: &[u8]) {
        let asked = self.pending.iter().position(|(id, _)| *id == message.id);
        match (is_from_agent, message.method, asked) {
            (true, Some(method), _) => self.pending.push((message.id, method)),
            (false, None, Some(index)) => {
                let (_, method) = self.pending.remove(index);
                self.has_answered |= message.result.is_some();
                if method == "tools/list" {
                    self.refusal = (message.error).filter(|it| it["code"] != METHOD_NOT_FOUND);
                    let answer: Value = serde_json::from_slice(line).unwrap_or_default();
                    self.take_in_tools(&answer["result"]);
                }
            }
            _ => {}
        }
    }

    fn take_in_tools(&mut self, page: &Value) {
        if !std::mem::replace(&mut self.has_more_tools, page["nextCursor"].is_string()) {
            self.tools.clear();
        }
        let tools = page["tools"].as_array().into_iter().flatten();
        self.tools
            .extend(tools.filter(|it| it["name"].is_string()).cloned());
        self.lists += 1;
    }

    /// The request that it owes an answer to. One that subscribes stays open by design.
    pub(super) fn owed(&self) -> Option<&str> {
        let mut methods = self.pending.iter().map(|(_, method)| method.as_str());
        methods.rfind(|&method| method != "subscriptions/listen")
    }

    /// Says how the server died, unless it never loaded or was told to end.
    pub(super) fn death(&self, status: ExitStatus) -> Option<String> {
        let during = self.owed().map(|method| format!(" during {method}"));
        let is_shut_down = is_shutdown(status) && during.is_none();
        (self.has_answered && !is_shut_down).then(|| {
            let (during, printed) = (during.unwrap_or_default(), self.printed());
            format!("ended ({status}){during}{printed}")
        })
    }

    /// What it printed besides answers, to follow a sentence.
    pub(super) fn printed(&self) -> String {
        let tails = ["stdout", "stderr"].iter().zip(&self.tails);
        let shown = tails
            .skip(self.has_answered.into())
            .map(|(name, bytes)| (name, String::from_utf8_lossy(bytes)))
            .filter(|(_, text)| !text.trim().is_empty());
        String::from_iter(shown.map(|(name, text)| match text.trim() {
            text if text.contains('\n') => format!("; {name}:\n{text}\n"),
            line => format!("; {name}: {line:?}"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASKED: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\"}\n";

    #[test]
    fn pages_of_tools_add_up_and_a_new_list_replaces_them() {
        let mut exchange = Exchange::default();
        let mut list = |page: &str| {
            exchange.passed(0, b"{\"id\":1,\"method\":\"tools/list\"}\n");
            exchange.passed(1, format!("{{\"id\":1,\"result\":{page}}}\n").as_bytes());
            String::from_iter(exchange.tools.iter().filter_map(|it| it["name"].as_str()))
        };
        assert_eq!(
            list(r#"{"tools": [{"name": "a"}], "nextCursor": "2"}"#),
            "a"
        );
        assert_eq!(list(r#"{"tools": [{"name": "b"}]}"#), "ab");
        assert_eq!(list(r#"{"tools": [{"name": "c"}]}"#), "c");
    }

    #[test]
    fn only_a_result_for_a_request_of_the_agents_is_an_answer() {
        for (printed, is_answer) in [
            (r#"{"id": 1, "result": {}}"#, true),
            (r#"{"step":"migrate","result":"failed"}"#, false),
            (r#"{"id":2,"result":{}}"#, false),
            (r#"{"id":"1","result":{}}"#, false),
            (r#"{"id":1,"error":{"message":"no \"result\""}}"#, false),
            (r#"log: {"id":1,"result":{}}"#, false),
        ] {
            let mut exchange = Exchange::default();
            exchange.passed(0, ASKED.as_bytes());
            for byte in format!("starting\n{printed}\r\n").bytes() {
                exchange.passed(1, &[byte]);
            }
            assert_eq!(exchange.has_answered, is_answer, "{printed}");
        }
    }
}
