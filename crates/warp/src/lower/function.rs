//! Walks the statements of one function.

use std::collections::{HashMap, HashSet};

use offhand_core::{Error, ErrorKind, Result};

use super::Kernel;
use super::code::{Bits, Code};
use super::names::{Label, Named, Names, Placement};
use super::reach::{self, Declared};
use super::step::{Lowered, Step, width};
use crate::ir::{self, BlockId, End, Op, Order, Type};
use crate::ptx::{Function, Instruction, Space, Statement, Variable, damaged};
use crate::variables::function_address;

/// A GPU's limit for a thread.
const MOST_LOCAL_BYTES: u64 = 512 << 10;
/// For one parameter of a function that is not a kernel.
const MOST_PARAMETER_BYTES: u64 = 64 << 10;
/// How many values and blocks a kernel and its functions may come to.
const MOST_SIZE: usize = 1 << 23;

/// What belongs to the function that is being lowered.
pub struct Frame<'a> {
    pub code: &'a Code,
    pub is_kernel: bool,
    /// The flag that `add.cc` and the like set.
    pub carry: Bits<'a>,
    /// Where `ret` goes.
    pub exit: BlockId,
}

/// The type and the number of the values that a parameter is passed as. They depend on its size
/// alone, so that callers and callees agree, however each declares it.
pub fn piece_type(variable: &Variable) -> Lowered<(Type, usize)> {
    let bytes = variable.bytes();
    if bytes > MOST_PARAMETER_BYTES {
        return Err(format!("{:.200} has over {MOST_PARAMETER_BYTES} bytes", variable.name));
    }
    let kind = match bytes {
        _ if variable.space == Space::Register => width(variable.element),
        8 => Type::B64,
        _ => [Type::B8, Type::B16, Type::B32][bytes.trailing_zeros().min(2) as usize],
    };
    Ok((kind, (bytes / u64::from(kind.bytes())) as usize))
}

impl<'a> Frame<'a> {
    /// The registers that hold a parameter.
    pub fn pieces(&self, names: &Names, named: Named) -> Lowered<Vec<Bits<'a>>> {
        let (kind, count) = piece_type(named.variable)?;
        Ok((0..count as u64).map(|at| names.register(self.code, named, at, kind)).collect())
    }

    pub fn local_address(&self, offset: u32) -> Bits<'a> {
        self.code.op(Op::Frame, [], Type::B32) + u64::from(offset)
    }
}

struct Walk<'a> {
    kernel: &'a Kernel<'a>,
    frame: Frame<'a>,
    names: Names<'a>,
    local_bytes: u64,
    local_alignment: u64,
}

/// Lowers the function at this place among those that the kernel reaches.
pub fn lower(kernel: &Kernel, place: usize) -> Result<ir::Function> {
    let (index, body) = &kernel.reach.bodies[place];
    let (declaration, code) = (&kernel.module.functions[*index], Code::new());
    let (carry, exit) = (code.register(Type::Pred), code.new_block());
    let frame = Frame { code: &code, is_kernel: place == 0, carry, exit };
    let mut walk =
        Walk { kernel, frame, names: Names::default(), local_bytes: 0, local_alignment: 0 };
    walk.names.open(HashMap::new());
    let [parameters, results] = walk.function(declaration, place, body)?;
    let (local_bytes, local_alignment) = (walk.local_bytes as u32, walk.local_alignment as u32);
    kernel.size.set(walk.size());
    let address = kernel.reach.pointed_to.contains(index).then(|| function_address(*index));
    Ok(ir::Function { parameters, results, local_bytes, local_alignment, address, ..code.finish() })
}

impl<'a> Walk<'a> {
    fn size(&self) -> usize {
        self.frame.code.size() + self.kernel.size.get()
    }

    fn check_size(&self, line: u32) -> Result<()> {
        if self.size() > MOST_SIZE {
            return Err(damaged(line, format!("the kernel comes to over {MOST_SIZE} operations")));
        }
        Ok(())
    }

