//! An MCP server that a plugin declares by its URL.

use std::collections::BTreeMap;

use rehearsal_wire::manifest::Field;
use rehearsal_wire::shell::expand;

use super::{Launch, Surroundings};

/// A server at a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// Where it is.
    pub url: String,
    /// What each request carries.
    pub headers: BTreeMap<String, String>,
    /// More headers, in which `${NAME}` is a variable even for an agent that has no placeholders.
    pub(crate) headers_of_variables: BTreeMap<String, String>,
    /// How the agent speaks to it.
    pub dialling: Dialling,
}

/// How an agent speaks to a [`Remote`] server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialling {
    /// Over Streamable HTTP.
    Http,
    /// Over that, or else over the deprecated HTTP+SSE.
    HttpOrSse,
    /// Over HTTP+SSE, a WebSocket or TCP.
    Other,
}

impl Remote {
    /// Reads the `headers` and the `type` beside `url`.
    pub(crate) fn read(url: String, server: &Field<'_>) -> Self {
        Self {
            url,
            headers: server
                .get("headers")
                .members(Field::string)
                .unwrap_or_default(),
            headers_of_variables: BTreeMap::new(),
            dialling: match server.get("type").string().as_deref() {
                Ok("sse" | "ws") => Dialling::Other,
                Ok("remote") => Dialling::HttpOrSse,
                _ => Dialling::Http,
            },
        }
    }

    /// With its placeholders filled in. An agent does to the URL what its `launch` does to an
    /// argument, and to a header what that does to a variable.
    pub fn filled(
        &self,
        launch: fn(&Launch, &Surroundings<'_>) -> Launch,
        around: &Surroundings<'_>,
    ) -> Self {
        // No real variable has such a name.
        const MARK: &str = "header=";
        let headers = self.headers.iter();
        let declared = Launch {
            argv: vec![String::new(), self.url.clone()],
            env: (headers.map(|(name, value)| (format!("{MARK}{name}"), value.clone()))).collect(),
            ..Launch::default()
        };
        let Launch { mut argv, env, .. } = launch(&declared, around);
        let own =
            (env.into_iter()).filter_map(|(name, it)| Some((name.strip_prefix(MARK)?.into(), it)));
        let variables = around.inherited(crate::base::hooks::passes);
        let more = (self.headers_of_variables.iter()).map(|(name, it)| {
            (
                name.clone(),
                expand(it, |name| variables.get(name).cloned()),
            )
        });
        Self {
            url: argv.pop().unwrap_or_default(),
            headers: own.chain(more).collect(),
            headers_of_variables: BTreeMap::new(),
            dialling: self.dialling,
        }
    }
}
