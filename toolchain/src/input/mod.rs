//! Reads users' files.

mod artifact;
mod contents;
mod contracts;
mod hex;
mod raw;
mod reader;
mod solc_text;
mod undeployed;

use std::{
    borrow::Cow,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use walkdir::{DirEntry, WalkDir};

pub use self::{
    contracts::{Input, Inputs, Several},
    hex::parse_hex,
};
use crate::{Error, files};

/// The paths, with each directory replaced by the files below it that have one of `extensions`.
pub fn expand(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let count = files.len();
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        for entry in
            WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            let file = entry.map_err(|error| Error::input(path, error))?.into_path();
            let extension = file.extension().unwrap_or_default();
            if file.is_file() && extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)) {
                files.push(file);
            }
        }
        if files.len() == count {
            return Err(Error::input(
                path,
                format!("holds no file that ends in .{}", extensions.join(" or .")),
            ));
        }
    }
    Ok(files)
}

/// `kind` says what the file should be, as in `workload`.
pub fn read_json<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T, Error> {
    parse_json(&decode(&read(path)?).0, path, kind)
}

/// A file of ours, described by `kind`. Its version is checked first, as another may have other fields.
pub fn read_versioned_json<T: DeserializeOwned>(path: &Path, kind: &str, version: u32) -> Result<T, Error> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object")]
    struct Versioned {
        version: Option<u32>,
    }
    let contents = read(path)?;
    let (text, _) = decode(&contents);
    match parse_json::<Versioned>(&text, path, kind)?.version {
        None => Err(Error::input(path, format!("is not a {kind}: it has no \"version\""))),
        Some(found) => check_version(path, kind, found, version).and_then(|()| parse_json(&text, path, kind)),
    }
}

pub(crate) fn check_version(path: &Path, kind: &str, found: u32, known: u32) -> Result<(), Error> {
    if found == known {
        return Ok(());
    }
    let problem =
        format!("is a {kind} of version {found}, and this evm2llvm reads {known}: use the one that wrote it");
    Err(Error::input(path, problem))
}

pub(crate) fn parse_json<T: DeserializeOwned>(text: &str, path: &Path, kind: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| {
        if !error.is_data() {
            return Error::input(path, format!("is not valid JSON: {error}"));
        }
        // Many such files are one line, so the field says more than the column. Tracking it is slower.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let problem = tracked.err().map_or(error.to_string(), |tracked| tracked.to_string());
        Error::input(path, format!("is not a valid {kind}: {problem}"))
    })
}

/// A file, or standard input for `-`.
fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if path != Path::new("-") {
        return files::read(path);
    }
    let mut contents = Vec::new();
    io::stdin().read_to_end(&mut contents).map_err(Error::at(path))?;
    Ok(contents)
}

/// The text, and whether any of it was malformed.
fn decode(contents: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(contents);
    (text, is_malformed)
}
