//! Constant tables of pointers into shared memory, which clang makes of `T* both[] = {a, b}`.
//!
//! Each block has its own addresses, so each thread makes a copy of such a table.

use super::memory::Addressed;
use super::step::{Lowered, Step};
use crate::ir::{Order, Space, Type};
use crate::ptx::{Initial, Variable};

impl Step<'_> {
    /// Writes a table's values at an offset in the function's frame.
    pub fn copy_table(&self, table: &Variable, start: u32) -> Lowered {
        let mut values = vec![None; (table.bytes() / 8) as usize];
        let note = |index, value| {
            values[index as usize] = Some(value);
            Ok(())
        };
        self.kernel.module.initial_values(table, note).map_err(|it| it.message().to_string())?;
        let copy = Addressed { space: Space::Local, address: self.frame.local_address(start) };
        let bad =
            || format!("{:.200} starts as what is neither a pointer nor its number", table.name);
        for (value, index) in values.into_iter().zip(0..) {
            let bits = match value {
                None => self.code.constant(Type::B64, 0),
                Some(Initial::Constant(it)) => {
                    self.code.constant(Type::B64, it.bits(table.element).ok_or_else(bad)?)
                }
                Some(Initial::Address { name, offset, byte: None }) => {
                    self.generic(self.place_of(self.variable(name)?)?).address + offset as u64
                }
                Some(Initial::Address { .. }) => return Err(bad()),
            };
            copy.plus(8 * index).store(Order::Plain, &[bits]);
        }
        Ok(())
    }
}
