//! Marks local variables in LLVM IR, with the pragmas that `offhand-warp` reads.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use offhand_warp::checking::POISON;

const MEMSET: &str = "@llvm.memset.p0i8.i64";
const LIFETIME: &str = "call void @llvm.lifetime.";

/// The name and the type in `%name = alloca TYPE, align 4`, if its size is fixed.
fn allocation(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("  ")?.split_once(" = alloca ")?;
    let kind = rest.rsplit_once(", align ")?.0;
    Some((name, kind)).filter(|_| !kind.contains(", i64 ") || kind.ends_with(['}', '>', ']', '"']))
}

/// Writes types as the clang at hand does.
struct Spelling {
    is_opaque: bool,
}

impl Spelling {
    fn of(code: &str) -> Self {
        Self { is_opaque: code.contains(", ptr %") || code.contains("(ptr ") }
    }

    fn pointer_to(&self, kind: &str) -> String {
        if self.is_opaque { "ptr".into() } else { format!("{kind}*") }
    }

    fn size_of(&self, kind: &str) -> String {
        let pointer = self.pointer_to(kind);
        format!("i64 ptrtoint ({pointer} getelementptr ({kind}, {pointer} null, i32 1) to i64)")
    }
}

/// What the source calls a value. LLVM adds to the name after a dot.
pub fn source_name(value: &str) -> &str {
    let mut parts =
        value.trim_start_matches('%').split(|it: char| it != '_' && !it.is_ascii_alphanumeric());
    parts
        .next()
        .filter(|name| !name.starts_with(|it: char| it.is_ascii_digit()))
        .unwrap_or_default()
}

/// Before the optimiser: gives each variable a first value that it cannot see through, and forbids it
/// to add loads that the source does not make, which could race.
pub fn mark_unset(code: &str) -> String {
    let (spelling, mut marked) = (Spelling::of(code), String::new());
    let (mut kinds, mut casts) = (HashMap::new(), HashMap::new());
    for (number, line) in code.lines().enumerate() {
        if let Some((head, attributes)) =
            line.rsplit_once(" #").filter(|_| line.starts_with("define "))
        {
            _ = writeln!(marked, "{head} sanitize_thread #{attributes}");
            (kinds, casts) = Default::default();
            continue;
        }
        _ = writeln!(marked, "{line}");
        kinds.extend(allocation(line));
        if let Some((cast, rest)) = line.trim_start().split_once(" = bitcast ") {
            casts.extend(
                rest.rsplit_once(" to ")
                    .and_then(|it| it.0.rsplit(' ').next())
                    .map(|it| (cast, it)),
            );
        }
        let variable =
            match line.trim_start().strip_prefix(LIFETIME).filter(|it| it.starts_with("start")) {
                Some(call) => call.split(')').next().and_then(|it| it.rsplit(' ').next()),
                None => allocation(line).map(|it| it.0).filter(|name| *name == "%retval"),
            };
        let variable = variable.map(|it| casts.get(it).copied().unwrap_or(it));
        let Some((variable, kind)) = variable.and_then(|it| Some((it, kinds.get(it)?))) else {
            continue;
        };
        let name = if variable == "%retval" { "return" } else { source_name(variable) };
        let place = line.rfind(", !dbg ").map_or("", |at| &line[at..]);
        let (own, byte) = (format!("%offhand.unset.{number}"), spelling.pointer_to("i8"));
        _ = writeln!(
            marked,
            "  {own}.word = call i32 asm \".pragma \\22offhand unwritten {name}\\22; mov.b32 $0, {POISON};\", \"=r\"() \
             nounwind readnone willreturn{place}\n  {own} = trunc i32 {own}.word to i8\n  \
             {own}.at = bitcast {} {variable} to {byte}\n  \
             call void {MEMSET}({byte} {own}.at, i8 {own}, {}, i1 false)",
            spelling.pointer_to(kind),
            spelling.size_of(kind),
        );
    }
    if !code.contains(&format!("declare void {MEMSET}(")) {
        _ = writeln!(marked, "declare void {MEMSET}({}, i8, i64, i1)", spelling.pointer_to("i8"));
    }
    marked
}

/// Before the optimiser: keeps the accesses that it would drop as undefined. Those are the reads of a
/// shared variable that has no store, and what is past the end of a local array at a known index.
pub fn keep_mistakes(code: &str) -> String {
    const SHARED: &str = " addrspace(3) global ";
    let (mut kept, mut locals) = (String::new(), HashSet::new());
    for (number, line) in code.lines().enumerate() {
        if line.starts_with('@') && line.contains(SHARED) && line.contains(" undef") {
            kept += &line.replacen(SHARED, " addrspace(3) externally_initialized global ", 1);
            kept.push('\n');
            continue;
        }
        if line.starts_with("define ") {
            locals.clear();
        }
        locals.extend(allocation(line).map(|it| it.0));
        let (own, place) = line.split_at(line.rfind(", !dbg ").unwrap_or(line.len()));
        let subscript =
            own.trim_start().split_once(" = getelementptr ").and_then(|(name, rest)| {
                let mut operands = rest.rsplitn(3, ", ");
                let (index, _, base) = (operands.next()?, operands.next()?, operands.next()?);
                locals.contains(base.rsplit(' ').next()?).then(|| locals.insert(name))?;
                let length = rest.split_once('[')?.1.split_once(" x ")?.0.parse::<u64>().ok()?;
                Some((index.strip_prefix("i64 ")?, length))
            });
        let Some((index, length)) = subscript else {
            _ = writeln!(kept, "{line}");
            continue;
        };
        // An index inside the array still folds away, and so the array can stay in registers.
        let (name, head) = (format!("%offhand.index.{number}"), &own[..own.len() - index.len()]);
        _ = writeln!(
            kept,
            "  {name}.hidden = call i64 asm \"mov.b64 $0, $1;\", \"=l,l\"(i64 {index}) \
             nounwind readnone willreturn{place}\n  {name}.inside = icmp ult i64 {index}, {length}\n  \
             {name} = select i1 {name}.inside, i64 {index}, i64 {name}.hidden\n{head}{name}{place}"
        );
    }
    kept
}

/// After the optimiser: says where each variable that is still in memory starts and ends. The
/// checker knows by itself that those start unwritten.
pub fn mark_extents(code: &str) -> String {
    let (spelling, mut marked) = (Spelling::of(code), String::new());
    for (number, line) in code.lines().enumerate() {
        if line.contains(LIFETIME)
            || line.contains("@llvm.memset.") && line.contains(" i8 %offhand.unset.")
        {
            continue;
        }
        let Some((variable, kind)) = allocation(line) else {
            _ = writeln!(marked, "{line}");
            continue;
        };
        let (own, pointer) = (format!("%offhand.local.{number}"), spelling.pointer_to(kind));
        _ = writeln!(
            marked,
            "{}\n  {variable} = call {pointer} asm \".pragma \\22offhand local {}\\22; max.u64 $0, $1, $2;\", \
             \"=l,l,l\"({pointer} {own}, {}) nounwind",
            line.replacen(variable, &own, 1),
            source_name(variable),
            spelling.size_of(kind),
        );
    }
    marked
}
