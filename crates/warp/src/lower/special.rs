//! The special registers.

use super::code::{Bits, Code};
use super::step::Step;
use crate::abi::Service;
use crate::ir::{Input, Op, Type};

/// How many threads the block has.
pub fn block_threads(code: &Code) -> Bits<'_> {
    let [x, y, z] = [0, 1, 2].map(|axis| code.input(Input::BlockSize(axis)));
    x * y * z
}

/// A cluster is one block, and the device one multiprocessor.
pub fn register<'a>(step: &Step<'a>, name: &str, part: Option<&str>) -> Option<Bits<'a>> {
    let (code, name) = (step.code, name.strip_prefix('%')?);
    if let Some(part) = part {
        let axis = ["x", "y", "z", "w"].iter().position(|axis| *axis == part)? as u8;
        let input = match name {
            "tid" => Input::ThreadIndex(axis),
            "ntid" => Input::BlockSize(axis),
            "ctaid" | "clusterid" => Input::BlockIndex(axis),
            "nctaid" | "nclusterid" => Input::GridSize(axis),
            "cluster_ctaid" => return Some(code.word(0)),
            "cluster_nctaid" => return Some(code.word((axis < 3).into())),
            _ => return None,
        };
        return Some(if axis < 3 { code.input(input) } else { code.word(0) });
    }
    let clock = || code.op(Op::Service(Service::Clock), [], Type::B64);
    let workspace = || code.op(Op::Service(Service::GridWorkspace), [], Type::B64);
    let shared = step.kernel.reach.shared;
    Some(match name {
        "laneid" => code.lane(),
        "warpid" => code.input(Input::Rank) >> 5,
        "nwarpid" => code.word(32),
        "smid" | "cluster_ctarank" => code.word(0),
        "nsmid" | "cluster_nctarank" => code.word(1),
        "gridid" => code.constant(Type::B64, 0),
        "lanemask_eq" => 1 << code.lane(),
        "lanemask_lt" => (1 << code.lane()) - 1,
        "lanemask_le" => (2 << code.lane()) - 1,
        "lanemask_ge" => u64::MAX << code.lane(),
        "lanemask_gt" => !1 << code.lane(),
        "clock64" | "globaltimer" => clock(),
        "clock" | "globaltimer_lo" => clock().parts(Type::B32)[0],
        "clock_hi" | "globaltimer_hi" => clock().parts(Type::B32)[1],
        "envreg1" => workspace().parts(Type::B32)[1],
        "envreg2" => workspace().parts(Type::B32)[0],
        "dynamic_smem_size" => code.input(Input::DynamicSharedBytes),
        "total_smem_size" => {
            code.input(Input::DynamicSharedBytes) + u64::from(shared.dynamic_offset)
        }
        _ => return None,
    })
}
