//! Putting any text in XML, in HTML and in the commands of GitHub Actions, so that it stays text.

use std::path::Path;

/// Without what would upset a terminal, or what XML 1.0 forbids.
pub fn printable(text: &str) -> String {
    let is_bad =
        |it: char| it.is_control() && !"\n\t".contains(it) || "\u{fffe}\u{ffff}".contains(it);
    text.replace(is_bad, "\u{fffd}")
}

/// For the content of an element, or for an attribute in double quotes.
pub fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    (entities.iter()).fold(printable(text), |text, (it, entity)| {
        text.replace(*it, entity)
    })
}

/// The line that has GitHub Actions show `text` as an `error` or a `warning`, at a file's line.
pub fn annotation(level: &str, place: Option<(&Path, usize)>, title: &str, text: &str) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map_or(String::new(), |(file, line)| {
        format!("file={},line={line},", property(&file.to_string_lossy()))
    });
    format!("::{level} {place}title={}::{}", property(title), data(text))
}
