//! What a guest links: the contracts, the interpreter and the dispatch table in one file.

use std::{io::Cursor, path::Path};

use alloy_primitives::Bytes;
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};

use crate::{
    Contract, Error, Options, Toolchain,
    compile::dispatch_table,
    files,
    lock::Lock,
    profile::{Profile, Selection},
    write_atomically,
};

/// A profile, and how much of what it holds to compile.
#[derive(Clone, Copy, Debug)]
pub struct Guidance<'a> {
    pub profile: &'a Path,
    /// The most bytes of code and read-only data that the contracts may have.
    pub size_budget: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Archive {
    pub bytes: Vec<u8>,
    pub lock: Lock,
    /// Sorted by hash.
    pub contracts: Vec<Contract>,
    /// What the profile chose, if there was one.
    pub selection: Option<Selection>,
}

impl Archive {
    /// Writes the archive, and its lock file beside it unless `path` leads to a stream or a device.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        write_atomically(path, &self.bytes)?;
        // These lead to a file when the shell redirects them.
        let is_stream = path.starts_with("/dev/fd") || path == Path::new("/dev/stdout");
        if is_stream || !path.is_file() {
            return Ok(());
        }
        write_atomically(&Lock::path_beside(path), self.lock.to_json().as_bytes())
    }
}

impl Toolchain {
    /// An archive of the whole of `codes`, and of whatever `guidance` chooses besides.
    pub fn build_archive(
        &self,
        codes: &[Bytes],
        guidance: Option<Guidance<'_>>,
        options: &Options,
    ) -> Result<Archive, Error> {
        let selection = guidance.map(|guidance| self.select_by(guidance, codes, options)).transpose()?;
        let contracts = match &selection {
            Some(selection) => selection.contracts(),
            None => self.compile(codes, options)?,
        };
        let bytes = self.archive(&contracts, options)?;
        let mut lock = Lock::new(&bytes, &contracts, options)?;
        if let Some(Guidance { profile, size_budget }) = guidance {
            lock.record_profile(profile, size_budget, codes)?;
        }
        Ok(Archive { bytes, lock, contracts, selection })
    }

    /// As [`select`](Self::select), from a profile's file.
    pub fn select_by(
        &self,
        guidance: Guidance<'_>,
        required: &[Bytes],
        options: &Options,
    ) -> Result<Selection, Error> {
        self.select(&Profile::read(guidance.profile)?, required, guidance.size_budget, options)
    }

    /// The bytes of an archive of these contracts, which must have been compiled with `options`.
    pub fn archive(&self, contracts: &[Contract], options: &Options) -> Result<Vec<u8>, Error> {
        let member = |bytes: Vec<u8>, name| NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name);
        let mut members = vec![
            member(dispatch_table(contracts, options)?, "table.o".to_owned()),
            member(files::read(&self.support_object(options)?)?, "support.o".to_owned()),
        ];
        for contract in contracts {
            members.push(member(files::read(&contract.object)?, format!("{:x}.o", contract.hash)));
        }
        let mut archive = Cursor::new(Vec::new());
        write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)
            .map_err(|error| Error::Tool { tool: "the archiver", output: error.to_string() })?;
        Ok(archive.into_inner())
    }
}
