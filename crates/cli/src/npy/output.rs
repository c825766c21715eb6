//! Writing an array, so that a failure leaves the old file as it was.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, FallocateFlags};
use tempfile::TempPath;

use super::{Layout, header, temporary};

/// The most links in a row that Linux follows.
const LINKS: usize = 40;

/// A place that has been found fit to take an array.
pub struct Output {
    name: PathBuf,
    /// The file to replace, with links resolved. `None` for a pipe or a device.
    pub file: Option<PathBuf>,
}

/// An array that has been written beside its file. Dropping it leaves that file alone.
pub struct Written<'a> {
    output: &'a Output,
    temporary: Option<TempPath>,
}

impl Output {
    pub fn new(name: &Path) -> Result<Self> {
        let file = locate(name).with_context(|| failure(name))?;
        Ok(Self { name: name.into(), file })
    }

    /// Writes the header, then calls `elements` to write the rest.
    pub fn write(
        &self,
        layout: &Layout,
        elements: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<Written<'_>> {
        let write = || {
            let header = header::write(&layout.dtype.descr, &layout.shape);
            let (mut file, temporary) = self.create(header.len() + layout.bytes)?;
            file.write_all(&header)?;
            elements(&mut file).map(|()| Written { output: self, temporary })
        };
        write().with_context(|| failure(&self.name))
    }

    /// Replaces the files. A signal does not come between two of them.
    pub fn commit(written: Vec<Written<'_>>) -> Result<()> {
        let _deferred = temporary::defer_signals();
        written.into_iter().try_for_each(Written::commit)
    }

    fn create(&self, bytes: usize) -> Result<(File, Option<TempPath>)> {
        let Some(path) = &self.file else {
            return Ok((File::options().write(true).open(&self.name)?, None));
        };
        let (file, temporary) = temporary::create(path.parent().expect("a file is in a folder"))?;
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        // Only a hint: blocks that are reserved at once are quicker to write.
        _ = rustix::fs::fallocate(&file, FallocateFlags::KEEP_SIZE, 0, bytes as u64);
        Ok((file, Some(temporary)))
    }
}

impl Written<'_> {
    fn commit(self) -> Result<()> {
        let Some((temporary, file)) = self.temporary.zip(self.output.file.as_ref()) else {
            return Ok(());
        };
        temporary.persist(file).map_err(io::Error::from).with_context(|| failure(&self.output.name))
    }
}

fn failure(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

fn locate(name: &Path) -> Result<Option<PathBuf>> {
    let writable =
        |path: &Path| rustix::fs::access(path, Access::WRITE_OK).map_err(io::Error::from);
    match name.metadata() {
        Ok(found) if found.is_dir() => bail!("it is a folder"),
        Ok(found) if found.is_file() => writable(name)?,
        Ok(_) => return Ok(writable(name).map(|()| None)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    let mut path = std::path::absolute(name)?;
    ensure!(!path.as_os_str().as_encoded_bytes().ends_with(b"/"), "it names a folder");
    // A link may lead to a file that does not exist yet, which `canonicalize` refuses.
    for _ in 0..LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = path.with_file_name(target);
    }
    let (folder, file) = path.parent().zip(path.file_name()).context("it names a folder")?;
    writable(folder).with_context(|| format!("its folder {}", folder.display()))?;
    Ok(Some(folder.canonicalize()?.join(file)))
}
