//! A source file, compiled as its kernels and variables are asked for.
//!
//! Each run of the compiler gives a unit with its own copy of the file's variables. So a file with
//! variables is compiled whole at the first request, and a second unit is loaded only if no one
//! can tell the copies apart.

use std::collections::{BTreeSet, HashMap};

use offhand_core::{Compiled, Error, ErrorKind, refuse};

use super::unit::{Interface, Unit};
use super::variable::VariableSite;
use super::{Kernel, Parameter, Passing, Type};
use crate::Result;
use crate::device::DeviceState;
use crate::order::Mode;
use offhand_compile::declarations::{Access, Name};
use offhand_compile::source::Prepared;
use offhand_compile::{dialect, signature, symbol};

pub(super) struct Program {
    device: &'static DeviceState,
    source: Prepared,
    /// Each with the names of the variables in it that kernels may write.
    units: Vec<(Unit, BTreeSet<String>)>,
    kernels: HashMap<String, Kernel>,
    variables: HashMap<String, VariableSite>,
    /// The variables that Rust has asked for, and may write.
    exposed: BTreeSet<String>,
}

/// What the compiler says of a [`Name`].
struct Described {
    name: Name,
    symbol: String,
    parameters: Vec<Parameter>,
    waits_for_grid: bool,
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

    pub fn variable(&mut self, name: &str) -> Result<VariableSite> {
        // Only a whole variable has a symbol, and clang 14 crashes if it is asked for a part's.
        let outside_arguments = name.split('<').take(1).chain(name.rsplit('>').take(1));
        if outside_arguments.flat_map(str::chars).any(|c| "[].*&+-,".contains(c)) {
            refuse!(
                InvalidArgument,
                "{name:?} is an expression, not a name; ask for the whole variable, and slice it"
            );
        }
        // A compiler may have left such a variable out, and then cannot name it.
        if self.source.declarations.access(name) == Access::Const {
            return Err(is_const(name));
        }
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
        let mut symbols = Vec::from_iter(writable.map(|variable| variable.symbol.as_str()));
        symbols.retain(|it| self.source.declarations.access(&symbol::plain(it)) == Access::Write);
        let mut writable: BTreeSet<_> = symbols.iter().map(|it| symbol::plain(it)).collect();
        let names = Vec::from_iter(lowered.iter().map(|one| one.name.text().to_owned()));
        writable.extend(dialect::written_statics(&self.source, &names));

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
        unit.track_written(&symbols)?;
        self.units.push((unit.clone(), writable));
        let (asked, company): (Vec<_>, Vec<_>) =
            lowered.into_iter().partition(|one| wanted.contains(&one.name));
        // What nobody asked for reports its error when somebody does.
        company.chunks(1).for_each(|one| _ = self.bind(&unit, one));
        self.bind(&unit, &asked)
    }

