//! The barriers of a block: the sixteen that it has, and those that it keeps in shared memory.

use super::code::{Bits, join};
use super::memory::{Addressed, SCOPES};
use super::special::block_threads;
use super::step::{LONG, Lowered, PRED, Step, WORD};
use crate::ir::{Atomic, Binary, Op, Order, Space, Type};

/// `bar` and `barrier`.
pub fn barrier(step: &Step) -> Lowered {
    if step.has("warp") {
        step.required("sync")?;
        step.exchange(step.read(0, WORD)?, &[]);
        return Ok(());
    }
    step.ignore("cta aligned");
    let (code, kind) = (step.code, step.required("sync arrive red")?);
    let first = usize::from(kind == "red");
    let number = step.read(first, WORD)? & 15;
    // A wait for the whole block must be counted only where it may meet one that is.
    let counted = step.kernel.reach.counted_barriers;
    let may_meet =
        step.immediate(first).map_or(counted, |number| counted >> (number & 15) & 1) != 0;
    let args = if kind == "arrive" || step.operand_count() > 2 * first + 1 {
        vec![number, step.read(first + 1, WORD)?]
    } else if may_meet {
        vec![number, (block_threads(code) + 31) & !31]
    } else {
        Vec::new()
    };
    if kind != "red" {
        code.inst(if kind == "sync" { Op::Barrier } else { Op::Arrive }, &args, &[]);
        return Ok(());
    }
    let reduction = step.required("popc and or")?;
    step.required(if reduction == "popc" { "u32" } else { "pred" })?;
    let holds = step.read(step.operand_count().max(3) - 1, PRED)?;
    let vote = if reduction == "and" { !holds } else { holds };
    // The counter is never reset: the votes are what it gains between two waits.
    let address = number * 4 + u64::from(step.kernel.reach.counters);
    let counter = Addressed { space: Space::Shared, address };
    let before = counter.load(Order::Plain, Type::B32, 1)[0];
    code.inst(Op::Barrier, &args, &[]);
    counter.atomic(Atomic::Binary(Binary::Add), &[vote.to(Type::B32)]);
    code.inst(Op::Barrier, &args, &[]);
    let votes = counter.load(Order::Plain, Type::B32, 1)[0] - before;
    step.result(match reduction {
        "popc" => votes,
        "and" => votes.equals(0),
        _ => votes.differs(0),
    })
}

// An `mbarrier` is two words. The first is how many arrivals a phase takes. The second is the
// phase's parity in its top bit, and below that how many arrivals the phase still needs.
const PARITY: u64 = 1 << 31;

fn words<'a>(step: &Step<'a>, at: usize) -> Lowered<[Addressed<'a>; 2]> {
    step.required("b64")?;
    let place = step.place(at, step.space())?;
    Ok([place, place.plus(4)])
}

/// Gives the second word as it was.
fn arrive<'a>([expected, pending]: [Addressed<'a>; 2], count: Bits<'a>) -> Bits<'a> {
    let old = pending.atomic(Atomic::Binary(Binary::Add), &[-count]);
    count.code.only_if((old & !PARITY).equals(count), || {
        let next = expected.load(Order::Volatile, Type::B32, 1)[0] + PARITY;
        pending.atomic(Atomic::Binary(Binary::Add), &[next]);
    });
    old
}

/// `mbarrier`.
pub fn in_memory(step: &Step) -> Lowered {
    step.ignore(SCOPES);
    step.ignore("release acquire relaxed");
    match step.required("init inval arrive arrive_drop test_wait try_wait pending_count")? {
        "init" => words(step, 0)?[0].store(Order::Volatile, &[step.read(1, WORD)?; 2]),
        "inval" => _ = words(step, 0)?,
        "pending_count" => {
            step.required("b64")?;
            step.result(step.read(1, LONG)?.to(Type::B32) & !PARITY)?;
        }
        "test_wait" | "try_wait" => {
            let phase =
                if step.has("parity") { step.read(2, WORD)? << 31 } else { step.read(2, WORD)? };
            // A limit on the time to wait.
            _ = step.operand(3);
            let now = words(step, 1)?[1].load(Order::Synchronizing, Type::B32, 1)[0];
            step.result((now ^ phase).is_negative())?;
        }
        name => {
            step.ignore("noComplete");
            let words = words(step, 1)?;
            let count =
                if step.operand_count() > 2 { step.read(2, WORD)? } else { step.code.word(1) };
            if name == "arrive_drop" {
                words[0].atomic(Atomic::Binary(Binary::Add), &[-count]);
            }
            step.result(join(&[arrive(words, count), step.code.word(0)]))?;
        }
    }
    Ok(())
}

/// `cp.async.mbarrier.arrive`. The copies are done, so unless it is `.noinc` it adds an arrival to
/// those pending and takes it away.
pub fn after_copies(step: &Step) -> Lowered {
    step.required("arrive")?;
    let words = words(step, 0)?;
    if step.has("noinc") {
        arrive(words, step.code.word(1));
    }
    Ok(())
}
