//! Compiles the helper program for the library to embed: cargo does not build the binaries of a
//! dev-dependency, and a nextest archive has no cargo.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=helper");
    println!("cargo::rerun-if-changed=src/shared");
    if env::var_os("CARGO_CFG_UNIX").is_none() {
        return;
    }
    let helper = PathBuf::from(from_cargo("OUT_DIR")).join("helper");

    // The user's RUSTFLAGS stay out: coverage or sanitizer code would make every stand-in slow,
    // and write profiles into the folders of the programs under test.
    let mut rustc = Command::new(from_cargo("RUSTC"));
    rustc
        .args(["helper/main.rs", "--crate-name=helper", "--edition=2024"])
        .args(["--cap-lints=allow", "-Copt-level=1", "-Cpanic=abort"])
        .args(["-Cstrip=symbols", "--target"])
        .arg(from_cargo("TARGET"))
        .arg("-o")
        .arg(&helper);
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let mut flag = OsString::from("-Clinker=");
        flag.push(linker);
        rustc.arg(flag);
    }
    let status = rustc.status().expect("cannot run rustc");
    assert!(status.success(), "the helper did not compile: {status}");

    #[cfg(feature = "sha256")]
    {
        use sha2::Digest;
        let digest = sha2::Sha256::digest(std::fs::read(&helper).expect("cannot read the helper"));
        let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        println!("cargo::rustc-env=HELPER_SHA256={hex}");
    }
}

fn from_cargo(name: &str) -> OsString {
    env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}"))
}
