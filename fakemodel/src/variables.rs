//! The variables that lead a client to the model, and nowhere else.

use std::ffi::OsString;

use rehearsal_vendors::requests::CALLERS;

/// Each with the path that its clients expect.
const URLS: [(&str, &str); 3] = [
    ("ANTHROPIC_BASE_URL", ""),
    ("OPENAI_BASE_URL", "/v1"),
    ("GOOGLE_GEMINI_BASE_URL", ""),
];
const KEYS: [&str; 3] = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];

// The rest only cover up what is inherited. The SDKs warn if a key has both of its names, and
// some choose a cloud because its variable is there.
const OTHER_URLS: [(&str, &str); 16] = [
    ("ANTHROPIC_API_BASE", ""),
    ("ANTHROPIC_API_URL", ""),
    ("ANTHROPIC_AWS_BASE_URL", ""),
    ("ANTHROPIC_BEDROCK_BASE_URL", ""),
    ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", ""),
    ("ANTHROPIC_FOUNDRY_BASE_URL", ""),
    ("ANTHROPIC_GOOGLE_CLOUD_BASE_URL", ""),
    ("ANTHROPIC_VERTEX_BASE_URL", ""),
    ("AWS_BEDROCK_BASE_URL", "/v1"),
    ("AZURE_API_BASE", ""),
    ("AZURE_OPENAI_ENDPOINT", ""),
    ("GEMINI_API_BASE", ""),
    ("GEMINI_BASE_URL", ""),
    ("GOOGLE_VERTEX_BASE_URL", ""),
    ("OPENAI_API_BASE", "/v1"),
    ("OPENAI_API_HOST", ""),
];
const OTHER_KEYS: [&str; 7] = [
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENAI_API_KEY",
    "OPENAI_ADMIN_KEY",
];
/// Switches to a cloud, and routes that pass by `NO_PROXY`. An empty one counts as unset.
const DETOURS: [&str; 5] = [
    "ANTHROPIC_PROXY",
    "ANTHROPIC_UNIX_SOCKET",
    "GOOGLE_GENAI_USE_ENTERPRISE",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "OPENAI_PROXY",
];
/// It takes only `openai` and `azure`, so it cannot be emptied.
const API_TYPE: &str = "OPENAI_API_TYPE";
const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];

/// What to set on top of this process's environment.
pub(crate) fn leading_to(url: &str, key: &str) -> Vec<(&'static str, OsString)> {
    let at = |(name, path)| (name, format!("{url}{path}"));
    let keyed = |name| (name, key.to_owned());
    let keys = CALLERS.iter().flat_map(|it| it.1.key_variables).copied();
    let clouds = CALLERS.iter().flat_map(|it| it.1.cloud_variables).copied();
    let covers = (OTHER_URLS.map(at).into_iter())
        .chain(keys.chain(OTHER_KEYS).map(keyed))
        .chain(clouds.chain(DETOURS).map(|name| (name, String::new())))
        .chain([(API_TYPE, "openai".to_owned())])
        .filter(|(name, _)| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let usual = URLS.map(at).into_iter().chain(KEYS.map(keyed));
    let all = usual.chain(covers);
    all.chain(NO_PROXY.map(|name| (name, unproxied_hosts())))
        .map(|(name, value)| (name, value.into()))
        .collect()
}

/// The user's own, under either name, and loopback.
fn unproxied_hosts() -> String {
    let own = NO_PROXY.map(|name| std::env::var(name).unwrap_or_default());
    let own = own.iter().flat_map(|list| list.split([',', ' ']));
    let mut hosts = Vec::new();
    for host in own.chain(LOOPBACK) {
        // It means every host only while it stands alone.
        if host == "*" {
            return host.into();
        }
        if !host.is_empty() && !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts.join(",")
}
