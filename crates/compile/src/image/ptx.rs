//! The declarations of a PTX file. Instructions are left to the driver's compiler.

use offhand_core::{Result, refuse};

use super::{Code, Entry, Global, Holds, Slot, Target, invalid};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn is_ptx(image: &[u8]) -> bool {
    Tokens(&String::from_utf8_lossy(bare(image))).next().is_some_and(|first| first == ".version")
}

pub fn read(image: &[u8]) -> Result<Code> {
    let bytes = bare(image);
    if let Some(at) = bytes.iter().position(|&byte| byte == 0) {
        refuse!(InvalidImage, "it has a NUL at byte {at}");
    }
    let text = String::from_utf8_lossy(bytes);
    let (mut target, mut kernels, statements) = (None, Vec::new(), statements(&text)?);
    if statements.first().is_none_or(|first| first[0] != ".version") {
        refuse!(InvalidImage, "it does not start with .version");
    }
    for statement in &statements {
        if !statement[0].starts_with(['.', ';']) {
            refuse!(
                InvalidImage,
                "a statement starts with {:?}, and not a directive",
                statement[0]
            );
        }
        let after = |directive| statement.splitn(2, |token| *token == directive).nth(1);
        if let Some(names) = after(".target") {
            target = names.iter().find_map(|name| Target::nvidia(name, true));
        } else if after(".address_size").is_some_and(|bits| bits != ["64"]) {
            refuse!(InvalidImage, "its addresses are not of 64 bits");
        } else if let Some([name, rest @ ..]) = after(".entry") {
            let unreadable = || invalid(format!("the declaration of {name} is damaged"));
            if rest.ends_with(&["}"]) {
                kernels.push(entry(name, rest).ok_or_else(unreadable)?);
            }
        }
    }
    let variables = globals(&statements);
    let Some(target) = target else { refuse!(InvalidImage, "it has no .target") };
    if kernels.is_empty() && variables.is_empty() {
        refuse!(InvalidImage, "it defines no kernel and no variable");
    }
    Ok(Code { target, bytes: [bytes, b"\0"].concat(), kernels, variables })
}

pub fn variables(image: &[u8]) -> Result<Vec<Global>> {
    Ok(globals(&statements(&String::from_utf8_lossy(bare(image)))?))
}

fn globals(statements: &[Vec<&str>]) -> Vec<Global> {
    let mut globals = Vec::new();
    for statement in statements {
        let has = |directive| statement.contains(&directive);
        if (has(".global") || has(".const")) && ![".extern", ".func", ".entry"].into_iter().any(has)
        {
            let is_name =
                |token: &&&str| token.starts_with(|it: char| it == '_' || it.is_alphabetic());
            let names = statement.iter().take_while(|token| **token != "=").filter(is_name);
            globals.extend(names.filter_map(|name| Global::of(name, has(".global"))));
        }
    }
    globals
}

/// The text alone.
fn bare(image: &[u8]) -> &[u8] {
    let end = image.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    image[..end].strip_prefix(BYTE_ORDER_MARK).unwrap_or(&image[..end])
}

/// The tokens of each statement outside any braces. All that is left of a body is its `}`.
fn statements(text: &str) -> Result<Vec<Vec<&str>>> {
    let (mut all, mut statement, mut depth) = (Vec::new(), Vec::new(), 0usize);
    let mut tokens = Tokens(text);
    while let Some(token) = tokens.next() {
        let mut ends = false;
        match token {
            "/*" | "\"" => refuse!(InvalidImage, "it is truncated in a comment or a string"),
            _ if !token.starts_with(|first: char| first.is_ascii_graphic()) => {
                let line = text[..text.len() - tokens.0.len()].lines().count();
                refuse!(InvalidImage, "line {line} has the character {token:?}");
            }
            "{" => depth += 1,
            "}" => {
                depth = depth.checked_sub(1).ok_or_else(|| invalid("it has a stray }"))?;
                ends = depth == 0;
            }
            _ if depth > 0 => {}
            // A kernel's pragma comes before its body.
            ";" => ends = !(statement.contains(&".entry") && statement.contains(&".pragma")),
            ".version" | ".target" | ".address_size" | ".file" if statement.is_empty() => {
                // These take a list of operands, and no semicolon.
                statement.push(token);
                let operands = if token == ".version" || token == ".file" { 2 } else { 1 };
                statement.extend(tokens.by_ref().take(operands));
                while tokens.clone().next() == Some(",") {
                    statement.extend(tokens.nth(1));
                }
                all.push(std::mem::take(&mut statement));
            }
            _ => statement.push(token),
        }
        if ends {
            statement.push(token);
            all.push(std::mem::take(&mut statement));
        }
    }
    if depth > 0 || !statement.is_empty() {
        refuse!(InvalidImage, "it is truncated in a statement");
    }
    Ok(all)
}

