//! Which of the discovered exports a host may use.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearsal_wire::lip::manifest::{Export, FILE_SUFFIX, Manifest};
use serde::Serialize;

use super::discovery::{self, Rejection};
use super::launch::Target;

const BUILT_IN_KINDS: [&str; 10] = [
    "alibaba-token-plan-intl",
    "anthropic",
    "bedrock",
    "custom-anthropic-compatible",
    "custom-openai-legacy-compatible",
    "custom-openai-responses-compatible",
    "custom-openresponses-compatible",
    "gemini",
    "openai-legacy",
    "openai-responses",
];

/// What the real host makes of some discovery roots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "Snapshot")]
pub struct Catalog {
    /// One for each export, or one for a manifest that fails as a whole. Sorted by id.
    pub entries: Vec<Entry>,
    /// The roots that the real host passes over in silence, each with the cause.
    pub passed_over: Vec<(PathBuf, String)>,
    /// Why the real host would not start with these settings, if so.
    pub refusal: Option<String>,
}

/// The real host's words for one export or manifest, at each step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The last segment of the root, and the manifest's name.
    #[doc(alias = "SafeID")]
    pub id: String,
    /// `None` if the manifest was not parsed.
    pub plugin_id: Option<String>,
    /// `None` if the manifest fails as a whole.
    pub kind: Option<String>,
    /// The status and reason from scanning the root, such as `("invalid", "parse_failed")`.
    pub discovery: (&'static str, &'static str),
    /// The reason from verifying the executable, if it came to that.
    pub trust: Option<&'static str>,
    /// Its state in the catalog. Only `discovered` and `configured` can be used.
    pub state: &'static str,
    /// The reason for that state.
    pub reason: &'static str,
    /// The cause in words, which the real host does not give. Empty if all is well.
    pub detail: String,
}

impl Entry {
    pub(super) fn is_usable(&self) -> bool {
        self.reason == "ok"
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match (self.discovery.1, self.trust) {
            ("ok", Some("ok")) => self.reason,
            (_, Some(reason)) | (reason, None) => reason,
        };
        write!(f, "{}: {reason}", self.id)?;
        match (&self.kind, self.is_usable()) {
            (Some(kind), true) => write!(f, ": it exports {kind:?}"),
            _ => write!(f, ": {}", self.detail),
        }
    }
}

/// The host's settings that decide what it may use.
#[derive(Clone, Debug, Default)]
pub(super) struct Policy {
    pub(super) more_roots: Vec<PathBuf>,
    pub(super) kind: Option<String>,
    pub(super) is_strict: bool,
    pub(super) is_multi_user: bool,
}

/// One manifest, with all that is known of it alone.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) id: String,
    root: PathBuf,
    parsed: Result<(Manifest, Result<Arc<File>, Rejection>), Rejection>,
}

/// Every manifest of some roots.
#[derive(Debug)]
pub(super) struct Scan {
    pub(super) found: Vec<Found>,
    passed_over: Vec<(PathBuf, String)>,
}

impl Found {
    fn at(root: &Path, path: &Path) -> Self {
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let parsed = discovery::read_manifest(path).map(|manifest| {
            let executable = discovery::verify(root, &manifest).map(Arc::new);
            (manifest, executable)
        });
        Self {
            id: format!("{}/{}", name(root), name(path)),
            root: root.to_owned(),
            parsed,
        }
    }

    pub(super) fn manifest(&self) -> Option<&Manifest> {
        Some(&self.parsed.as_ref().ok()?.0)
    }

    pub(super) fn export(&self, kind: &str) -> Option<&Export> {
        self.manifest()?.exports.iter().find(|it| it.kind == kind)
    }

    /// What to launch, if it is trusted.
    pub(super) fn target(&self) -> Option<Target> {
        let (manifest, executable) = self.parsed.as_ref().ok()?;
        let path = self.root.join(&manifest.executable);
        Some(Target::verified(path, executable.as_ref().ok()?.clone()))
    }
}