    /// Finds names in a unit, and remembers them.
    fn bind(&mut self, unit: &Unit, all: &[Described]) -> Result<()> {
        for &Described { ref name, ref symbol, ref parameters, waits_for_grid } in all {
            match (name, &parameters[..]) {
                (Name::Kernel(name), _) => {
                    let interface = Interface { waits_for_grid, ..parameters.clone().into() };
                    let kernel = unit.kernel(name, symbol, interface)?;
                    self.kernels.insert(name.clone(), kernel);
                }
                (Name::Variable(name), [Parameter { passing: Passing::ConstPointer, .. }]) => {
                    return Err(is_const(name));
                }
                (Name::Variable(name), [pointer]) if pointer.element != Type::Opaque => {
                    let mode = match self.source.declarations.access(name) {
                        Access::Write => Mode::Update,
                        _ => Mode::Read,
                    };
                    let place = VariableSite::find(unit, symbol, mode, Some(pointer.clone()))?;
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
                 ask for it before them"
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
    fn build_with_company(&self, wanted: &BTreeSet<Name>) -> Result<(Vec<u8>, Vec<Described>)> {
        wanted.iter().map(Name::text).try_for_each(signature::check_name)?;
        let all = wanted | &self.source.declarations.names;
        let has_variables = self.source.declarations.has_variables
            || all.iter().any(|name| matches!(name, Name::Variable(_)));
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

    /// Gives the reason if it is a name, and not the file, that the compiler refused.
    fn blame(&self, wanted: &BTreeSet<Name>, error: Error) -> Error {
        if error.kind() != ErrorKind::Compile {
            return error;
        }
        let Ok(compiler) = self.device.compiler() else { return error };
        let (file, kernels) = (&self.source.file_name, &self.source.declarations.kernels);
        for name in wanted {
            let (text, parameters) = signature::split_parameters(name.text());
            let bare = text.split('<').next().unwrap_or(text).trim().trim_start_matches("::");
            let defined = kernels.get(bare).filter(|_| matches!(name, Name::Kernel(_)));
            let is_template = defined.is_some_and(|it| it.iter().any(|it| it.ends_with('>')));
            // Only the log says why a template does not take its arguments.
            if is_template && (text.contains('<') || !parameters.is_empty()) {
                continue;
            }
            let Err(refusal) = self.compile(&[description(name)]) else { continue };
            let message = match (name, defined) {
                (Name::Variable(name), _) => format!("{name:?} is no variable of {file}"),
                (_, Some(forms)) if forms.contains(name.text()) => {
                    format!(
                        "{file} defines {bare}, but perhaps under a condition that does not hold"
                    )
                }
                (_, Some(forms)) => format!(
                    "{:?} does not name one kernel of {file}; ask for one of: {}",
                    name.text(),
                    listed(forms.iter())
                ),
                (_, None) => format!(
                    "{file} has no kernel {:?}; its kernels are: {}",
                    name.text(),
                    listed(kernels.values().flatten())
                ),
            };
            // An error in the file comes first.
            if dialect::check(compiler, &self.source, &[name.text().into()]).is_ok() {
                // The scan of the file can be wrong, so the compiler's own reason goes with it.
                let mut lines = refusal.message().lines();
                let reason = lines.find_map(|line| Some(line.split_once("error")?.1));
                let reason = reason.unwrap_or(refusal.message()).trim_start_matches([':', ' ']);
                return Error::new(
                    ErrorKind::NotFound,
                    format!("{message} (the compiler: {reason})"),
                );
            }
        }
        error
    }

    fn build(&self, names: &BTreeSet<Name>) -> Result<(Vec<u8>, Vec<Described>)> {
        let expressions =
            names.iter().flat_map(|it| [signature::address(it.text()), description(it)]);
        let Compiled { image, lowered_names, grid_waiters, .. } =
            self.compile(&Vec::from_iter(expressions))?;
        let lowered = names.iter().zip(lowered_names.chunks_exact(2)).map(|(name, pair)| {
            let parameters = signature::parse(&pair[1])?;
            let waits_for_grid = grid_waiters.contains(&pair[0]);
            Ok(Described {
                name: name.clone(),
                symbol: pair[0].clone(),
                parameters,
                waits_for_grid,
            })
        });
        Ok((image, lowered.collect::<Result<_>>()?))
    }

    fn compile(&self, name_expressions: &[String]) -> Result<Compiled> {
        dialect::compile(self.device.compiler()?, &self.source, name_expressions)
    }
}

/// The name expression that gives a name's type, and makes no code for it.
fn description(name: &Name) -> String {
    match name {
        Name::Kernel(name) => signature::of_kernel(name),
        Name::Variable(name) => signature::of_variable(name),
    }
}

fn is_const(name: &str) -> Error {
    let message = format!("{name} is const, so kernels may not read it from memory");
    Error::new(ErrorKind::Unsupported, message)
}

/// The first few of some names.
fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    const SHOWN: usize = 32;
    let names = Vec::from_iter(names.map(String::as_str));
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