/// `rest` follows the kernel's name.
fn entry(name: &str, rest: &[&str]) -> Option<Entry> {
    let (list, directives) = match rest {
        ["(", rest @ ..] => rest.split_at(rest.iter().position(|token| *token == ")")?),
        _ => (&[][..], rest),
    };
    let parameters = list.split(|token| *token == ",").filter(|_| !list.is_empty());
    let slots = parameters.map(slot).collect::<Option<_>>()?;
    let required_block = directives.splitn(2, |token| *token == ".reqntid").nth(1).map(|rest| {
        let mut counts =
            rest.iter().filter(|token| **token != ",").map_while(|it| number(it)).fuse();
        [(); 3].map(|()| counts.next().unwrap_or(1))
    });
    Some(Entry { symbol: name.into(), slots, required_block })
}

/// Reads `.param .u64 .ptr .align 4 name` or `.param .align 8 .b8 name[24]`.
fn slot(declaration: &[&str]) -> Option<Slot> {
    let [".param", rest @ ..] = declaration else { return None };
    let (bytes, holds) = rest.iter().find_map(|token| scalar(token))?;
    Some(match *rest {
        [.., "[", count, "]"] => {
            Slot { bytes: bytes.checked_mul(number(count)? as usize)?, holds: Holds::Anything }
        }
        _ if rest.contains(&"[") => return None,
        _ if rest.contains(&".ptr") => Slot { bytes, holds: Holds::Pointer },
        _ => Slot { bytes, holds },
    })
}

fn scalar(token: &str) -> Option<(usize, Holds)> {
    if token == ".f16x2" {
        return Some((4, Holds::Value));
    }
    let holds = match token.get(..2)? {
        ".b" => Holds::Anything,
        ".u" | ".s" => Holds::Integer,
        ".f" => Holds::Float,
        _ => return None,
    };
    let bits = token[2..].parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits))?;
    Some((bits / 8usize, holds))
}

fn number(token: &str) -> Option<u32> {
    let token = token.trim_end_matches('U').to_ascii_lowercase();
    let bases = [("0x", 16), ("0b", 2), ("0", 8), ("", 10)];
    let mut readings = bases
        .iter()
        .filter_map(|&(prefix, base)| u32::from_str_radix(token.strip_prefix(prefix)?, base).ok());
    readings.next()
}

/// Words, which may start with a dot, strings, and single marks. A comment or a string with no
/// end gives its opening mark.
#[derive(Clone)]
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let is_letter = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '$' | '%');
        loop {
            let text = self.0.trim_ascii_start();
            let first = text.chars().next()?;
            let (bytes, is_comment) = if text.starts_with("//") || first == '#' {
                (text.find('\n').unwrap_or(text.len()), true)
            } else if let Some(comment) = text.strip_prefix("/*") {
                comment.find("*/").map_or((2, false), |end| (end + 4, true))
            } else if first == '"' {
                (text[1..].find('"').map_or(1, |end| end + 2), false)
            } else if first == '.' || is_letter(first) {
                (text[1..].find(|it| !is_letter(it)).map_or(text.len(), |end| end + 1), false)
            } else {
                (first.len_utf8(), false)
            };
            self.0 = &text[bytes..];
            if !is_comment {
                return Some(&text[..bytes]);
            }
        }
    }
}
