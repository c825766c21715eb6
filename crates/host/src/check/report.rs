//! Says in words, and as data, where an access landed.

use std::ops::Range;

use offhand_core::ReportedMemory;
use offhand_core::driver::DeclaredView;

use super::GAP_BYTES;
use super::image::{Role, Variable};

/// Further than this from all that a launch may touch, an address is not taken for an overrun.
const NEAR_BYTES: usize = 1 << 20;

/// What a launch may touch.
pub struct Scene<'a> {
    pub views: &'a [DeclaredView],
    pub variables: &'a [Variable],
    /// Each argument, read as a pointer.
    pub arguments: Vec<Option<usize>>,
    /// The names of the parameters, as far as they are known.
    pub names: Vec<Option<&'a str>>,
    pub element_bytes: &'a [Option<usize>],
}

/// A view or a variable.
pub struct Object<'a> {
    /// Such as `argument 0` or `the shared variable tile`.
    title: String,
    name: Option<String>,
    argument: Option<usize>,
    space: &'static str,
    pub span: Range<usize>,
    view: Option<&'a DeclaredView>,
    /// The size of its elements, if its declaration is known.
    pub element_bytes: Option<usize>,
}

impl Object<'_> {
    fn new(title: &str, name: &str, space: &'static str, span: Range<usize>) -> Self {
        let (title, name) =
            (format!("{title} {name}").trim_end().into(), Some(name).filter(|it| !it.is_empty()));
        Self {
            title,
            name: name.map(String::from),
            argument: None,
            space,
            span,
            view: None,
            element_bytes: None,
        }
    }

    pub fn of_variable(role: Role, symbol: &str, span: Range<usize>) -> Option<Self> {
        Some(match role {
            Role::Global => Self::new("the variable", &plain(symbol), "global", span),
            Role::Shared => Self::new("the shared variable", &plain(symbol), "shared", span),
            Role::DynamicShared => Self::new("dynamic shared memory", "", "shared", span),
            Role::Guard | Role::Private => return None,
        })
    }

    pub fn of_local(name: &str, span: Range<usize>) -> Self {
        Self::new(
            if name.is_empty() { "local memory" } else { "the local variable" },
            name,
            "local",
            span,
        )
    }

    pub fn of_heap(span: Range<usize>) -> Self {
        Self::new("a block from malloc", "", "global", span)
    }

    /// 0 inside its span.
    fn distance(&self, address: usize) -> usize {
        let past = address.saturating_add(1).saturating_sub(self.span.end);
        self.span.start.saturating_sub(address).max(past)
    }

    pub fn memory(&self, address: usize, element_bytes: usize) -> ReportedMemory {
        let offset_bytes = address.wrapping_sub(self.span.start) as i64;
        ReportedMemory {
            name: self.name.clone(),
            argument: self.argument,
            space: self.space,
            index: offset_bytes
                .div_euclid(self.element_bytes.unwrap_or(element_bytes).max(1) as i64),
            offset_bytes,
            size_bytes: self.span.len() as u64,
        }
    }

    /// Such as `x[7] (argument 0)` or `element 7 of dynamic shared memory`.
    pub fn element(&self, address: usize, element_bytes: usize) -> String {
        let (Self { title, space, .. }, index) = (self, self.memory(address, element_bytes).index);
        match (&self.name, self.argument) {
            (Some(name), Some(_)) => format!("{name}[{index}] ({title})"),
            (Some(name), None) => format!("{name}[{index}] (in {space} memory)"),
            (None, _) => format!("element {index} of {title}"),
        }
    }

    pub fn place(&self, address: usize, element_bytes: usize) -> String {
        let ReportedMemory { name, index, offset_bytes, size_bytes, .. } =
            self.memory(address, element_bytes);
        let element = name.map(|name| format!(" ({name}[{index}])")).unwrap_or_default();
        let mut text = format!(
            "offset {offset_bytes} of {}{element}, which spans {size_bytes} bytes",
            self.title
        );
        if let Some(buffer) = self.view.and_then(|view| view.buffer.as_ref()) {
            let offset = address.wrapping_sub(buffer.base) as isize;
            text += &format!("; that is offset {offset} of buffer #{}", buffer.sequence);
            if buffer.tag != 0 {
                text += &format!(" (tag {})", buffer.tag);
            }
            text += &format!(", of {} bytes", buffer.size);
        }
        text
    }
}

