//! Keeps the cache from growing for ever, as each new compiler leaves the last one's entries unused.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{Cache, LOCK, Shelf, files_and_bytes};

const HOUR: Duration = Duration::from_secs(60 * 60);
const MAX_IDLE: Duration = HOUR.saturating_mul(30 * 24);
const MAX_BYTES: u64 = 2 << 30;

/// An object and its notes share a stem, and go together. The guest's build directory is one entry.
struct Entry {
    paths: Vec<PathBuf>,
    bytes: u64,
    idle: Duration,
}

impl Cache {
    /// At most once an hour, deletes the entries that have long been unused, and the least recently used
    /// beyond the size limit. What cannot be deleted stays: no command should fail for that.
    pub fn trim(&self) {
        let stamp = self.root.join("trimmed");
        if idle_time(&stamp).is_none_or(|idle| idle > HOUR) && fs::write(&stamp, "\n").is_ok() {
            self.trim_to(MAX_BYTES);
        }
    }

    fn trim_to(&self, max_bytes: u64) {
        let shelves = [Shelf::Objects, Shelf::Guests, Shelf::Baselines];
        let files = shelves.iter().flat_map(|&shelf| fs::read_dir(self.directory(shelf))).flatten().flatten();
        // A guest that is being built keeps its directory, and none starts until this is done.
        let lock = File::create(self.root.join(LOCK)).ok().filter(|file| file.try_lock().is_ok());
        let guest_build = lock.as_ref().map(|_| self.directory(Shelf::GuestBuild));
        let mut entries = BTreeMap::new();
        for path in files.map(|file| file.path()).chain(guest_build) {
            let new = Entry { paths: Vec::new(), bytes: 0, idle: Duration::MAX };
            let entry = entries.entry(path.with_extension("")).or_insert(new);
            entry.bytes += files_and_bytes(&path).1;
            entry.idle = entry.idle.min(idle_time(&path).unwrap_or_default());
            entry.paths.push(path);
        }
        let mut entries = Vec::from_iter(entries.into_values());
        entries.sort_by_key(|entry| Reverse(entry.idle));
        let mut bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            // Another process may be about to link what was used within the hour.
            if entry.idle > MAX_IDLE || bytes > max_bytes && entry.idle > HOUR {
                bytes -= entry.bytes;
                for path in entry.paths {
                    drop(if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) });
                }
            }
        }
    }
}

/// Access times would do, but many file systems keep none.
pub(super) fn mark_used(path: &Path) {
    drop(File::open(path).and_then(|file| file.set_modified(SystemTime::now())));
}

fn idle_time(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::write_atomically;

    #[test]
    fn the_longest_unused_go_first_and_use_renews() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path()).unwrap();
        let entry = |key: u8| cache.entry(Shelf::Objects, &[&[key]], "o");
        let paths = [(0, 1000), (1, 1000), (2, 20), (3, 10)].map(|(key, idle_hours)| {
            let path = entry(key);
            write_atomically(&path, &[0; 100]).unwrap();
            File::open(&path).unwrap().set_modified(SystemTime::now() - HOUR * idle_hours).unwrap();
            path
        });
        entry(0);
        let left_after = |max_bytes| {
            cache.trim_to(max_bytes);
            paths.each_ref().map(|path| path.exists())
        };
        assert_eq!(left_after(1000), [true, false, true, true]);
        assert_eq!(left_after(200), [true, false, false, true]);
        assert_eq!(left_after(0), [true, false, false, false]);
    }

    #[test]
    fn the_guests_build_directory_goes_whole_but_not_while_in_use() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path()).unwrap();
        let build = cache.directory(Shelf::GuestBuild);
        write_atomically(&build.join("target/guest.a"), &[0; 100]).unwrap();
        let lock = cache.lock().unwrap();
        File::open(&build).unwrap().set_modified(SystemTime::now() - HOUR * 2).unwrap();
        let is_left_after = |max_bytes| {
            cache.trim_to(max_bytes);
            build.exists()
        };
        assert!(is_left_after(0));
        lock.unlock().unwrap();
        assert!(is_left_after(100) && !is_left_after(99));
    }
}
