//! A source file, compiled as its kernels and variables are asked for.
//!
//! Each run of the compiler gives a unit with its own copy of the file's variables. So a file with
//! variables is compiled whole at the first request, and a second unit is loaded only if no one
//! can tell the copies apart.

use std::collections::{BTreeSet, HashMap};

use offhand_core::{Compiled, Error, ErrorKind, refuse};

use super::unit::{Interface, Unit};
use super::variable::Place;
use super::{Kernel, Parameter, Passing, Type};
use crate::Result;
use crate::device::DeviceState;
use crate::stream::Mode;
use offhand_compile::declarations::Name;
use offhand_compile::source::Prepared;
use offhand_compile::{dialect, signature, symbol};

pub(super) struct Program {
    device: &'static DeviceState,
    source: Prepared,
    /// Each with the names of the variables in it that kernels may write.
    units: Vec<(Unit, BTreeSet<String>)>,
    kernels: HashMap<String, Kernel>,
    variables: HashMap<String, Place>,
    /// The variables that Rust has asked for, and may write.
    exposed: BTreeSet<String>,
}

/// What the compiler says of a [`Name`].
struct Lowered {
    name: Name,
    symbol: String,
    parameters: Vec<Parameter>,
}

impl Program {
    pub fn new(device: &'static DeviceState, source: Prepared) -> Self {
        let (units, kernels, variables, exposed) = Default::default();
        Self { device, source, units, kernels, variables, exposed }
    }

    pub fn kernels(&mut self, names: &[String]) -> Result<Vec<Kernel>> {
        let new = names.iter().filter(|name| !self.kernels.contains_key(*name));
        let new: BTreeSet<_> = new.cloned().map(Name::Kernel).collect();
        if !new.is_empty() {
            self.provide(&new)?;
        }
        Ok(names.iter().map(|name| self.kernels[name].clone()).collect())
    }

    pub fn variable(&mut self, name: &str) -> Result<Place> {
        if self.units.len() > 1 {
            refuse!(
                Unsupported,
                "the kernels of {} came from {} runs of the compiler, so each has its own {name}; \
                 ask for them all in the module's first call to `kernels`",
                self.source.file_name,
                self.units.len()
            );
        }
        if !self.variables.contains_key(name) {
            self.provide(&[Name::Variable(name.into())].into())?;
        }
        self.exposed.insert(name.into());
        Ok(self.variables[name].clone())
    }

