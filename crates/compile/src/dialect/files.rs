//! Finds and reads a source's own headers, whatever the conditions around their `#include`s.
//!
//! A compiler gets each under an alias, so it cannot look beside a file as it would on disk. That
//! search is done here, and each directive is given its result.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::library::{self, Header};
use super::{PRELUDE, computed};
use crate::encoding::decode;
use crate::syntax::macros::Macros;
use crate::syntax::{Directive, Edits, Tokens, split};

/// The vendors' headers have one of these in their first lines.
const VENDORS: [&str; 2] = ["nvidia corporation", "advanced micro devices"];
const NOTICE_BYTES: usize = 2048;

/// The source comes first.
pub struct Files {
    pub list: Vec<File>,
    /// The included names that the dialect answers to.
    pub built_in: BTreeSet<String>,
    /// Headers that stand for one directive each, as `(name, text)`.
    pub generated: Vec<(String, String)>,
    /// An `#include` is left to the compiler, so there may be text that is not here.
    pub is_partial: bool,
    folders: Vec<PathBuf>,
    /// By the real folder that each was found in and its name there, which may be a link's.
    indices: HashMap<(PathBuf, OsString), usize>,
}

pub struct File {
    /// `None` for the source.
    pub path: Option<PathBuf>,
    pub text: String,
    pub code: Tokens,
    pub directives: Vec<Directive>,
    /// The index of each directive that includes one of these files, and the index of that file.
    pub includes: Vec<(usize, usize)>,
    /// What points its directives at the aliases.
    pub edits: Edits,
    /// If it has `#pragma once` and was found under several names, the first index among them.
    pub twin: Option<usize>,
    /// Where its `#include "..."` looks first.
    folder: Option<PathBuf>,
    /// The index of the folder where its `#include_next` starts.
    next_folder: usize,
}

/// What follows `#include`.
#[derive(Clone)]
pub struct Operand {
    name: String,
    is_quoted: bool,
}

impl Operand {
    /// Reads `"name"` or `<name>` at the start of a text.
    pub fn parse(text: &str) -> Option<Self> {
        let is_quoted = text.starts_with('"');
        let rest = text.strip_prefix(['"', '<'])?;
        let (name, _) = rest.split_once(if is_quoted { '"' } else { '>' })?;
        Some(Self { name: name.into(), is_quoted })
    }

    /// Whether a compiler could find it by climbing out of its own temporary folder.
    fn climbs(&self) -> bool {
        Path::new(&self.name).components().any(|part| part == Component::ParentDir)
    }
}

/// The name that the compiler knows a file by.
pub fn alias(index: usize) -> String {
    format!("offhand/included/{index}.h")
}

impl File {
    fn new(path: Option<PathBuf>, folder: Option<PathBuf>, text: &str, next_folder: usize) -> Self {
        // Compilers take a NUL in a file for a space, but a header in memory ends there.
        let text = text.trim_start_matches('\u{feff}').replace('\0', " ");
        let (code, directives) = split(&text);
        let (includes, edits, twin) = Default::default();
        Self { path, text, code, directives, includes, edits, twin, folder, next_folder }
    }

    /// The operand of a directive, if it starts at this token and is not a macro.
    fn operand(&self, directive: usize, at: usize) -> Option<Operand> {
        let Directive { tokens, span, .. } = &self.directives[directive];
        Operand::parse(self.text.get(tokens.span(at).start..span.end)?)
    }
}

impl Files {
    /// `folder` is the source's own. A header that cannot be found is left for the compiler to report.
    pub fn read(source: &str, folder: Option<&Path>, folders: &[PathBuf]) -> Self {
        let list = vec![File::new(None, folder.map(Path::to_owned), source, 0)];
        let (built_in, generated, indices, is_partial) = Default::default();
        let folders = folders.to_vec();
        let mut files = Self { list, built_in, generated, is_partial, folders, indices };
        let mut done = 0;
        // A header that a macro names may define more macros that name headers.
        let choices = loop {
            while done < files.list.len() {
                (0..files.list[done].directives.len()).for_each(|at| files.resolve(done, at));
                done += 1;
            }
            let choices = computed::Choices::find(&files);
            for (file, directive, operand) in choices.included() {
                files.include(file, directive, operand);
            }
            if done == files.list.len() {
                break choices;
            }
        };
        choices.apply(&mut files);
        files.pair_twins();
        files
    }

