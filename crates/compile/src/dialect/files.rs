//! Finds and reads a source's own headers, whatever the conditions around their `#include`s.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use super::library::{self, Header};
use super::tokens::{self, Directive, Tokens};

/// The source comes first.
pub struct Files {
    pub list: Vec<File>,
    /// The included names that the dialect answers to.
    pub built_in: BTreeSet<String>,
    /// An `#include` takes its name from a macro, so there is text that is not here.
    pub is_partial: bool,
}

pub struct File {
    /// `None` for the source.
    pub path: Option<PathBuf>,
    pub text: String,
    pub code: Tokens,
    pub directives: Vec<Directive>,
    /// The index of each directive that includes one of these files, and the index of that file.
    pub includes: Vec<(usize, usize)>,
}

/// The name that the compiler knows a file by.
pub fn alias(index: usize) -> String {
    format!("offhand/included/{index}.h")
}

impl File {
    fn new(path: Option<PathBuf>, text: &str) -> Self {
        // Compilers take a NUL in a file for a space, but a header in memory ends there.
        let text = text.trim_start_matches('\u{feff}').replace('\0', " ");
        let (code, directives) = tokens::split(&text);
        Self { path, text, code, directives, includes: Vec::new() }
    }
}

impl Files {
    /// A header that cannot be found or read is left for the compiler to report.
    pub fn read(source: &str, folders: &[&Path]) -> Self {
        let list = vec![File::new(None, source)];
        let mut files = Self { list, built_in: BTreeSet::new(), is_partial: false };
        let (mut indices, mut next) = (HashMap::new(), 0);
        while next < files.list.len() {
            for (directive, path) in files.search(next, folders) {
                let Ok(identity) = path.canonicalize() else { continue };
                let index = *indices.entry(identity).or_insert_with(|| {
                    let bytes = fs::read(&path).ok()?;
                    files.list.push(File::new(Some(path), &String::from_utf8_lossy(&bytes)));
                    Some(files.list.len() - 1)
                });
                files.list[next].includes.extend(index.map(|index| (directive, index)));
            }
            next += 1;
        }
        files
    }

    /// Where each of a file's directives leads, if that is to another file.
    fn search(&mut self, index: usize, folders: &[&Path]) -> Vec<(usize, PathBuf)> {
        let file = &self.list[index];
        let mut found = Vec::new();
        for (at, Directive { tokens, span, .. }) in file.directives.iter().enumerate() {
            if tokens.at(0) != "include" || tokens.len() < 2 {
                continue;
            }
            let operand = &file.text[tokens.span(1).start..span.end];
            let is_quoted = operand.starts_with('"');
            let name = operand.strip_prefix(['"', '<']).and_then(|it| it.split(['"', '>']).next());
            let Some(name) = name else {
                self.is_partial = true;
                continue;
            };
            let beside = file.path.as_deref().and_then(Path::parent).filter(|_| is_quoted);
            let mut paths = beside.iter().chain(folders).map(|folder| folder.join(name));
            let on_disk = paths.find(|path| path.is_file());
            match (library::header(name), on_disk) {
                (None, Some(path)) => found.push((at, path)),
                (Some(Header::Common), Some(path)) if is_quoted => found.push((at, path)),
                (Some(_), _) => _ = self.built_in.insert(name.to_owned()),
                (None, None) if Path::new(name).is_absolute() => self.is_partial = true,
                (None, None) => {}
            }
        }
        found
    }
}
