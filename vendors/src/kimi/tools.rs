//! What Kimi Code does to an MCP server's tools.

use rehearsal_wire::apis::Api;

use crate::base::requests::{McpTool, ModelRequest, fingerprint};
use crate::base::tools::ToolRules;

const LONGEST_NAME: usize = 64;

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: LONGEST_NAME,
    ..ToolRules::plain(Api::Chat, name)
};

pub(super) fn name(it: &McpTool) -> String {
    let plugin = it.plugin.as_ref().map(|name| format!("plugin-{name}_"));
    let server = plugin.unwrap_or_default() + &it.server;
    format!("mcp__{}__{}", squeezed(&server), squeezed(&it.tool))
}

fn squeezed(name: &str) -> String {
    let mut letters = Vec::from_iter(name.chars());
    letters.dedup_by(|one, other| (*one, *other) == ('_', '_'));
    String::from_iter(letters)
}

/// A name that is too long ends in a hash of the whole.
pub(super) fn sent_name(it: &McpTool) -> String {
    let whole = name(it);
    if whole.len() <= LONGEST_NAME {
        return whole;
    }
    let hash = fingerprint(&whole).cast_signed();
    let sign = if hash < 0 { "-" } else { "" };
    let end = format!("_{:0>8}", format!("{sign}{:x}", hash.unsigned_abs()));
    format!("{}{end}", &whole[..LONGEST_NAME - end.len()])
}

/// Where the server's plugin is not known, it may be any.
pub(super) fn listed(request: &ModelRequest<'_>, it: &McpTool) -> Option<String> {
    let end = format!("_{}__{}", squeezed(&it.server), squeezed(&it.tool));
    let mut names = request.tools.iter().map(|tool| tool.name);
    let of_any = names.find(|name| name.starts_with("mcp__plugin-") && name.ends_with(&end));
    (request.if_offered(sent_name(it))).or(of_any.filter(|_| it.plugin.is_none()).map(Into::into))
}