impl Scan {
    /// It blocks, for as long as hashing the executables takes.
    pub(super) fn of(root: &Path, more_roots: &[PathBuf]) -> Self {
        let (mut found, mut passed_over, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for given in [root].into_iter().chain(more_roots.iter().map(|it| &**it)) {
            // Without a slash at its end, through which a symlink would be followed.
            let root = std::path::absolute(given).map(|it| PathBuf::from_iter(&it));
            match root.and_then(|root| Ok((discovery::manifests(&root)?, root))) {
                Ok((_, root)) if seen.contains(&root) => {}
                Ok((paths, root)) => {
                    found.extend(paths.iter().map(|path| Found::at(&root, path)));
                    seen.push(root);
                }
                Err(cause) => passed_over.push((given.to_owned(), cause.to_string())),
            }
        }
        found.sort_by(|a, b| (&a.id, &a.root).cmp(&(&b.id, &b.root)));
        Self { found, passed_over }
    }

    pub(super) fn catalog(&self, policy: &Policy) -> Catalog {
        let mut entries: Vec<_> = self.found.iter().flat_map(|it| self.entries(it)).collect();
        let is_enabled = |entry: &&mut Entry| entry.is_usable() && entry.kind == policy.kind;
        for entry in entries.iter_mut().filter(is_enabled) {
            entry.state = "configured";
        }
        let refusal = match &policy.kind {
            Some(kind) => self.admit(kind, policy).err(),
            None => self.strictly(policy).err(),
        };
        Catalog {
            entries,
            passed_over: self.passed_over.clone(),
            refusal,
        }
    }

    /// The kind to make, and what to launch for it. Unless a kind is set, that is the first export of the
    /// only usable plugin.
    pub(super) fn choose(&self, policy: &Policy) -> Result<(String, Target), String> {
        let first_usable = |found: &Found| self.entries(found).into_iter().find(Entry::is_usable);
        let firsts = self.found.iter().filter_map(|it| first_usable(it)?.kind);
        let chosen = match (&policy.kind, &Vec::from_iter(firsts)[..]) {
            (Some(kind), _) | (None, [kind]) => {
                self.admit(kind, policy).map(|it| (kind.clone(), it))
            }
            (None, []) => Err("no plugin can be used".to_owned()),
            (None, _) => {
                Err("there are several plugins; pick one with `HostBuilder::kind`".to_owned())
            }
        };
        chosen.map_err(|refusal| {
            let entries = self.found.iter().flat_map(|found| self.entries(found));
            let mut lines: Vec<_> = entries.map(|entry| entry.to_string()).collect();
            let passed_over = self.passed_over.iter();
            lines.extend(passed_over.map(|(root, cause)| format!("{}: {cause}", root.display())));
            if lines.is_empty() {
                lines.push(format!("no file is named *{FILE_SUFFIX}"));
            }
            format!("{refusal}\n  {}", lines.join("\n  "))
        })
    }

    fn admit(&self, kind: &str, policy: &Policy) -> Result<Target, String> {
        let entry_of = |found: &Found| {
            let mut entries = self.entries(found).into_iter();
            let entry = entries.find(|it| it.kind.as_deref() == Some(kind))?;
            Some((entry, found.export(kind)?.clone(), found.target()?))
        };
        let (export, target) = match self.found.iter().find_map(entry_of) {
            Some((entry, export, target)) if entry.is_usable() => (export, target),
            Some(_) => return Err(format!("enabled_invalid: the kind {kind:?} is in conflict")),
            None => {
                return Err(format!(
                    "enabled_missing: no usable plugin exports {kind:?}"
                ));
            }
        };
        self.strictly(policy)?;
        let mut traits = [&*export.access_scope, &export.credential_mode].into_iter();
        match traits.find(|word| ["local_only", "oauth_user", "unknown"].contains(word)) {
            Some(word) if policy.is_multi_user => Err(format!(
                "a multi-user host refuses {kind:?}, which is {word}"
            )),
            _ => Ok(target),
        }
    }

    fn strictly(&self, policy: &Policy) -> Result<(), String> {
        let mut entries = self.found.iter().flat_map(|found| self.entries(found));
        match entries.find(|entry| policy.is_strict && entry.state == "invalid") {
            Some(entry) => Err(format!("a strict host refuses the invalid {}", entry.id)),
            None => Ok(()),
        }
    }

    pub(super) fn entries(&self, found: &Found) -> Vec<Entry> {
        let (discovered, trust) = match &found.parsed {
            Err((reason, _)) => (*reason, None),
            Ok((_, Err((reason, _)))) => ("ok", Some(*reason)),
            Ok((_, Ok(_))) => ("ok", Some("ok")),
        };
        let status = discovery::status(discovered);
        let entry = |kind: Option<&String>, state, reason, detail: &str| Entry {
            id: found.id.clone(),
            plugin_id: found.manifest().map(|it| it.plugin_id.clone()),
            kind: kind.cloned(),
            discovery: (status, discovered),
            trust,
            state,
            reason,
            detail: detail.to_owned(),
        };
        let whole = |state, reason, detail: &str| vec![entry(None, state, reason, detail)];
        let manifest = match &found.parsed {
            Err((_, why)) if status == "invalid" => return whole(status, "invalid_unused", why),
            Err((_, why)) => return whole("failed", "untrusted", why),
            Ok((_, Err((word @ "digest_mismatch", why)))) => return whole(word, word, why),
            Ok((_, Err((_, why)))) => return whole("untrusted", "untrusted", why),
            Ok((manifest, Ok(_))) => manifest,
        };
        if let minor @ 1.. = manifest.protocol_min_minor {
            let why = format!("protocol_min_minor is {minor}, and the real host takes only 0");
            return whole("incompatible", "protocol_incompatible", &why);
        }
        let rival = |collides: &dyn Fn(&Found) -> bool| {
            let mut others = self.found.iter().filter(|it| !std::ptr::eq(*it, found));
            Some(&others.find(|other| collides(other))?.id)
        };
        let id = &manifest.plugin_id;
        if let Some(rival) = rival(&|it| it.manifest().is_some_and(|it| it.plugin_id == *id)) {
            let why = format!("{rival} also has the plugin_id {id:?}");
            return whole("conflict", "duplicate_plugin_id", &why);
        }
        let of_export = |Export { kind, .. }: &Export| {
            let conflict = |reason, why: String| entry(Some(kind), "conflict", reason, &why);
            if BUILT_IN_KINDS.contains(&kind.as_str()) {
                conflict("builtin_collision", format!("{kind:?} is built in"))
            } else if let Some(rival) = rival(&|it| it.export(kind).is_some()) {
                conflict(
                    "duplicate_export_kind",
                    format!("{rival} also exports {kind:?}"),
                )
            } else {
                entry(Some(kind), "discovered", "ok", "")
            }
        };
        manifest.exports.iter().map(of_export).collect()
    }
}
