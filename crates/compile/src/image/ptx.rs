//! The declarations of a PTX file. Its instructions are left to whoever loads it.

use offhand_core::{Result, refuse};
use offhand_warp::ptx::{self, Class, Function, Module, Space, Variable};

use super::{Code, Global, Holds, ImageKernel, Slot, Target, grid};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn is_ptx(image: &[u8]) -> bool {
    ptx::is_ptx(&String::from_utf8_lossy(image))
}

pub fn read(image: &[u8]) -> Result<Code> {
    let module = parse(image)?;
    let Some(target) = module.targets.iter().find_map(|name| Target::nvidia(name, true)) else {
        refuse!(InvalidImage, "its .target names no architecture");
    };
    let kernels: Vec<_> = module.kernels().map(entry).collect::<Result<_>>()?;
    let variables = globals(&module);
    if kernels.is_empty() && variables.is_empty() {
        refuse!(InvalidImage, "it defines no kernel and no variable");
    }
    let text = image.strip_prefix(BYTE_ORDER_MARK).unwrap_or(image);
    let bytes = text.iter().copied().take_while(|&byte| byte != 0).chain([0]).collect();
    Ok(Code { target, bytes, kernels, variables, grid_waiters: grid_waiters(image)? })
}

pub fn variables(image: &[u8]) -> Result<Vec<Global>> {
    Ok(globals(&parse(image)?))
}

pub fn grid_waiters(image: &[u8]) -> Result<Vec<String>> {
    match String::from_utf8_lossy(image).contains(grid::WORKSPACE_REGISTER) {
        true => Ok(grid::in_ptx(&parse(image)?)),
        false => Ok(Vec::new()),
    }
}

/// Comments and paths may be in any encoding.
fn parse(image: &[u8]) -> Result<Module> {
    Module::parse(&String::from_utf8_lossy(image))
}

fn globals(module: &Module) -> Vec<Global> {
    let defined = module.variables.iter().filter(|variable| !variable.is_extern);
    let global = |variable: &Variable| match variable.space {
        Space::Global | Space::Constant => {
            Global::of(&variable.name, variable.space == Space::Global)
        }
        _ => None,
    };
    defined.filter_map(global).collect()
}

fn entry(kernel: &Function) -> Result<ImageKernel> {
    let Function { name, parameters, required_block, .. } = kernel;
    let Some(slots) = parameters.iter().map(slot).collect() else {
        refuse!(InvalidImage, "the declaration of {name} has a parameter that cannot be passed");
    };
    Ok(ImageKernel { symbol: name.clone(), slots, required_block: *required_block })
}

fn slot(parameter: &Variable) -> Option<Slot> {
    let holds = match parameter.element.class {
        Class::Predicate | Class::Opaque => return None,
        _ if parameter.space != Space::Parameter || parameter.bytes() == 0 => return None,
        _ if !parameter.extents.is_empty() || parameter.vector > 1 => Holds::Anything,
        _ if parameter.is_pointer => Holds::Pointer,
        Class::Bits => Holds::Anything,
        Class::Unsigned | Class::Signed => Holds::Integer,
        Class::Float | Class::BFloat => Holds::Float,
        Class::Halves | Class::BFloats => Holds::Value,
    };
    Some(Slot { bytes: parameter.bytes().try_into().ok()?, holds })
}