    pub fn macros(&self) -> Macros<'_> {
        Macros::of(self.list.iter().flat_map(|file| &file.directives))
    }

    /// Settles the names that one directive spells out.
    fn resolve(&mut self, index: usize, directive: usize) {
        let file = &self.list[index];
        let Directive { tokens, span, .. } = &file.directives[directive];
        if let ("include" | "include_next", Some(operand)) =
            (tokens.at(0), file.operand(directive, 1))
        {
            let (span, line) = (span.clone(), self.include(index, directive, &operand));
            return self.list[index].edits.replace(span, line);
        }
        // In a condition, only `__has_include` or a macro around it can take a string.
        let is_condition = matches!(tokens.at(0), "if" | "elif");
        let is_query = |at: &usize| {
            tokens.before(*at) == "(" && (is_condition || tokens.before(at - 1) == "__has_include")
        };
        let mut answers = Vec::new();
        for at in (2..tokens.len()).filter(is_query) {
            let operand = file.operand(directive, at).filter(|it| it.is_quoted || it.climbs());
            let Some(operand) = operand else { continue };
            let span = tokens.span(at).start..tokens.span(at).start + operand.name.len() + 2;
            match self.search(index, &operand, false) {
                Some(_) => answers.push((span, format!("<{PRELUDE}>"))),
                None if operand.climbs() => answers.push((span, "<offhand/absent.h>".into())),
                // For a name in quotes, NVRTC would look in the working directory.
                None => answers.push((span, format!("<{}>", operand.name))),
            }
        }
        answers.into_iter().for_each(|(span, text)| self.list[index].edits.replace(span, text));
    }

    /// Reads the header that a directive names, and gives the line that takes the directive's place.
    pub fn include(&mut self, index: usize, directive: usize, operand: &Operand) -> String {
        let is_next = self.list[index].directives[directive].tokens.at(0) == "include_next";
        let (name, listed) = (&operand.name, library::header(&operand.name));
        let found = self.search(index, operand, is_next).filter(|(path, folder)| match listed {
            None => true,
            Some(Header::Common) => operand.is_quoted,
            Some(Header::Vendor) => (operand.is_quoted || *folder > 0) && !is_vendors(path),
        });
        match found.map(|(path, next_folder)| self.open(path, next_folder)) {
            Some(Ok(included)) => {
                self.list[index].includes.push((directive, included));
                format!("#include <{}>", alias(included))
            }
            Some(Err(error)) => format!("#error {:?}", format!("cannot read {name}: {error}")),
            None if operand.climbs() => format!("#error {:?}", format!("{name} was not found")),
            None => {
                self.built_in.extend(listed.map(|_| name.clone()));
                format!("#include <{name}>")
            }
        }
    }

    /// Where a file finds a header, and the index of the next folder that it would have tried.
    /// The source's own folder comes before the others, for every file.
    pub fn search(
        &self,
        index: usize,
        operand: &Operand,
        is_next: bool,
    ) -> Option<(PathBuf, usize)> {
        let file = &self.list[index];
        let beside = file.folder.iter().filter(|_| operand.is_quoted && !is_next);
        let own = self.list[0].folder.iter().filter(|_| !is_next);
        let listed = self.folders.iter().zip(1..).skip(if is_next { file.next_folder } else { 0 });
        let root = PathBuf::new();
        let root = Some(&root).filter(|_| Path::new(&operand.name).is_absolute());
        let folders = root.into_iter().chain(beside).chain(own).map(|folder| (folder, 0));
        let mut paths = folders.chain(listed).map(|(it, next)| (it.join(&operand.name), next));
        paths.find(|(path, _)| path.is_file())
    }

    fn open(&mut self, path: PathBuf, next_folder: usize) -> std::io::Result<usize> {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        let identity = (folder.clone(), path.file_name().unwrap_or_default().to_owned());
        if let Some(&index) = self.indices.get(&identity) {
            return Ok(index);
        }
        let (text, shown) = (decode(&fs::read(&path)?), folder.join(&identity.1));
        self.indices.insert(identity, self.list.len());
        self.list.push(File::new(Some(shown), Some(folder), &text, next_folder));
        Ok(self.list.len() - 1)
    }

    /// A compiler cannot tell that two aliases are one file.
    fn pair_twins(&mut self) {
        let is_once = |it: &Directive| it.tokens.at(0) == "pragma" && it.tokens.at(1) == "once";
        let mut names = HashMap::<_, Vec<_>>::new();
        for (index, file) in self.list.iter().enumerate() {
            let path = file.path.as_ref().filter(|_| file.directives.iter().any(is_once));
            if let Some(real) = path.and_then(|path| path.canonicalize().ok()) {
                names.entry(real).or_default().push(index);
            }
        }
        for twins in names.values().filter(|twins| twins.len() > 1) {
            twins.iter().for_each(|&index| self.list[index].twin = Some(twins[0]));
        }
    }
}

/// Tells a copy of a vendor's header from a project's own header of the same name.
fn is_vendors(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(NOTICE_BYTES)]).to_lowercase();
    VENDORS.iter().any(|vendor| head.contains(vendor))
}
