//! Files named for a hash of everything that they depend on.
//!
//! An entry appears by a rename, whole or not at all, so neither parallel runs nor an interruption can
//! leave a broken one.

mod trim;

use std::{
    env,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use alloy_primitives::{Keccak256, hex};
use serde::{Serialize, de::DeserializeOwned};
use walkdir::WalkDir;

use crate::{Error, write_atomically};

const LOCK: &str = "lock";

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

/// A directory of the cache.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shelf {
    Objects,
    Guests,
    GuestBuild,
    Baselines,
}

impl Shelf {
    const ALL: [Self; 4] = [Self::Objects, Self::Guests, Self::GuestBuild, Self::Baselines];

    fn name(self) -> &'static str {
        match self {
            Self::Objects => "objects",
            Self::Guests => "guests",
            Self::GuestBuild => "guest-build",
            Self::Baselines => "baselines",
        }
    }
}

impl Cache {
    /// `$XDG_CACHE_HOME/evm2llvm`, or `~/.cache/evm2llvm`.
    pub fn for_user() -> Result<Self, Error> {
        let configured = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let base = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
        let base =
            base.ok_or_else(|| Error::Setup("no place for the cache: set XDG_CACHE_HOME".to_owned()))?;
        Self::at(&base.join("evm2llvm"))
    }

    pub fn at(root: &Path) -> Result<Self, Error> {
        Ok(Self { root: std::path::absolute(root).map_err(Error::at(root))? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The name, number of files and bytes of each part of the cache.
    pub fn usage(&self) -> impl Iterator<Item = (&'static str, u64, u64)> {
        Shelf::ALL.into_iter().map(|shelf| {
            let (files, bytes) = files_and_bytes(&self.directory(shelf));
            (shelf.name(), files, bytes)
        })
    }

    pub fn clear(&self) -> Result<(), Error> {
        let _lock = self.lock()?;
        Shelf::ALL.into_iter().map(|shelf| self.directory(shelf)).try_for_each(|directory| {
            match fs::remove_dir_all(&directory) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::at(&directory)(error)),
                _ => Ok(()),
            }
        })
    }

    pub(crate) fn directory(&self, shelf: Shelf) -> PathBuf {
        self.root.join(shelf.name())
    }

    /// Where the entry that depends on `key` is, or will be. Asking counts as using it.
    pub(crate) fn entry(&self, shelf: Shelf, key: &[&[u8]], extension: &str) -> PathBuf {
        let mut hasher = Keccak256::new();
        for part in key {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        let path =
            self.directory(shelf).join(format!("{}.{extension}", hex::encode(&hasher.finalize()[..20])));
        trim::mark_used(&path);
        path
    }

    /// Waits for sole use of the guest's build directory, which lasts until the file is dropped.
    pub(crate) fn lock(&self) -> Result<File, Error> {
        let path = self.root.join(LOCK);
        fs::create_dir_all(&self.root).map_err(Error::at(&self.root))?;
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        trim::mark_used(&self.directory(Shelf::GuestBuild));
        lock.map_err(Error::at(&path))
    }
}

/// Of a file, or of all that lies below a directory.
fn files_and_bytes(path: &Path) -> (u64, u64) {
    let found = WalkDir::new(path).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    found.filter(|file| file.is_file()).fold((0, 0), |(files, bytes), file| (files + 1, bytes + file.len()))
}

/// The value stored at `path`, or else the one that `make` makes, which is then stored.
pub(crate) fn memoize<T: Serialize + DeserializeOwned>(
    path: &Path,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    if let Some(value) = load(path) {
        return Ok(value);
    }
    let value = make()?;
    store(path, &value)?;
    Ok(value)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}

pub(crate) fn store(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write_atomically(
        path,
        &postcard::to_allocvec(value).expect("cached values have sequences of known length"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_made_once_and_again_if_damaged_or_cleared() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path()).unwrap();
        let path = cache.entry(Shelf::Baselines, &[b"key"], "value");
        let get = |value: &str| memoize(&path, || Ok(value.to_owned())).unwrap();
        assert_eq!([get("first"), get("second")], ["first", "first"]);
        fs::write(&path, [9]).unwrap();
        assert_eq!(get("third"), "third");
        cache.clear().unwrap();
        assert_eq!(get("fourth"), "fourth");
    }

    #[test]
    fn the_parts_of_a_key_do_not_run_together() {
        let cache = Cache::at(Path::new("cache")).unwrap();
        assert_ne!(
            cache.entry(Shelf::Objects, &[b"a", b"b"], "o"),
            cache.entry(Shelf::Objects, &[b"ab"], "o")
        );
    }
}
