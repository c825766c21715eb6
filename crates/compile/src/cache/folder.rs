//! The cache's folder: private, bounded, and shared between processes with no lock.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Ends the name of all that we write, and so of all that we may delete.
const SUFFIX: &str = ".offhand-kernel";
/// Each write lists the folder, which must stay cheap beside a compilation.
const MOST_ENTRIES: usize = 4096;

pub struct Folder<'a> {
    path: &'a Path,
    limit_bytes: u64,
}

impl<'a> Folder<'a> {
    /// Creates the folder if need be. `None` if that fails, or if others could have written to it.
    pub fn open(path: &'a Path, limit_bytes: u64) -> Option<Self> {
        let about = fs::metadata(path).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            fs::metadata(path)
        });
        about.ok().filter(|it| it.is_dir() && is_ours(it)).map(|_| Self { path, limit_bytes })
    }

    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut file = options.open(self.entry(key)).ok()?;
        // Whoever can write to a parent could have swapped the folder, so judge the open file too.
        let about = file.metadata().ok()?;
        if !about.is_file() || !is_ours(&about) || about.len() > self.limit_bytes {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        _ = file.set_modified(SystemTime::now());
        Some(bytes)
    }

    /// Replaces an entry in one step. A write that a crash tears fails the entry's checksum.
    pub fn write(&self, key: u128, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > self.limit_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(self.path)?;
        file.write_all(bytes)?;
        file.as_file().set_modified(SystemTime::now())?;
        file.persist(self.entry(key))?;
        self.evict()
    }

    /// Deletes the least recently used entries that are past the limits.
    fn evict(&self) -> io::Result<()> {
        let mut entries: Vec<_> = (fs::read_dir(self.path)?.flatten())
            .filter(|entry| entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()))
            .filter_map(|entry| {
                let about = entry.metadata().ok()?;
                Some((about.modified().ok()?, about.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable();
        let mut total_bytes = 0;
        for (newer, (_, bytes, path)) in entries.iter().rev().enumerate() {
            total_bytes += bytes;
            if total_bytes > self.limit_bytes || newer >= MOST_ENTRIES {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn entry(&self, key: u128) -> PathBuf {
        self.path.join(format!("{key:032x}{SUFFIX}"))
    }
}

fn is_ours(about: &Metadata) -> bool {
    about.uid() == rustix::process::geteuid().as_raw() && about.mode() & 0o022 == 0
}
