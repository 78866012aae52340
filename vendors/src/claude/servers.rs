//! `.mcp.json`: the MCP servers of a plugin or a project.

use std::collections::BTreeMap;

use super::problem::members;
use rehearsal_wire::manifest::{self, Field, ManifestError, Read};

/// Where the servers are, besides those that a manifest adds.
pub const SERVERS_FILE: &str = ".mcp.json";

/// Each server by its name, or why Claude Code drops it.
pub type Servers = BTreeMap<String, Result<Server, ManifestError>>;

/// An MCP server. Its texts are still to be [expanded](rehearsal_wire::shell::expand).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    /// A process, which runs in the project's directory.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Added to its environment.
        env: BTreeMap<String, String>,
    },
    /// A server at a URL.
    Remote {
        /// Such as `http`.
        transport: String,
        /// Where it is.
        url: String,
    },
}

/// Reads the bytes of an `.mcp.json`, with or without the outer `mcpServers`.
pub fn servers(bytes: &[u8]) -> Result<Servers, ManifestError> {
    let json = manifest::decode(SERVERS_FILE, bytes)?;
    of_file(&Field::top(SERVERS_FILE, &json)?)
}

pub(super) fn of_file(top: &Field<'_>) -> Read<Servers> {
    let inner = top.get("mcpServers").optional(Field::object)?;
    Ok(of_names(inner.as_ref().unwrap_or(top)))
}

pub(super) fn of_names(names: &Field<'_>) -> Servers {
    let named = members(names).into_iter();
    let named = named.filter(|(name, _)| *name != "$schema");
    named.map(|(name, it)| (name.into(), server(&it))).collect()
}

fn server(field: &Field<'_>) -> Read<Server> {
    let [kind, url, command] = ["type", "url", "command"].map(|key| field.get(key));
    field.object()?;
    let kinds = ["stdio", "http", "streamable-http", "sse", "ws"];
    match kind.optional(|kind| kind.one_of(&kinds))? {
        Some(transport) if transport != "stdio" => Ok(Server::Remote {
            transport,
            url: url.string()?,
        }),
        None if url.is_given() && !command.is_given() => {
            kind.must_be(r#""http", "sse" or "ws" for a server with a url"#)
        }
        _ => Ok(Server::Stdio {
            command: command.string_that("a program", |name| !name.is_empty())?,
            args: field.get("args").each(Field::string)?,
            env: field.get("env").members(Field::string)?,
        }),
    }
}