    /// Gives the registers of its parameters and of its results.
    fn function(
        &mut self,
        declaration: &'a Function,
        place: usize,
        body: &'a [Statement<'a>],
    ) -> Result<[Vec<ir::Value>; 2]> {
        let (code, exit) = (self.frame.code, self.frame.exit);
        if self.frame.is_kernel {
            for (parameter, index) in declaration.parameters.iter().zip(0..) {
                self.names.declare(parameter, Placement::Argument(index));
            }
            self.body(place, body)?;
            code.end(End::Jump(exit.into()), exit);
            return Ok(Default::default());
        }
        let moves = reach::instructions(body).filter(|it| matches!(it.name, "mov" | "cvta"));
        let addressed = HashSet::from_iter(moves.filter_map(|it| it.operands.get(1)?.name()));
        let mut declare = |variables: &'a [Variable]| {
            let each = variables.iter().map(|variable| self.parameter(variable, &addressed));
            each.collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        let (parameters, results) =
            (declare(&declaration.parameters)?, declare(&declaration.results)?);
        for (piece, offset) in &parameters {
            if let Some(offset) = offset {
                let args = [self.frame.local_address(*offset), *piece];
                code.inst(Op::Store(ir::Space::Local, Order::Plain), &args, &[]);
            }
        }
        self.body(place, body)?;
        code.end(End::Jump(exit.into()), exit);
        for (piece, offset) in &results {
            if let Some(offset) = offset {
                let address = self.frame.local_address(*offset);
                piece.set(code.op(
                    Op::Load(ir::Space::Local, Order::Plain),
                    [address],
                    piece.kind(),
                ));
            }
        }
        code.end(End::Return, exit);
        Ok([parameters, results].map(|pieces| pieces.iter().map(|it| it.0.value).collect()))
    }

    /// Gives each piece and, if the parameter's address is taken, its offset in the frame.
    fn parameter(
        &mut self,
        variable: &'a Variable,
        addressed: &HashSet<&str>,
    ) -> Result<Vec<(Bits<'a>, Option<u32>)>> {
        let is_local = variable.space == Space::Parameter && addressed.contains(&*variable.name);
        let start = is_local.then(|| self.allocate(variable)).transpose()?;
        let named =
            self.names.declare(variable, start.map_or(Placement::Registers, Placement::Local));
        let pieces =
            self.frame.pieces(&self.names, named).map_err(|it| damaged(variable.line, it))?;
        self.check_size(variable.line)?;
        let offset = |piece: Bits, at: u32| start.map(|start| start + at * piece.kind().bytes());
        Ok(pieces.into_iter().zip(0..).map(|(piece, at)| (piece, offset(piece, at))).collect())
    }

    fn allocate(&mut self, variable: &Variable) -> Result<u32> {
        // The pieces of a parameter may be wider than its alignment.
        let least_alignment = if variable.space == Space::Parameter { 8 } else { 1 };
        self.local_bytes = self.local_bytes.next_multiple_of(least_alignment);
        self.local_alignment = self.local_alignment.max(variable.alignment).max(least_alignment);
        reach::place(variable, &mut self.local_bytes, MOST_LOCAL_BYTES)
    }

    fn body(&mut self, place: usize, body: &'a [Statement<'a>]) -> Result<()> {
        let (code, mut labels) = (self.frame.code, self.labels(body)?);
        for (at, statement) in body.iter().enumerate() {
            match statement {
                Statement::Open => self.names.open(labels.remove(&at).unwrap_or_default()),
                Statement::Close => self.names.close(),
                Statement::Variable(variable) => {
                    let home = self.home(variable, Declared::Inside(place, at))?;
                    self.names.declare(variable, home);
                }
                Statement::Label(name) => {
                    if let Some(Label::Block(block)) = self.names.label(name) {
                        code.end(End::Jump(block.into()), block);
                    }
                }
                Statement::Targets(..) => {}
                Statement::Instruction(instruction) => {
                    let tables = self.tables(instruction)?;
                    Step::new(self.kernel, &self.frame, &self.names, instruction)
                        .and_then(|step| {
                            tables
                                .iter()
                                .try_for_each(|(it, start)| step.copy_table(it, *start))?;
                            super::instruction(&step)
                        })
                        .map_err(|cause| self.refusal(instruction, &cause))?;
                    self.check_size(instruction.line)?;
                }
            }
        }
        Ok(())
    }

    /// Makes room for the [`tables`](super::tables) that an instruction names.
    fn tables(&mut self, instruction: &Instruction) -> Result<Vec<(&'a Variable, u32)>> {
        let (kernel, mut tables) = (self.kernel, Vec::new());
        for name in instruction.operands.iter().filter_map(|it| it.name()) {
            let Some(table) = kernel.variables.table(kernel.module, name) else { continue };
            let start = match self.names.find(name).map(|it| it.home) {
                Some(Placement::Copied(start)) => start,
                Some(_) => continue,
                None => self.allocate(table)?,
            };
            self.names.declare(table, Placement::Copied(start));
            tables.push((table, start));
        }
        Ok(tables)
    }

    fn refusal(&self, instruction: &Instruction, cause: &str) -> Error {
        let source = instruction.location.and_then(|location| {
            Some(format!(" ({:.400}:{})", self.kernel.module.file(location.file)?, location.line))
        });
        let (line, source) = (instruction.line, source.unwrap_or_default());
        let message = format!("line {line}{source}: {instruction} cannot run on the CPU: {cause}");
        Error::new(ErrorKind::Unsupported, message)
    }

    fn home(&mut self, variable: &Variable, key: Declared) -> Result<Placement> {
        let refusal = |what| damaged(variable.line, format!("{:.200} is {what}", variable.name));
        match variable.space {
            _ if variable.is_initialized() => Err(refusal("initialized inside a function")),
            Space::Register if !variable.extents.is_empty() => {
                Err(refusal("an array of registers"))
            }
            Space::Register | Space::Parameter => Ok(Placement::Registers),
            _ if variable.family.is_some() => Err(refusal("a family of variables in memory")),
            Space::Local => self.allocate(variable).map(Placement::Local),
            _ => {
                let home = self.kernel.reach.shared_offset(key).map(Placement::Shared);
                home.ok_or_else(|| refusal("a global or constant variable inside a function"))
            }
        }
    }

    /// The labels of each scope, by the index of the statement that opens it.
    fn labels(
        &self,
        body: &'a [Statement<'a>],
    ) -> Result<HashMap<usize, HashMap<&'a str, Label<'a>>>> {
        let (mut scopes, mut open) = (HashMap::<_, HashMap<_, _>>::new(), Vec::new());
        for (at, statement) in body.iter().enumerate() {
            let (name, label) = match statement {
                Statement::Label(name) => (name, Label::Block(self.frame.code.new_block())),
                Statement::Targets(name, targets) => (name, Label::Targets(targets)),
                Statement::Open => {
                    open.push(at);
                    continue;
                }
                Statement::Close => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            if scopes.entry(open[open.len() - 1]).or_default().insert(*name, label).is_some() {
                let line = reach::instructions(&body[..at]).last().map_or(0, |it| it.line);
                return Err(damaged(line, format!("the label {name:.200} comes again after it")));
            }
        }
        Ok(scopes)
    }
}
