//! Reads the shared object that the compiler made, without loading it.

use std::collections::HashMap;

use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind, elf};
use offhand_core::{Error, ErrorKind, Result, refuse};

/// What the name of each name expression's entry starts with.
pub const ENTRY: &str = "__offhand_entry_";

type File<'a> = ElfFile64<'a, Endianness>;

/// A function or a variable of an image.
pub struct Symbol {
    /// Its distance from the image's first byte, once loaded.
    pub offset: usize,
    pub bytes: usize,
    pub kind: SymbolKind,
    pub is_writable: bool,
}

/// What a loader needs to know of an image.
pub struct ImageSummary {
    pub symbols: HashMap<String, Symbol>,
    /// Whether it writes to C's standard output.
    pub prints: bool,
}

impl ImageSummary {
    pub fn read(image: &[u8]) -> Result<Self> {
        let file = parse(image)?;
        let defined = file.symbols().filter_map(|symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let details = Symbol {
                offset: symbol.address() as usize,
                bytes: symbol.size() as usize,
                kind: symbol.kind(),
                is_writable: matches!(
                    section.kind(),
                    SectionKind::Data | SectionKind::UninitializedData
                ),
            };
            Some((symbol.name().ok()?.to_owned(), details))
        });
        let mut imports = file.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
        let prints = imports.any(|name| name.contains("printf") || name.starts_with("put"));
        Ok(Self { symbols: defined.collect(), prints })
    }

    /// Whether it defines a symbol, or a compiler's clone of one.
    pub fn has(&self, name: &str) -> bool {
        self.symbols.keys().any(|known| known.split('.').next() == Some(name))
    }

    /// The static variables of a function, by the end of their mangled names.
    pub fn statics(&self, function: &str) -> impl Iterator<Item = (&str, &Symbol)> {
        let prefix = match function.strip_prefix("_Z") {
            Some(encoding) => format!("_ZZ{encoding}E"),
            None => format!("_ZZ{}{function}E", function.len()),
        };
        let all = self.symbols.iter();
        all.filter_map(move |(name, symbol)| Some((name.strip_prefix(&prefix)?, symbol)))
    }
}

/// Refuses an image that would run code as it loads, and finds what its first `count` entries name.
pub fn inspect(image: &[u8], count: usize) -> Result<Vec<String>> {
    let file = parse(image)?;
    if runs_code_when_loaded(&file) {
        refuse!(
            Compile,
            "dynamic initialization is not supported in a kernel file: a variable outside any \
             function needs a constant initializer and no destructor"
        );
    }
    let pointers: HashMap<u64, i64> = (file.dynamic_relocations().into_iter().flatten())
        .map(|(place, relocation)| (place, relocation.addend()))
        .collect();
    let lowered = |index| {
        let target = *pointers.get(&file.symbol_by_name(&format!("{ENTRY}{index}"))?.address())?;
        file.symbols()
            .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
            .filter(|symbol| symbol.address() == target as u64 && symbol.size() > 0)
            .find_map(|symbol| symbol.name().ok().filter(|name| !name.contains('.')))
    };
    (0..count)
        .map(|index| match lowered(index) {
            Some(name) => Ok(name.to_owned()),
            None => refuse!(Compile, "name expression {index} is not a kernel or a variable"),
        })
        .collect()
}

fn runs_code_when_loaded(file: &File<'_>) -> bool {
    const HOOKS: [u32; 5] =
        [elf::DT_INIT, elf::DT_FINI, elf::DT_INIT_ARRAY, elf::DT_FINI_ARRAY, elf::DT_PREINIT_ARRAY];
    let Ok(Some((tags, _))) = file.elf_section_table().dynamic(file.endian(), file.data()) else {
        return true;
    };
    tags.iter().any(|tag| tag.tag32(file.endian()).is_some_and(|tag| HOOKS.contains(&tag)))
        || file.elf_symbol_table().iter().any(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC)
}

fn parse(image: &[u8]) -> Result<File<'_>> {
    File::parse(image).map_err(|error| {
        Error::new(ErrorKind::InvalidImage, format!("the image is not a shared object: {error}"))
    })
}
