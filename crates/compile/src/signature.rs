//! Gets a kernel's parameters from any compiler, through a lowered name.

use offhand_core::refuse;

use crate::parameter::{Parameter, Passing, Scalar, Type};
use crate::syntax::split;
use offhand_core::Result;

/// The C++ that the expressions need.
pub const HEADER: (&str, &str) = ("offhand/signature.h", include_str!("signature.h"));

/// Refuses a name that is not one expression on one line.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || " _:<>,*&()[]+-.'/%|^~!=?".contains(c);
    let has_comment = name.contains("//") || name.contains("/*");
    if name.is_empty() || has_comment || !name.chars().all(allowed) {
        refuse!(InvalidArgument, "{name:?} cannot be the name of a kernel or a variable");
    }
    Ok(())
}

/// The name expression of a kernel or a variable. Parameters after a name choose an overload.
pub fn address(name: &str) -> String {
    match split_parameters(name) {
        (name, "") => format!("&{name}"),
        (name, parameters) => format!("static_cast<void (*){parameters}>(&{name})"),
    }
}

/// Cuts `k<2>(int, float*)` before its parameters. They are empty if it has none.
pub fn split_parameters(name: &str) -> (&str, &str) {
    let (tokens, _) = split(name);
    let last = tokens.outer(0..tokens.len()).last().filter(|&at| tokens.at(at) == "(");
    let (name, parameters) = name.split_at(last.map_or(name.len(), |at| tokens.span(at).start));
    (name.trim_end(), parameters)
}

/// The name expression whose lowered name holds a kernel's parameters.
pub fn of_kernel(kernel: &str) -> String {
    format!("&__offhand_signature<decltype(__offhand_types::__describe({}))>", address(kernel))
}

/// The same for a variable, which reads as one parameter that points to its elements.
pub fn of_variable(variable: &str) -> String {
    format!("&__offhand_signature<decltype(__offhand_types::__describe_variable(&{variable}))>")
}

/// Reads the lowered name of either expression.
pub fn parse(lowered: &str) -> Result<Vec<Parameter>> {
    let Some((_, mut rest)) = lowered.split_once("5CodesIJ") else {
        refuse!(Compile, "the compiler described the kernel as {lowered}, which is no signature");
    };
    // The codes decide what is accepted. A name that the demangler cannot read only costs detail.
    let demangled = cpp_demangle::Symbol::new(lowered).ok().and_then(|name| name.demangle().ok());
    let mut names =
        template_arguments(demangled.as_deref().unwrap_or_default()).into_iter().skip(1);
    let mut parameters = Vec::new();
    while let Some((code, after)) = rest.strip_prefix("Ly").and_then(|rest| rest.split_once('E')) {
        let Ok(code) = code.parse() else { refuse!(Compile, "the signature {lowered} is damaged") };
        parameters.push(decode(code, names.next()));
        rest = after;
    }
    Ok(parameters)
}

/// The arguments of `Signature<...>` in a demangled name.
fn template_arguments(demangled: &str) -> Vec<&str> {
    let list = demangled.split_once("::Signature<").map_or("", |(_, list)| list);
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in list.char_indices() {
        match character {
            ',' | '>' if depth == 0 => {
                arguments.push(list[start..at].trim());
                start = at + 1;
                depth -= i32::from(character == '>');
            }
            '<' | '(' if depth >= 0 => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    arguments
}

/// The fields and the kinds are those of `signature.h`.
fn decode(code: usize, name: Option<&str>) -> Parameter {
    let (alignment, bytes) = ((code >> 6 & 0x3ffff).max(1), code >> 24);
    let sized = |kinds: &[Scalar]| kinds.iter().copied().find(|kind| kind.bytes() == bytes);
    let element = match code & 15 {
        0 => Some(Type::Opaque),
        1 => Some(Type::Scalar(Scalar::Bool)),
        2 | 6 => sized(&Scalar::SIGNED).map(Type::Integer),
        3 => sized(&Scalar::SIGNED).map(Type::Scalar),
        4 => sized(&Scalar::UNSIGNED).map(Type::Scalar),
        5 => sized(&[Scalar::F32, Scalar::F64]).map(Type::Scalar),
        7 => Some(Type::Pointer),
        _ => name.and_then(built_in).filter(|known| known.bytes() == Some(bytes)),
    };
    let element = element.unwrap_or(Type::Struct(bytes));
    let (passing, pointer) = match code >> 4 & 3 {
        2 => (Passing::MutPointer, "*"),
        3 => (Passing::ConstPointer, " const*"),
        _ => (Passing::Value, ""),
    };
    let type_name = name.map_or_else(|| format!("{element:?}{pointer}"), String::from);
    let type_name = match type_name.strip_suffix(" const*").filter(|base| !base.ends_with('*')) {
        Some(base) => format!("const {base}*"),
        None => type_name,
    };
    Parameter { type_name, passing, element, alignment, slot: None }
}

/// The half and vector types, which are structs to the compiler and so known only by name.
fn built_in(name: &str) -> Option<Type> {
    let name =
        name.trim_end_matches(['*', '&']).trim_end_matches(" const").trim_end_matches(" volatile");
    let hip_vector = name.strip_prefix("HIP_vector_type<").and_then(|rest| rest.split_once(','));
    let (base, count) = match hip_vector {
        Some((base, count)) => (base, count.trim_matches(|c: char| !c.is_ascii_digit())),
        None if name.ends_with("16") => (name, ""),
        None => name.split_at(name.trim_end_matches(['1', '2', '3', '4']).len()),
    };
    let scalar = match base {
        "__half" | "_Float16" | "half" => Scalar::F16,
        "__nv_bfloat16" | "__hip_bfloat16" | "hip_bfloat16" => Scalar::Bf16,
        "char" | "signed char" => Scalar::I8,
        "short" => Scalar::I16,
        "int" => Scalar::I32,
        "long" | "longlong" | "long long" => Scalar::I64,
        "uchar" | "unsigned char" => Scalar::U8,
        "ushort" | "unsigned short" => Scalar::U16,
        "uint" | "unsigned int" => Scalar::U32,
        "ulong" | "ulonglong" | "unsigned long" | "unsigned long long" => Scalar::U64,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        _ => return None,
    };
    Some(count.parse().map_or(Type::Scalar(scalar), |count| Type::Vector(scalar, count)))
}
