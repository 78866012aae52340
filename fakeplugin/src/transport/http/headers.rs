//! The rules on a request's headers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use rehearsal_support::journal::{MASKED, is_secret_name};
use rehearsal_wire::http::Head;
use rehearsal_wire::mcp::VERSION;
use rehearsal_wire::mcp::http::{
    METHOD_HEADER, NAME_HEADER, VERSION_HEADER, decode, header_params, name_of,
};
use serde_json::Value;

/// `text` without the token that the fake demands.
pub(super) fn without_token(text: &str, token: Option<&str>) -> String {
    token.map_or_else(|| text.to_owned(), |token| text.replace(token, MASKED))
}

/// The headers as a record shows them. One that came twice is joined, as HTTP allows.
pub(super) fn recorded(head: &Head, token: Option<&str>) -> BTreeMap<String, String> {
    let mut recorded = BTreeMap::<String, String>::new();
    for (name, value) in &head.headers {
        let value = if is_secret_name(name) {
            MASKED.into()
        } else {
            without_token(value, token)
        };
        let joined = recorded.entry(name.clone());
        joined
            .and_modify(|first| *first += &format!(", {value}"))
            .or_insert(value);
    }
    recorded
}

/// Whether a page that is not on this machine had a browser send it.
pub(super) fn has_foreign_origin(head: &Head) -> bool {
    let is_loopback = |host: &str| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.is_loopback())
    };
    head.header("origin").is_some_and(|origin| {
        !(origin.parse::<http::Uri>()).is_ok_and(|uri| uri.host().is_some_and(is_loopback))
    })
}

pub(super) fn bears(head: &Head, token: &str) -> bool {
    let credentials = head
        .header("authorization")
        .and_then(|it| it.split_once(' '));
    credentials.is_some_and(|(scheme, shown)| {
        scheme.eq_ignore_ascii_case("bearer") && shown.trim_start() == token
    })
}

/// Whether a header of this `name` lists the media type, with whatever parameters.
pub(super) fn lists(head: &Head, name: &str, media_type: &str) -> bool {
    let values = head.headers.iter().filter(|(own, _)| own == name);
    let mut types =
        (values.flat_map(|(_, value)| value.split(','))).filter_map(|it| it.split(';').next());
    types.any(|it| it.trim().eq_ignore_ascii_case(media_type))
}

/// How the headers that every modern request has differ from its body.
pub(super) fn standard_mismatch(head: &Head, method: &str, params: &Value) -> Option<String> {
    let version = params["_meta"][VERSION].as_str();
    let plain = [(VERSION_HEADER, version), (METHOD_HEADER, Some(method))];
    let differing = plain
        .into_iter()
        .find(|(header, text)| head.header(header) != *text);
    if let Some((header, text)) = differing {
        return Some(mismatch(head, header, text));
    }
    let name = name_of(method, params)?;
    encoded_mismatch(head, NAME_HEADER, Some(name), |text| text == name)
}

/// How the headers that a tool's `schema` asks for differ from the call's `arguments`.
pub(super) fn argument_mismatch(head: &Head, schema: &Value, arguments: &Value) -> Option<String> {
    header_params(schema).ok()?.iter().find_map(|param| {
        let wanted = param.text(arguments);
        encoded_mismatch(head, &param.header, wanted.as_deref(), |text| {
            param.agrees(text, arguments)
        })
    })
}

fn encoded_mismatch(
    head: &Head,
    header: &str,
    wanted: Option<&str>,
    agrees: impl Fn(&str) -> bool,
) -> Option<String> {
    let is_right = match head.header(header).map(decode) {
        Some(Err(why)) => return Some(format!("the header `{header}` {why}")),
        Some(Ok(text)) => agrees(&text),
        None => wanted.is_none(),
    };
    (!is_right).then(|| mismatch(head, header, wanted))
}

fn mismatch(head: &Head, header: &str, wanted: Option<&str>) -> String {
    let shown = |text: Option<&str>, absent: &str| match text {
        None => absent.to_owned(),
        Some(_) if is_secret_name(header) => MASKED.to_owned(),
        Some(text) => format!("{text:?}"),
    };
    let (found, wanted) = (
        shown(head.header(header), "missing"),
        shown(wanted, "no such value"),
    );
    format!("the header `{header}` is {found}, and the body has {wanted}")
}
