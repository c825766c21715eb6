//! Carries the calls that each instruction was inlined at, which clang leaves out of PTX.
//!
//! Each place in the IR gets a line number of its own, by which it is found again in the PTX. The
//! text of those lines, and the names of parameters, follow in comments.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use offhand_compile::syntax::line_directive;
use offhand_core::CompileRequest;

use super::variables::source_name;

/// More lines than any file has.
const FIRST_NUMBER: u32 = 1 << 28;
const COMMENT: &str = "// offhand ";
/// The folder that the dialect's rewriting puts a program's own headers in.
const INCLUDED: &str = "offhand/included/";

/// What the metadata of a module says.
#[derive(Default)]
pub struct Places<'a> {
    /// The text of each node, by its number.
    nodes: HashMap<u32, &'a str>,
    /// Each kernel's symbol, and the names of its parameters.
    kernels: Vec<(&'a str, Vec<&'a str>)>,
    /// Each array in memory, and how many elements it has.
    arrays: Vec<(&'a str, usize)>,
    /// For each place that was made for one access, the place that it copies and its alignment.
    aligned: BTreeMap<u32, (u32, u32)>,
}

/// The number after `name`, as in `line: 7` or `scope: !7`.
fn field(node: &str, name: &str) -> Option<u32> {
    let rest = node.rsplit_once(name)?.1;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// The place and the alignment of an access to a word of a wider type, such as a `float4`. PTX would
/// not say that, if the other words are not used.
fn aligned_word(line: &str) -> Option<(u32, u32)> {
    let is_word = ["load float,", "load i32,", "store float ", "store i32 "]
        .iter()
        .any(|it| line.contains(it));
    let alignment = field(line, ", align ").filter(|it| is_word && *it > 4)?;
    Some((field(line, ", !dbg !")?, alignment.min(16)))
}

/// Gives the code with a line of its own for each place.
pub fn number(code: &str) -> (String, Places<'_>) {
    let (mut numbered, mut places) = (String::new(), Places::default());
    let node = |line| {
        let (id, node) = str::strip_prefix(line, '!')?.split_once(" = ")?;
        Some((id.parse::<u32>().ok()?, node))
    };
    let renumbered = |id: u32, node: &str| {
        let (head, rest) = node.split_once("!DILocation(line: ")?;
        let rest = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        Some(format!("!{id} = {head}!DILocation(line: {}{rest}\n", FIRST_NUMBER + id))
    };
    places.nodes.extend(code.lines().filter_map(node));
    let mut last = places.nodes.keys().copied().max().unwrap_or(0);
    for line in code.lines() {
        places.kernels.extend(parameters(line));
        places.arrays.extend(array(line));
        if let Some((place, alignment)) = aligned_word(line) {
            last += 1;
            places.aligned.insert(last, (place, alignment));
            _ = writeln!(
                numbered,
                "{}",
                line.replace(&format!(", !dbg !{place}"), &format!(", !dbg !{last}"))
            );
        } else {
            numbered += &node(line)
                .and_then(|(id, node)| renumbered(id, node))
                .unwrap_or_else(|| format!("{line}\n"));
        }
    }
    numbered.extend(
        places
            .aligned
            .iter()
            .filter_map(|(id, (place, _))| renumbered(*id, places.nodes.get(place)?)),
    );
    (numbered, places)
}

fn array(line: &str) -> Option<(&str, usize)> {
    let (symbol, rest) = line.strip_prefix('@')?.split_once(" = ")?;
    let (mut kind, mut count) = (rest.split_once(" global ")?.1, None);
    while let Some((extent, inner)) = kind.strip_prefix('[').and_then(|it| it.split_once(" x ")) {
        (kind, count) = (inner, extent.parse::<usize>().ok()?.checked_mul(count.unwrap_or(1)));
    }
    Some((symbol, count?))
}

fn parameters(line: &str) -> Option<(&str, Vec<&str>)> {
    let (symbol, list) = line.strip_prefix("define ")?.split_once('@')?.1.split_once('(')?;
    let (mut names, mut depth, mut is_quoted, mut start) = (Vec::new(), 0, false, 0);
    for (at, character) in list.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            ',' | ')' if depth == 0 => {
                names.push(source_name(list[start..at].rsplit(' ').next()?));
                start = at;
                if character == ')' {
                    break;
                }
            }
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    Some((symbol, names))
}

/// Undoes LLVM's `\5C`.
fn unescape(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    while let Some(part) = parts.next() {
        match part.get(..2).and_then(|it| u8::from_str_radix(it, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"\\".iter().chain(parts.next().unwrap_or_default().as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The lines of the request that the compiler took to be of a file, by their numbers.
fn lines_of<'a>(request: &CompileRequest<'a>, name: &str) -> HashMap<u32, &'a str> {
    let (directive, mut found) = (line_directive(name), HashMap::new());
    let quoted = directive.trim_end().splitn(3, ' ').nth(2);
    for (own, text) in [(request.file_name, request.source)].iter().chain(request.headers) {
        let (mut is_it, mut number) = (*own == name, 1u32);
        for line in text.lines() {
            let mut words =
                line.strip_prefix("#line ").unwrap_or_default().trim_end().splitn(2, ' ');
            if let Some(next) = words.next().and_then(|it| it.parse().ok()) {
                (is_it, number) = (words.next().map_or(is_it, |it| Some(it) == quoted), next);
                continue;
            }
            found.extend(is_it.then(|| (number, line.trim_start_matches('\u{feff}'))));
            number = number.saturating_add(1);
        }
    }
    found
}

impl Places<'_> {
    fn file_name(&self, file: u32) -> Option<String> {
        Some(unescape(self.nodes.get(&file)?.split_once("filename: \"")?.1.split('"').next()?))
    }

    /// The file, line and column of a place, and then those of its calls.
    fn chain(&self, place: u32) -> impl Iterator<Item = [u32; 3]> {
        let nodes = std::iter::successors(self.nodes.get(&place), |it| {
            self.nodes.get(&field(it, "inlinedAt: !")?)
        });
        nodes.filter_map(|node| {
            let file = field(self.nodes.get(&field(node, "scope: !")?)?, "file: !")?;
            Some([file, field(node, "line: ")?, field(node, "column: ").unwrap_or(0)])
        })
    }

    /// Puts the real places back in the PTX, without those in our own headers.
    pub fn restore(&self, ptx: &str, request: &CompileRequest<'_>) -> String {
        let is_ours = |name: &str| {
            name == "<offhand>"
                || !name.starts_with(INCLUDED) && request.headers.iter().any(|it| it.0 == name)
        };
        let (mut restored, mut files, mut used) = (String::new(), HashMap::new(), BTreeSet::new());
        let mut alignment = None;
        for line in ptx.lines() {
            let mut words = line.split_whitespace();
            match words.next() {
                Some(".file") => continue,
                Some(".loc") => {}
                word => {
                    if let Some(bytes) = alignment.take_if(|_| {
                        word.is_some_and(|it| it.starts_with("ld.") || it.starts_with("st."))
                    }) {
                        _ = writeln!(restored, "\t.pragma \"offhand aligned {bytes}\";");
                    }
                    _ = writeln!(restored, "{line}");
                    continue;
                }
            }
            let place =
                words.nth(1).and_then(|it| it.parse::<u32>().ok()?.checked_sub(FIRST_NUMBER));
            let aligned = place.and_then(|it| self.aligned.get(&it));
            alignment = aligned.map(|it| it.1);
            let place = aligned.map(|it| it.0).or(place);
            let mut chain = Vec::from_iter(place.into_iter().flat_map(|it| self.chain(it)));
            chain.retain(|[file, ..]| {
                files
                    .entry(*file)
                    .or_insert_with(|| self.file_name(*file).filter(|it| !is_ours(it)))
                    .is_some()
            });
            let mut caller = String::new();
            for [file, line, column] in
                chain.iter().rev().chain(chain.is_empty().then_some(&[0; 3]))
            {
                _ = writeln!(restored, "\t.loc {file} {line} {column}{caller}");
                caller = format!(", inlined_at {file} {line} {column}");
                used.insert((*file, *line));
            }
        }
        for own in Vec::from_iter(used).chunk_by(|a, b| a.0 == b.0) {
            let (file, Some(Some(name))) = (own[0].0, files.get(&own[0].0)) else { continue };
            _ = writeln!(restored, "{COMMENT}file {file} 0 {}", name.replace(['\n', '\r'], " "));
            let lines = lines_of(request, name);
            for (_, line) in own {
                lines.get(line).inspect(|text| {
                    _ = writeln!(
                        restored,
                        "{COMMENT}line {file} {line} {}",
                        text.replace(['\0', '\r'], " ")
                    )
                });
            }
        }
        for (symbol, count) in &self.arrays {
            _ = writeln!(restored, "{COMMENT}elements {symbol} 0 {count}");
        }
        for (symbol, names) in &self.kernels {
            for (index, name) in names.iter().enumerate().filter(|it| !it.1.is_empty()) {
                _ = writeln!(restored, "{COMMENT}parameter {symbol} {index} {name}");
            }
        }
        restored
    }
}

/// What the comments of an image say of its source.
#[derive(Default)]
pub struct Listing(HashMap<(String, u32), String>);

impl Listing {
    pub fn read(ptx: &str) -> Self {
        let entries = ptx.lines().filter_map(|line| {
            let [what, whose, number, text] =
                Vec::from_iter(line.strip_prefix(COMMENT)?.splitn(4, ' '))[..]
            else {
                return None;
            };
            Some(((format!("{what} {whose}"), number.parse().ok()?), text.to_owned()))
        });
        Self(entries.collect())
    }

    fn get(&self, key: String, number: u32) -> Option<&str> {
        self.0.get(&(key, number)).map(String::as_str)
    }

    pub fn file(&self, file: u32) -> Option<&str> {
        self.get(format!("file {file}"), 0)
    }

    pub fn line(&self, file: u32, line: u32) -> Option<&str> {
        self.get(format!("line {file}"), line)
    }

    pub fn elements(&self, array: &str) -> Option<usize> {
        self.get(format!("elements {array}"), 0)?.parse().ok()
    }

    pub fn parameter(&self, kernel: &str, index: usize) -> Option<&str> {
        self.get(format!("parameter {kernel}"), index as u32)
    }
}
