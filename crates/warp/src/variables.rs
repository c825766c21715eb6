//! The layout and the first contents of a module's `.global` and `.const` variables.

use std::collections::HashSet;
use std::ops::Range;

use offhand_core::Result;

use crate::ptx::{Class, Initial, Module, Space, Symbol, Variable, damaged};

/// The most that a module's variables may take together.
const MOST_BYTES: u64 = 1 << 40;
/// The most that one may ask to be aligned to.
const MOST_ALIGNMENT: u64 = 1 << 16;

/// Where a module's variables lie in the one region that holds them.
#[derive(Debug)]
pub struct Variables {
    /// For each of the module's variables, if it is in the region.
    places: Vec<Option<Range<usize>>>,
    /// Those that point into shared memory, which are not.
    tables: HashSet<usize>,
    bytes: usize,
    constant_bytes: usize,
    alignment: usize,
}

/// What a pointer to one of a module's functions holds. C++ keeps a flag in the lowest bit.
pub(crate) fn function_address(index: usize) -> u64 {
    (index as u64 + 1) * 16
}

/// The names in an array of pointers that may be those of shared variables. If a function declares
/// one, the module does not know it.
pub(crate) fn shared_targets<'a>(module: &'a Module, variable: &Variable) -> Vec<&'a str> {
    let mut names = Vec::new();
    if variable.element.bits == 64 && variable.bytes() > 0 && !variable.extents.is_empty() {
        // What is wrong with the values is told where they are used.
        _ = module.initial_values(variable, |_, initial| {
            if let Initial::Address { name, .. } = initial {
                let is_shared = |index: usize| module.variables[index].space == Space::Shared;
                let may_be =
                    module.symbol(name).is_none_or(|it| it.variable().is_some_and(is_shared));
                names.extend(may_be.then_some(name));
            }
            Ok(())
        });
    }
    names
}

impl Variables {
    /// Lays out the variables that `module` defines.
    pub fn of(module: &Module) -> Result<Self> {
        let mut places = vec![None; module.variables.len()];
        let (mut end, mut alignment, mut constant_bytes) = (0u64, 1, 0);
        let mut tables = HashSet::new();
        let within = |space| {
            module.variables.iter().enumerate().filter(move |(_, it)| {
                it.space == space && !it.is_extern && it.element.class != Class::Opaque
            })
        };
        for (index, variable) in within(Space::Constant).chain(within(Space::Global)) {
            let Variable { name, line, .. } = variable;
            if !shared_targets(module, variable).is_empty() {
                tables.insert(index);
                continue;
            }
            if variable.alignment > MOST_ALIGNMENT {
                let cause = format!("{name:.200} is aligned to over {MOST_ALIGNMENT} bytes");
                return Err(damaged(*line, cause));
            }
            let bytes = match variable.bytes() {
                0 => module.initial_values(variable, |_, _| Ok(()))?,
                stated => stated,
            };
            let start = end.next_multiple_of(variable.alignment);
            end = start.saturating_add(bytes);
            if end > MOST_BYTES {
                let cause = format!("with {name:.200}, the variables take over {MOST_BYTES} bytes");
                return Err(damaged(*line, cause));
            }
            alignment = variable.alignment.max(alignment);
            places[index] = Some(start as usize..end as usize);
            if variable.space == Space::Constant {
                constant_bytes = end as usize;
            }
        }
        Ok(Self {
            places,
            tables,
            bytes: end as usize,
            constant_bytes,
            alignment: alignment as usize,
        })
    }

    /// The size of the region.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How much of it, from its start, the `.const` variables take.
    pub(crate) fn constant_bytes(&self) -> usize {
        self.constant_bytes
    }

    /// What its address must be a multiple of.
    pub fn alignment(&self) -> usize {
        self.alignment
    }

    /// The bytes of the region that a variable takes.
    pub fn find(&self, module: &Module, name: &str) -> Option<Range<usize>> {
        let Symbol::Variable(index) = module.symbol(name)? else { return None };
        self.places.get(index)?.clone()
    }

