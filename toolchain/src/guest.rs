//! Builds the guest from the sources embedded in this program.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use walkdir::WalkDir;

use crate::{Error, Target, Toolchain, cache::Shelf, files, write_atomically};

/// Each file's path within the workspace, and its contents.
const SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/guest_sources.rs"));

/// Settings for building the user's own code, which would change the guest's and so its counts.
const FOREIGN_SETTINGS: [&str; 6] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_PROFILE_",
    "CARGO_INCREMENTAL",
    "RUSTC_WORKSPACE_WRAPPER",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavour {
    Baseline,
    Evm2llvm,
}

impl Toolchain {
    /// The guest as a static library.
    pub(crate) fn guest_library(&self, flavour: Flavour, target: Target) -> Result<PathBuf, Error> {
        let variant = format!("{flavour:?} {target}");
        let used =
            SOURCES.iter().filter(|(path, _)| flavour == Flavour::Evm2llvm || !path.starts_with("runtime/"));
        let mut key: Vec<_> = used.flat_map(|&(path, contents)| [path.as_bytes(), contents]).collect();
        key.push(variant.as_bytes());
        let library = self.cache.entry(Shelf::Guests, &key, "a");
        if !library.exists() {
            let _spinner =
                self.spinner(format!("Building the guest ({variant}); the first time takes minutes"));
            let _lock = self.cache.lock()?;
            // Another process may have built it while this one waited.
            if !library.exists() {
                let built = build(&self.cache.directory(Shelf::GuestBuild), flavour, target)?;
                write_atomically(&library, &files::read(&built)?)?;
            }
        }
        Ok(library)
    }
}

fn build(directory: &Path, flavour: Flavour, target: Target) -> Result<PathBuf, Error> {
    let (sources, artifacts) = (directory.join("sources"), directory.join("target"));
    unpack(&sources)?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(sources.join("toolchain/guest")).env("RUSTC_BOOTSTRAP", "1");
    cargo
        .args(["build", "--quiet", "--release", "--target", &format!("{target}.json"), "--target-dir"])
        .arg(&artifacts);
    if flavour == Flavour::Evm2llvm {
        cargo.args(["--features", "evm2llvm"]);
    }
    for (name, _) in std::env::vars_os() {
        if FOREIGN_SETTINGS.iter().any(|setting| name.to_string_lossy().starts_with(setting)) {
            cargo.env_remove(name);
        }
    }
    let result = cargo.output().map_err(|error| {
        Error::Setup(format!("building the guest needs cargo ({error}): install Rust from https://rustup.rs"))
    })?;
    let output = String::from_utf8_lossy(&result.stderr).into_owned();
    if result.status.success() {
        Ok(artifacts.join(target.to_string()).join("release/libevm2llvm_guest.a"))
    } else if output.contains("rust-src") {
        Err(Error::Setup(
            "building the guest needs Rust's sources: run `rustup component add rust-src`".to_owned(),
        ))
    } else {
        Err(Error::Tool { tool: "cargo, building the guest,", output })
    }
}

/// Leaves unchanged files untouched, so that cargo rebuilds only what differs from last time.
fn unpack(directory: &Path) -> Result<(), Error> {
    for entry in WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        if !SOURCES.iter().any(|(path, _)| directory.join(path) == entry.path()) {
            fs::remove_file(entry.path()).map_err(Error::at(entry.path()))?;
        }
    }
    for &(path, contents) in SOURCES {
        let path = directory.join(path);
        if !fs::read(&path).is_ok_and(|existing| existing == contents) {
            write_atomically(&path, contents)?;
        }
    }
    Ok(())
}
