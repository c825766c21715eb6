//! Calls, of the module's functions and of those that a driver supplies.

use std::iter::repeat_n;

use super::code::Bits;
use super::function::piece_type;
use super::math;
use super::step::{LONG, Lowered, Step};
use crate::abi::Service;
use crate::ir::{End, Op, Sign, Type};
use crate::ptx::{Operand, Symbol, Variable};

pub fn call(step: &Step) -> Lowered {
    step.ignore("uni");
    let list = |at| match step.operand(at) {
        Ok(Operand::List(items)) => Some(&items[..]),
        _ => None,
    };
    let at = usize::from(list(0).is_some());
    let (results, arguments) = (list(0).unwrap_or_default(), list(at + 1).unwrap_or_default());
    let callee = step.operand(at)?;
    let declared = match callee {
        Operand::Name(name) if step.names.find(name).is_none() => {
            match step.kernel.module.symbol(name) {
                Some(Symbol::Function(index)) => {
                    Some((index, &step.kernel.module.functions[index]))
                }
                _ => return Err(format!("{name:.200} is not a function")),
            }
        }
        _ => None,
    };
    let formals = declared.map_or(&[][..], |(_, function)| &function.parameters);
    let (mut arguments, results) = (pieces(step, arguments, formals)?, pieces(step, results, &[])?);
    let result_types = types(&results);
    let values = match declared {
        None => {
            // The prototype or the list of targets, which the types of the pieces make needless.
            _ = step.operand(at + 2);
            arguments.insert(0, step.value(callee, LONG)?);
            step.code.inst(Op::CallIndirect, &arguments, &result_types)
        }
        Some((index, function)) => {
            let name = &function.name;
            let fit = |variables: &[Variable], values: &[Bits]| {
                let each = variables.iter().map(piece_type).collect::<Lowered<Vec<_>>>()?;
                let wanted = each.into_iter().flat_map(|(kind, count)| repeat_n(kind, count));
                Lowered::Ok(wanted.eq(types(values)))
            };
            if function.is_kernel
                || formals.len() != list(at + 1).map_or(0, <[_]>::len)
                || function.results.len() != list(0).map_or(0, <[_]>::len)
                || !fit(formals, &arguments)?
                || !fit(&function.results, &results)?
            {
                return Err(format!("it does not match the declaration of {name:.200}"));
            }
            match step.kernel.reach.places.get(&index) {
                Some(&place) => step.code.inst(Op::Call(place as u32), &arguments, &result_types),
                None => supplied(step, name, &arguments, &result_types)?,
            }
        }
    };
    let mut writes = results.into_iter().zip(values);
    writes.try_for_each(|(register, value)| step.write_register(register, value, Sign::Unsigned))
}

fn types(values: &[Bits]) -> Vec<Type> {
    values.iter().map(|value| value.kind()).collect()
}

/// The values that a list of arguments, or of results, is passed as.
fn pieces<'a>(step: &Step<'a>, list: &[Operand], formals: &[Variable]) -> Lowered<Vec<Bits<'a>>> {
    const MOST_PIECES: usize = 1 << 16;
    let mut pieces = Vec::new();
    for (at, operand) in list.iter().enumerate() {
        match (operand, formals.get(at)) {
            (Operand::Name(name), _) => pieces.extend(step.pieces(step.variable(name)?)?),
            (_, Some(formal)) => pieces.push(step.value(operand, formal.element)?),
            _ => return Err("an operand is neither a register nor a parameter".into()),
        }
        if pieces.len() > MOST_PIECES {
            return Err(format!("it passes over {MOST_PIECES} values"));
        }
    }
    Ok(pieces)
}

/// A function that the module declares and does not define.
fn supplied<'a>(
    step: &Step<'a>,
    name: &str,
    arguments: &[Bits<'a>],
    results: &[Type],
) -> Lowered<Vec<Bits<'a>>> {
    let (service, count) = match name {
        "vprintf" => (Service::Print, 2),
        "malloc" => (Service::Allocate, 1),
        "free" => (Service::Free, 1),
        "__assertfail" => (Service::Assert, 4),
        _ => {
            let value = math::call(name, arguments)
                .ok_or_else(|| format!("the function {name:.200} is not defined"))?;
            return match types(&value) == results {
                true => Ok(value),
                false => Err(format!("{name:.200} is declared with the wrong result")),
            };
        }
    };
    if arguments.len() < count || results.contains(&Type::Pred) {
        return Err(format!("{name} is declared with the wrong parameters"));
    }
    let arguments = Vec::from_iter(arguments[..count].iter().map(|it| it.to(Type::B64)));
    let value = step.code.inst(Op::Service(service), &arguments, &[Type::B64])[0];
    if service.is_fatal() {
        step.code.end(End::Exit, step.code.new_block());
    }
    Ok(results.iter().map(|kind| value.to(*kind)).collect())
}