    /// A variable, if it is a table of pointers into shared memory.
    pub(crate) fn table<'a>(&self, module: &'a Module, name: &str) -> Option<&'a Variable> {
        let index = module.symbol(name)?.variable()?;
        self.tables.contains(&index).then(|| &module.variables[index])
    }

    /// Writes initial values into a region of zeros, which must stay where it is: some are
    /// addresses within it. What starts as zero is not touched.
    ///
    /// # Panics
    ///
    /// If the region is smaller than [`Self::bytes`].
    pub fn initialize(&self, module: &Module, region: &mut [u8]) -> Result<()> {
        let base = region.as_ptr().addr() as u64;
        for (variable, place) in module.variables.iter().zip(&self.places) {
            let Some(place) = place.clone() else { continue };
            let (memory, size) = (&mut region[place], variable.element.bytes() as usize);
            module.initial_values(variable, |index, initial| {
                let bits = self.bits(module, variable, initial, base)?;
                let element = &mut memory[index as usize * size..][..size];
                element.copy_from_slice(&u128::from(bits).to_le_bytes()[..size]);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn bits(&self, module: &Module, variable: &Variable, value: Initial, base: u64) -> Result<u64> {
        let bad = |what: &str| {
            damaged(variable.line, format_args!("{:.200} starts as {what:.300}", variable.name))
        };
        match value {
            Initial::Constant(value) => {
                value.bits(variable.element).ok_or_else(|| bad("a number of another type"))
            }
            Initial::Address { byte: None, .. } if variable.element.bits < 64 => {
                Err(bad("an address, which does not fit"))
            }
            Initial::Address { name, offset, byte } => {
                let address = match (module.symbol(name), self.find(module, name)) {
                    (Some(Symbol::Function(index)), _) => function_address(index),
                    (_, Some(place)) => base + place.start as u64,
                    _ => return Err(bad(&format!("the address of {name}, which is not defined"))),
                };
                let address = address.wrapping_add_signed(offset);
                Ok(byte.map_or(address, |byte| address >> (8 * byte) & 0xff))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(text: &str) -> Module {
        Module::parse(&format!(".version 8.0 .target sm_80 .address_size 64\n{text}")).unwrap()
    }

    #[test]
    fn variables_are_aligned_and_start_as_written() {
        let module = module(
            ".global .u8 a = 7; .shared .u32 not_here; .const .align 16 .s16 b[][2] = {{-1}, {2, 3}};
            .func f(); .global .u64 c[3] = {generic(b)+2, f}; .global .v2 .f32 d = {1.5, 0f40000000};
            .global .u8 e[2] = {0xFF(generic(d)), 0xFF00(0x1234)}; .global .u32 zero[2];",
        );
        let variables = Variables::of(&module).unwrap();
        let mut region = vec![0; variables.bytes()];
        variables.initialize(&module, &mut region).unwrap();
        let (base, of) = (region.as_ptr() as u64, |name| variables.find(&module, name).unwrap());
        assert_eq!((variables.alignment(), of("b"), of("zero")), (16, 0..8, 52..60));
        assert_eq!(variables.find(&module, "not_here"), None);
        assert_eq!(region[of("a")], [7]);
        assert_eq!(region[of("b")], [255, 255, 0, 0, 2, 0, 3, 0]);
        assert_eq!(region[of("c")], *[base + 2, 16, 0].map(u64::to_le_bytes).as_flattened());
        assert_eq!(region[of("d")], *[1.5, 2.0].map(f32::to_le_bytes).as_flattened());
        assert_eq!(region[of("e")], [(base + 40) as u8, 0x12]);
    }

    #[test]
    fn a_bad_variable_is_refused_by_name() {
        for (text, cause) in [
            (".global .u64 a[4000000000][4000000000];", "with a, the variables take over"),
            (".global .u8 a[1] = {1, 2};", "more values"),
            (".global .u64 a = b;", "a starts as the address of b"),
            (".global .u32 a = a;", "does not fit"),
            (".global .u32 a = 1.5;", "another type"),
        ] {
            let module = module(text);
            let result = Variables::of(&module).and_then(|it| it.initialize(&module, &mut [0; 8]));
            let error = result.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