impl<'a> Scene<'a> {
    pub fn of_view(&self, view: &'a DeclaredView) -> Object<'a> {
        let span = view.region.span.clone();
        let argument = self.arguments.iter().position(|&value| value == Some(span.start));
        let name = argument.and_then(|index| *self.names.get(index)?).map(String::from);
        let title = argument.map_or("a declared view".into(), |index| format!("argument {index}"));
        let element_bytes = argument.and_then(|index| *self.element_bytes.get(index)?);
        Object { title, name, argument, space: "global", span, view: Some(view), element_bytes }
    }

    fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        let variables = self.variables.iter();
        let variables =
            variables.filter_map(|it| Object::of_variable(it.role, &it.symbol, it.span.clone()));
        self.views.iter().map(|view| self.of_view(view)).chain(variables)
    }

    /// The view or the variable that an address is in.
    pub fn inside(&self, address: usize) -> Option<Object<'_>> {
        self.objects().find(|object| object.span.contains(&address))
    }

    /// The one that an address is in or beside, unless it is in a buffer that the launch was not given.
    pub fn beside(&self, address: usize) -> Option<Object<'_>> {
        let nearest = self.objects().min_by_key(|object| object.distance(address))?;
        let buffer = nearest.view.and_then(|view| view.buffer.as_ref());
        let is_own = buffer.is_some_and(|it| (it.base..it.base + it.size).contains(&address));
        Some(nearest).filter(|it| {
            it.distance(address) < NEAR_BYTES && (is_own || stranger(address).is_none())
        })
    }

    /// What a thread did wrong with an `access`, such as `reads 4 bytes`, that is in no object.
    pub fn stray(&self, access: &str, address: usize, writes: bool) -> String {
        let verb = if writes { "write" } else { "read" };
        match (self.beside(address), stranger(address)) {
            (Some(object), _) => format!("{access} out of bounds, at {}", object.place(address, 1)),
            (_, Some((offset, sequence))) => format!(
                "{access} at offset {offset} of buffer #{sequence}, which is neither passed nor \
                 declared with Args::reads or Args::writes"
            ),
            _ if address < GAP_BYTES => {
                format!("{access} at offset {address} of a null pointer or an empty buffer")
            }
            _ => {
                format!("{access} at {address:#x}, which is in nothing that the launch may {verb}")
            }
        }
    }

    /// The same for an access that may be to an object.
    pub fn refusal(&self, access: &str, address: usize, bytes: usize, writes: bool) -> String {
        let Some(object) = self.beside(address) else { return self.stray(access, address, writes) };
        let row = object.view.and_then(|view| view.region.row_at(address));
        let fault = match row.is_some_and(|row| bytes <= row.end - address) {
            true => "of read-only memory",
            false => "out of bounds",
        };
        format!("{access} {fault}, at {}", object.place(address, bytes))
    }
}

/// The offset of an address in a live buffer, and that buffer's number.
fn stranger(address: usize) -> Option<(usize, u64)> {
    let live = offhand_runtime::memory_report();
    let block = live.neighbours(address as *const u8).0?;
    Some((address - block.info.base, block.info.sequence)).filter(|it| it.0 < block.info.size)
}

/// A variable's own name, without its scope.
fn plain(symbol: &str) -> String {
    let demangle = |symbol: &str| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok();
    // LLVM may add a number to a symbol.
    let bare = || symbol.trim_end_matches(|it: char| it.is_ascii_digit()).trim_end_matches("_$_");
    let Some(name) = demangle(symbol).or_else(|| demangle(bare())) else {
        return symbol.to_owned();
    };
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}
