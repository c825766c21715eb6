//! The files that decide a compilation: those that it read, and those that it would have preferred.
//!
//! NVRTC does not say what it read, so a survey follows the directives itself. The other compilers
//! do, which adds their system headers and the names that only a preprocessor can work out.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs};

use offhand_core::CompileRequest;
use xxhash_rust::xxh3::xxh3_128;

use super::directives::{Directives, word};

/// Where people install headers. A compiler's own folders change only with the compiler.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/local/include", "/usr/include"];
/// How far a file's time may lag the clock.
const CLOCK_LAG: Duration = Duration::from_millis(50);

pub type Inputs = BTreeMap<PathBuf, State>;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Absent,
    /// There, but not read.
    Present,
    /// A file, with the hash of its contents.
    Holds([u8; 16]),
}

/// Whether every input is as recorded.
pub fn hold(inputs: &Inputs) -> bool {
    inputs.iter().all(|(path, state)| match state {
        State::Absent => !path.exists(),
        State::Present => path.exists(),
        State::Holds(_) => contents(path).is_some_and(|bytes| holding(&bytes) == *state),
    })
}

pub struct Survey {
    started: SystemTime,
    include_path: BTreeSet<PathBuf>,
    /// The folders of the files that were read.
    beside: BTreeSet<PathBuf>,
    directives: Directives,
    inputs: Inputs,
    /// When each file that was read had last changed.
    changed: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Survey {
    /// Reads all that the request may include, before the compiler does.
    pub fn before(request: &CompileRequest<'_>) -> Self {
        let mut survey = Self {
            started: SystemTime::now(),
            include_path: BTreeSet::new(),
            beside: Path::new(request.file_name).parent().map(Path::to_owned).into_iter().collect(),
            directives: Directives::default(),
            inputs: Inputs::new(),
            changed: Vec::new(),
        };
        for option in request.options {
            // The long spellings are NVRTC's.
            let value = |names: [&str; 2]| names.iter().find_map(|name| option.strip_prefix(name));
            if let Some(folder) = value(["-I", "--include-path="]) {
                survey.include_path.insert(folder.into());
            } else if let Some(file) = value(["-include=", "--pre-include="]) {
                survey.directives.read(&format!("#include \"{file}\""));
            } else if let Some((name, value)) = option.strip_prefix("-D").map(word) {
                survey.directives.read(&format!("#define {name}{}", value.replacen('=', " ", 1)));
            }
        }
        for text in request.headers.iter().map(|header| header.1).chain([request.source]) {
            survey.directives.read(text);
        }
        let mut seen = BTreeSet::new();
        loop {
            let mut places = survey.places(&BTreeSet::new());
            // Headers that reach each other through `..` have ever longer names.
            places.retain(|path| path.is_file() && !survey.inputs.contains_key(path));
            let mut found_new = false;
            for path in places {
                let folder = path.parent().and_then(|folder| folder.join(".").canonicalize().ok());
                let is_new = seen.insert((folder, path.file_name().map(ToOwned::to_owned)));
                survey.read(path, is_new);
                found_new |= is_new;
            }
            if !found_new {
                survey.look(&BTreeSet::new());
                return survey;
            }
        }
    }

    /// The inputs of the finished compilation. `None` if they cannot be known, or changed under it.
    pub fn after(mut self, make_rule: Option<&str>) -> Option<Inputs> {
        let is_steady = self.changed.iter().all(|(path, time)| last_change(path) == *time);
        if !is_steady || !hold(&self.inputs) {
            return None;
        }
        // What is gone by now was the compiler's own copy of the request.
        let mut files = make_rule.map(prerequisites).unwrap_or_default();
        files.retain(|file| file.is_file());
        for file in &files {
            if !matches!(self.inputs.get(file), Some(State::Holds(_))) {
                self.read(file.clone(), true);
                last_change(file).filter(|&time| time + CLOCK_LAG < self.started)?;
            }
        }
        let names = self.directives.names();
        let is_blind = names.misses_query || (names.misses_include && make_rule.is_none());
        if is_blind || self.directives.reads_clock {
            return None;
        }
        if make_rule.is_some() {
            let lists = ["CPATH", "CPLUS_INCLUDE_PATH"].into_iter().filter_map(env::var_os);
            lists.for_each(|list| self.include_path.extend(env::split_paths(&list)));
            self.include_path.extend(SYSTEM_FOLDERS.map(PathBuf::from));
            // A name that we could not work out is some tail of a path that was read.
            let unnamed = files.iter().filter(|_| names.misses_include);
            self.look(&unnamed.flat_map(|file| tails(file)).collect());
        }
        Some(self.inputs)
    }

    /// Everywhere that the compiler may look for the known names, and for `more`.
    fn places(&self, more: &BTreeSet<String>) -> BTreeSet<PathBuf> {
        let names = self.directives.names();
        let searches = [(&self.include_path, &names.all), (&self.beside, &names.quoted)];
        let mut places = BTreeSet::new();
        for (folders, names) in searches {
            for name in names.union(more) {
                places.extend(folders.iter().map(|folder| folder.join(name)));
            }
        }
        places
    }

    /// Records which places have a file.
    fn look(&mut self, more: &BTreeSet<String>) {
        for path in self.places(more) {
            // One missing folder stands for everything under it.
            let missing = path.ancestors().take_while(|it| *it != "" && !it.exists()).last();
            let (path, state) = match missing {
                Some(missing) => (missing.into(), State::Absent),
                // A compiler passes over a folder, and this path ends if a file takes its place.
                None if path.is_dir() => (path.join("."), State::Present),
                None => (path, State::Present),
            };
            self.inputs.entry(path).or_insert(state);
        }
    }

    fn read(&mut self, path: PathBuf, is_new: bool) {
        self.changed.push((path.clone(), last_change(&path)));
        let bytes = contents(&path);
        if let Some(bytes) = bytes.as_ref().filter(|_| is_new) {
            self.directives.read(&String::from_utf8_lossy(bytes));
            self.beside.extend(path.parent().map(Path::to_owned));
        }
        self.inputs.insert(path, bytes.map_or(State::Present, |bytes| holding(&bytes)));
    }
}

fn contents(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

fn holding(contents: &[u8]) -> State {
    State::Holds(xxh3_128(contents).to_le_bytes())
}

/// Unlike the time of modification, this one cannot be set back.
fn last_change(path: &Path) -> Option<SystemTime> {
    let about = fs::metadata(path).ok()?;
    Some(UNIX_EPOCH + Duration::new(about.ctime().try_into().ok()?, about.ctime_nsec() as u32))
}

/// `b/c.h` and `c.h` for `/b/c.h`.
fn tails(path: &Path) -> impl Iterator<Item = String> {
    let folders = path.ancestors().skip(1);
    folders.filter_map(|folder| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned()))
}

/// The files after the colon of a rule that `-MD` wrote.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#");
    let files = rule.split_once(": ").unwrap_or_default().1.split_ascii_whitespace();
    files.map(|file| file.replace('\0', " ").replace("$$", "$").into()).collect()
}
