//! CUDA's math library, by the names that compilers call it by: `__nv_sinf`, `__nv_pow`.

pub mod quick;
pub mod single;

use super::code::{Bits, Code, Real};
use crate::ir::{Library, Op, Type};

fn library<'a>(name: &'static str, arguments: &[Real<'a>]) -> Real<'a> {
    let (first, arguments) = (arguments[0].0, Vec::from_iter(arguments.iter().map(|it| it.0)));
    first.code.inst(Op::Library(Library { name, allows_vector: true }), &arguments, &[first.kind()])
        [0]
    .real()
}

pub fn call<'a>(_: &'a Code, name: &str, arguments: &[Bits<'a>]) -> Option<Vec<Bits<'a>>> {
    let [x] = *arguments else { return None };
    let x = (x.kind() == Type::B32).then_some(x.real())?;
    let result = match name.strip_prefix("__nv_")? {
        "expf" => single::exp(x),
        "exp2f" => quick::exp2(x),
        "logf" => single::log(x),
        "sinf" => single::sine(x, 0),
        "cosf" => single::sine(x, 1),
        "tanhf" => single::tanh(x),
        "erff" => single::erf(x),
        "erfcf" => single::erfc(x),
        _ => return None,
    };
    Some(vec![result.0])
}
