//! The words of global memory that a block's threads have looked at with a strong read.
//!
//! Such a read is after the strong writes that the word has had, with or without a fence. So the
//! last thread to count itself may reset the count with a plain store.

use std::collections::HashMap;

use super::line::Race;
use super::order::{Order, Stamp};
use super::pieces::Piece;
use crate::checking::sites::Kind;

/// The time and the lanes of the latest look, by word and warp.
#[derive(Default)]
pub struct Observed(HashMap<(u64, u32), (u32, u32)>);

impl Observed {
    pub fn start(&mut self) {
        self.0.clear();
    }

    /// The lanes of the piece have one address.
    #[inline(never)]
    pub fn add(&mut self, piece: Piece, Stamp { warp, time, .. }: Stamp) {
        let start = piece.ends()[0];
        for word in start / 4..(start + u64::from(piece.size)).div_ceil(4) {
            self.0.insert((word, warp), (time, piece.lanes));
        }
    }

    /// Whether a race in the line at an address is of a strong write, and a plain store that
    /// follows a look at its word.
    pub fn excuses(&self, race: &Race, line: u64, order: &Order) -> bool {
        let [(old, _), (new, lane)] = race.accesses;
        let (word, own) = ((line + u64::from(race.byte)) / 4, new.stamp());
        let has_looked = |warp| {
            self.0.get(&(word, warp)).is_some_and(|&(time, lanes)| {
                order.before(Stamp { warp, time, ..own }, lanes, own.warp, lane) != 0
            })
        };
        matches!((old.kind(), new.kind()), (Kind::StrongWrite | Kind::Update, Kind::Write))
            && (0..32).any(has_looked)
    }
}
