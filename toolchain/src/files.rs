//! Reading and writing, with errors that name the file.

use std::{
    env,
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::TempDir;

use crate::Error;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(Error::at(path))
}

/// Writes a file so that a reader sees the old contents or the new, and makes its directory if need be.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        // Renaming would replace a link or a device, such as /dev/null, rather than write to it.
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, contents);
        }
        let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory)?;
        file.write_all(contents)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::at(path))
}

pub(crate) fn scratch_directory() -> Result<TempDir, Error> {
    tempfile::tempdir().map_err(Error::at(&env::temp_dir()))
}