    fn provide(&mut self, wanted: &BTreeSet<Name>) -> Result<()> {
        let (image, lowered) = self.build_with_company(wanted)?;
        let variables = offhand_compile::image::variables(&image)?;
        let writable = variables.iter().filter(|variable| variable.is_writable);
        let mut writable: BTreeSet<_> = writable.map(|it| symbol::plain(&it.symbol)).collect();
        writable.retain(|name| !self.source.declarations.constants.contains(name));

        let mut shared = self.exposed.clone();
        shared.extend(self.units.iter().flat_map(|(_, own)| own & &writable));
        let is_variable = matches!(wanted.first(), Some(Name::Variable(_)));
        if !self.units.is_empty() && (is_variable || !shared.is_empty()) {
            // A unit may have more than was named for it.
            for (unit, _) in self.units.clone() {
                match self.bind(&unit, &lowered) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    result => return result,
                }
            }
            if is_variable || !self.are_const(&shared) {
                return Err(self.too_late(wanted, &shared));
            }
        }
        let unit = Unit::load(self.device, &image)?;
        self.units.push((unit.clone(), writable));
        let (asked, company): (Vec<_>, Vec<_>) =
            lowered.into_iter().partition(|one| wanted.contains(&one.name));
        // What nobody asked for reports its error when somebody does.
        company.chunks(1).for_each(|one| _ = self.bind(&unit, one));
        self.bind(&unit, &asked)
    }

    /// Finds names in a unit, and remembers them.
    fn bind(&mut self, unit: &Unit, all: &[Lowered]) -> Result<()> {
        for Lowered { name, symbol, parameters } in all {
            match (name, &parameters[..]) {
                (Name::Kernel(name), _) => {
                    let kernel = unit.kernel(name, symbol, Interface::from(parameters.clone()))?;
                    self.kernels.insert(name.clone(), kernel);
                }
                (Name::Variable(name), [Parameter { passing: Passing::ConstPointer, .. }]) => {
                    refuse!(Unsupported, "{name} is const, so kernels may not read it from memory")
                }
                (Name::Variable(name), [pointer]) if pointer.element != Type::Opaque => {
                    let is_constant = self.source.declarations.constants.contains(name);
                    let mode = if is_constant { Mode::Read } else { Mode::Update };
                    let place = Place::find(unit, symbol, mode, Some(pointer.clone()))?;
                    self.variables.insert(name.clone(), place);
                }
                (Name::Variable(name), _) => refuse!(InvalidArgument, "{name} is not a variable"),
            }
        }
        Ok(())
    }

    /// NVIDIA's images do not tell a `const` table from a variable, but the compiler does.
    fn are_const(&self, variables: &BTreeSet<String>) -> bool {
        let is_const = |lowered: &String| {
            signature::parse(lowered).is_ok_and(|it| it[0].passing == Passing::ConstPointer)
        };
        let expressions: Vec<_> = variables.iter().map(|it| signature::of_variable(it)).collect();
        self.exposed.is_empty()
            && self.compile(&expressions).is_ok_and(|it| it.lowered_names.iter().all(is_const))
    }

    fn too_late(&self, wanted: &BTreeSet<Name>, shared: &BTreeSet<String>) -> Error {
        let (names, file) = (Vec::from_iter(wanted.iter().map(Name::text)), &self.source.file_name);
        let message = match wanted.first() {
            Some(Name::Variable(name)) => format!(
                "{name} is not among the variables that the kernels of {file} were compiled with; \
                 ask for it before them, and do not make it `static` in a header"
            ),
            _ => format!(
                "compiling {names:?} now would give a separate copy of the variables {shared:?} of \
                 {file}; ask for all the kernels in the module's first call to `kernels`, or \
                 compile the file again if separate copies are wanted"
            ),
        };
        Error::new(ErrorKind::Unsupported, message)
    }

    /// At the first request for a file with variables, adds what later requests may ask for.
    fn build_with_company(&self, wanted: &BTreeSet<Name>) -> Result<(Vec<u8>, Vec<Lowered>)> {
        let allowed = |c: char| c.is_alphanumeric() || " _:<>,*&()[]+-.'".contains(c);
        for name in wanted.iter().map(Name::text) {
            if name.is_empty() || !name.chars().all(allowed) {
                refuse!(InvalidArgument, "{name:?} cannot be the name of a kernel or a variable");
            }
        }
        let all = wanted | &self.source.declarations.names;
        let has_variables = all.iter().any(|name| matches!(name, Name::Variable(_)));
        // The scan can be wrong, and a kernel that nobody wants may not compile on this device.
        if self.units.is_empty()
            && has_variables
            && all != *wanted
            && let Ok(built) = self.build(&all)
        {
            return Ok(built);
        }
        self.build(wanted).map_err(|error| self.blame(wanted, error))
    }

    /// With no template to instantiate, a file that compiles alone leaves the names to blame.
    fn blame(&self, wanted: &BTreeSet<Name>, error: Error) -> Error {
        let names = Vec::from_iter(wanted.iter().map(Name::text));
        if error.kind() != ErrorKind::Compile
            || names.iter().any(|name| name.contains('<'))
            || error.message().contains(dialect::INLINE_PTX)
            || self.compile(&[]).is_err()
        {
            return error;
        }
        let (file, log) = (&self.source.file_name, error.message());
        let message = match wanted.first() {
            Some(Name::Variable(name)) => {
                format!("{name:?} is no variable of {file}, or is `static` in a header:\n{log}")
            }
            _ => format!("not each of {names:?} names one kernel of {file}:\n{log}"),
        };
        Error::new(ErrorKind::NotFound, message)
    }

    fn build(&self, names: &BTreeSet<Name>) -> Result<(Vec<u8>, Vec<Lowered>)> {
        let expressions = names.iter().flat_map(|name| match name {
            Name::Kernel(name) => [format!("&{name}"), signature::of_kernel(name)],
            Name::Variable(name) => [format!("&{name}"), signature::of_variable(name)],
        });
        let Compiled { image, lowered_names, .. } = self.compile(&Vec::from_iter(expressions))?;
        let lowered = names.iter().zip(lowered_names.chunks_exact(2)).map(|(name, pair)| {
            let parameters = signature::parse(&pair[1])?;
            Ok(Lowered { name: name.clone(), symbol: pair[0].clone(), parameters })
        });
        Ok((image, lowered.collect::<Result<_>>()?))
    }

    fn compile(&self, name_expressions: &[String]) -> Result<Compiled> {
        dialect::compile(self.device.compiler()?, &self.source, name_expressions)
    }
}
