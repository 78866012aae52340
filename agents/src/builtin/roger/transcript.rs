//! RogerRoger's transcript: writing it, and what the protocol asks about it.

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, random_uuid};
use serde_json::{Value, json};

use super::KIND;
use crate::builtin::conversation::Speaker;
use crate::builtin::now;

const SUMMARY_BYTES: usize = 100;

pub(super) fn line(speaker: Speaker, text: &str) -> Result<Value, Error> {
    let content = match speaker {
        Speaker::User => json!(text),
        Speaker::Assistant => json!([text_block(text)]),
    };
    Ok(json!({
        "type": speaker.name(),
        "uuid": random_uuid()?,
        "timestamp": now(),
        "message": {"content": content},
    }))
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The reply by which a transcript tells of a new file.
pub(super) fn created(path: &str) -> String {
    format!("Created {path}.")
}

/// The lines that are not blank. Positions count these.
pub(super) struct Transcript(Vec<serde_json::Result<Value>>);

impl Transcript {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| !line.is_empty());
        Self(lines.map(serde_json::from_slice).collect())
    }

    pub(super) fn position(&self) -> usize {
        self.0.len()
    }

    /// Passes over what is not JSON, since the last line may be half written.
    fn said_by(&self, speaker: Speaker, offset: usize) -> impl Iterator<Item = &Value> {
        let lines = self.0.iter().skip(offset).flatten();
        lines.filter(move |line| line["type"] == speaker.name())
    }

    pub(super) fn prompts(&self, offset: usize) -> Vec<&str> {
        (self.said_by(Speaker::User, offset).filter_map(prompt)).collect()
    }

    pub(super) fn files(&self, offset: usize) -> Vec<&str> {
        let mut files = Vec::new();
        for line in self.said_by(Speaker::Assistant, offset) {
            if let [reply] = replies(line)[..]
                && let Some(path) = reply.strip_prefix("Created ")
                && let Some(path) = path.strip_suffix('.')
                && !(path.is_empty() || path.contains(char::is_whitespace) || files.contains(&path))
            {
                files.push(path);
            }
        }
        files
    }

    /// The start of the first prompt.
    pub(super) fn summary(&self) -> Option<String> {
        let first = *self.prompts(0).first()?;
        Some(match first.floor_char_boundary(SUMMARY_BYTES) {
            end if end < first.len() => format!("{}...", &first[..end]),
            _ => first.to_owned(),
        })
    }

    /// The whole of it in the host's own format.
    pub(super) fn compact(&self, host_version: &str) -> Result<String, Error> {
        let mut compact = String::new();
        for (number, line) in (1..).zip(&self.0) {
            let line = (line.as_ref()).context(|| format!("entry {number} is not JSON"))?;
            let (content, id): (Vec<Value>, _) = match line["type"].as_str() {
                Some("user") => {
                    let block = prompt(line).map(|text| json!({"text": text}));
                    (Vec::from_iter(block), None)
                }
                Some("assistant") => {
                    let blocks = replies(line).into_iter().map(text_block);
                    (blocks.collect(), text(&line["uuid"]))
                }
                _ => continue,
            };
            if content.is_empty() {
                return Err(setup(format!("entry {number} has no text")));
            }
            let mut entry = json!({
                "v": 1,
                "agent": KIND.name(),
                "cli_version": host_version,
                "type": line["type"],
                "content": content,
            });
            for (key, value) in [("ts", text(&line["timestamp"])), ("id", id)] {
                if let Some(value) = value {
                    entry[key] = value.into();
                }
            }
            compact += &format!("{entry}\n");
        }
        if compact.is_empty() {
            Err(setup("the transcript has no prompt or reply"))
        } else {
            Ok(compact)
        }
    }
}

/// A string that is not empty.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn prompt(line: &Value) -> Option<&str> {
    text(&line["message"]["content"])
}

fn replies(line: &Value) -> Vec<&str> {
    let blocks = line["message"]["content"].as_array().into_iter().flatten();
    let blocks = blocks.filter(|block| block["type"] == "text");
    blocks.filter_map(|block| text(&block["text"])).collect()
}

/// Whole lines, as many as fit in `limit` bytes. A longer line is a chunk of its own.
pub(super) fn chunks(bytes: &[u8], limit: usize) -> Vec<Vec<u8>> {
    let mut chunks: Vec<Vec<u8>> = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match chunks.last_mut() {
            Some(last) if last.len() + line.len() <= limit => last.extend(line),
            _ => chunks.push(line.to_vec()),
        }
    }
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{damaged, pick};

    #[test]
    fn any_transcript_reads_the_same_in_chunks_as_whole() {
        let mut rng = fastrand::Rng::with_seed(14);
        let lines = [
            line(Speaker::User, "é").unwrap(),
            line(Speaker::Assistant, "Created é.").unwrap(),
        ];
        for _ in 0..100 {
            let mut text = String::new();
            for whole in lines.iter().cycle().take(rng.usize(..6)) {
                let line = damaged(&mut rng, &["type", "user", "text", ""], whole);
                text += &format!("{line}{}", pick(&mut rng, &["\n", "\r\n", "\n \n", ""]));
            }
            let (whole, limit) = (Transcript::parse(text.as_bytes()), rng.usize(1..400));
            let cut = chunks(text.as_bytes(), limit);
            assert_eq!(cut.concat(), text.as_bytes());
            let parts = Vec::from_iter(cut.iter().map(|chunk| Transcript::parse(chunk)));
            assert_eq!(
                Vec::from_iter(parts.iter().flat_map(|part| part.prompts(0))),
                whole.prompts(0),
                "{limit}: {text}"
            );
            assert_eq!(
                parts.iter().map(Transcript::position).sum::<usize>(),
                whole.position(),
                "{limit}: {text}"
            );
            assert!(
                whole.files(0).iter().all(|&path| path == "é")
                    && whole.files(whole.position()).is_empty(),
                "{text}"
            );
            assert!(
                whole
                    .compact("1")
                    .map_or(true, |compact| compact.lines().count() <= whole.position()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_chunk_and_a_summary_are_cut_just_past_their_limits() {
        assert_eq!([4, 3].map(|limit| chunks(b"a\nb\n", limit).len()), [1, 2]);
        for (len, end) in [(SUMMARY_BYTES, ""), (SUMMARY_BYTES + 1, "...")] {
            let line = line(Speaker::User, &"a".repeat(len)).unwrap().to_string();
            assert_eq!(
                Transcript::parse(line.as_bytes()).summary(),
                Some("a".repeat(SUMMARY_BYTES) + end)
            );
        }
    }
}
