//! Roots and configs for LIP.

mod cargo;
mod config;
mod defects;
mod editing;
mod root;

use std::fs;
use std::path::Path;

use rehearsal_wire::lip::manifest::Manifest;
use rehearsal_wire::yaml::{self, Limits, Node};
use sha2::{Digest, Sha256};

const FIRST_MANIFEST: &str = "plugin.backendplugin.json";

fn manifest(root: &Path, name: &str) -> Manifest {
    Manifest::parse(&fs::read(root.join(name)).unwrap()).unwrap()
}

fn parse(source: &str) -> Result<Node, yaml::Error> {
    let limits = Limits {
        bytes: 16 << 20,
        depth: 128,
    };
    yaml::parse(source, limits)
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
