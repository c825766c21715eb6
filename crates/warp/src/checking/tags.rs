//! The numbers that a checked kernel keeps beside its values.
//!
//! A *tag* says which object a pointer was made from. Tags are added and subtracted as their
//! pointers are, so `p + (q - r)` has `p`'s if `q` and `r` have the same. What is no tag says nothing.
//!
//! A *cause* says why a value has bits that nothing wrote. It is 0 if there are none.

/// How many objects of a launch can have tags.
const MOST_OBJECTS: usize = 1 << 12;
const VALID: u64 = 1 << 52;
/// What arithmetic other than a sum makes of a tag.
pub const LOST: u64 = 0x555 << 52;
/// A local variable's tag has its offset and its size in fields of this many bits.
pub const FIELD_BITS: u64 = 20;

/// The tag of an object, or 0. Its low bits keep sums of other tags from being taken for it.
pub fn of_object(number: usize) -> u64 {
    let scrambled = (number as u64 + 1).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
    if number < MOST_OBJECTS { VALID | (number as u64) << 40 | scrambled } else { 0 }
}

/// The tag of a local variable, before its fields are added.
pub fn of_local(number: usize) -> Option<u64> {
    (number < MOST_OBJECTS).then_some(VALID | (number as u64) << 40)
}

/// The number in a tag.
#[inline]
pub fn number(tag: u64) -> Option<usize> {
    (tag >> 52 == 1).then_some((tag >> 40) as usize % MOST_OBJECTS)
}

/// The offset and the size in a local variable's tag.
pub fn fields(tag: u64) -> [u64; 2] {
    [tag >> FIELD_BITS, tag].map(|it| it % (1 << FIELD_BITS))
}

/// Set in a cause while the value has only been copied.
pub const COPIED: u32 = 1;

/// The cause for a site or, past the sites, for a read that the monitor has recorded.
pub fn cause(number: usize) -> u32 {
    (number as u32 + 1) << 1
}

pub fn number_of_cause(cause: u32) -> usize {
    ((cause >> 1) as usize).wrapping_sub(1)
}

/// A kernel with `n` parameters gets `n` arguments of each of these after its own. They have a word
/// wherever the parameter has a pointer.
#[derive(Clone, Copy)]
pub enum Extra {
    Tag = 1,
    /// The start of the memory that the pointer may read with no probe.
    FreeStart,
    FreeBytes,
}
