//! `mcpServers`: the MCP servers that a plugin brings.

use std::collections::BTreeMap;

use super::text::{maybe_blank, text, text_that};
use crate::manifest::{Field, Read};

/// An MCP server. Each `${KEY}` is still to be replaced by a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connector {
    /// A process.
    Stdio {
        /// The program.
        command: String,
        /// Trimmed.
        args: Vec<String>,
        /// Added to its environment.
        env: BTreeMap<String, String>,
    },
    /// A server at a URL.
    Http {
        /// `http://` or `https://`.
        url: String,
        /// Sent with each request.
        headers: BTreeMap<String, String>,
    },
}

pub(super) fn read(field: &Field<'_>) -> Read<Connector> {
    let url = field.object()?.get("url");
    let transport = field
        .get("type")
        .one_of(&["http", "streamable-http", "sse"]);
    if !url.is_given() && transport.is_err() {
        return Ok(Connector::Stdio {
            command: text(&field.get("command"))?,
            args: field.get("args").each(maybe_blank)?,
            env: field.get("env").members(Field::string)?,
        });
    }
    field.get("oauth").optional(|oauth| {
        text(&oauth.object()?.get("clientId"))?;
        oauth.get("clientSecret").optional(text)
    })?;
    let has_host = |url: &str| {
        url.split_once("://").is_some_and(|(scheme, rest)| {
            matches!(scheme.to_ascii_lowercase().as_str(), "http" | "https")
                && rest.starts_with(|c| c != '/')
        })
    };
    Ok(Connector::Http {
        url: text_that(&url, "an http:// or https:// URL", has_host)?,
        headers: field.get("headers").members(Field::string)?,
    })
}
