//! Barriers and warp calls, and the shared memory that they guard.

use crate::writer::{BLOCK, Scope, Writer, choose};

impl Writer {
    pub fn barrier(&mut self, scope: &Scope) {
        let (kind, vote) = (self.pick(&["and", "or"]), self.condition(scope, 1));
        let text = choose!(self;
            4u8 => "__syncthreads();".into(),
            1u8 => format!("u += __syncthreads_count({vote});"),
            1u8 => format!("u += __syncthreads_{kind}({vote}) != 0;"),
        );
        self.line(text);
    }

    /// Between two barriers, each thread may write one cell.
    pub fn publication(&mut self, scope: &Scope) {
        let (element, size) = self.element();
        let index = self.own_index(["t", "tx", "ty"], ["B", "blockDim.x", "H"], size < 16);
        let own_cell = Some(format!("(({element}*)cells)[{index}]"));
        let (escapes, functions) = Default::default();
        let inner = Scope { own_cell, escapes, functions, ..scope.narrowed(BLOCK) };
        self.braces("__syncthreads();", &inner);
        let read = format!("digest((({element}*)cells)[{}])", self.below(scope, 1, 2048));
        let text = format!("__syncthreads(); {}", self.absorb(&read));
        self.line(text);
    }

    /// A branch whose lanes know each other by a ballot.
    pub fn team(&mut self, scope: &Scope) {
        let (taking, rest, takes) = (self.name("mask"), self.name("mask"), self.name("takes"));
        let (condition, mask) = (self.condition(scope, 1), &scope.mask);
        self.line(format!("{{ const bool {takes} = {condition};"));
        for (name, not) in [(&taking, ""), (&rest, "!")] {
            self.line(format!("const u32 {name} = __ballot_sync({mask}, {not}{takes});"));
        }
        let inner = scope.narrowed(scope.grain.min(32));
        let arm = |mask| Scope { mask, is_whole: false, escapes: Vec::new(), ..inner.clone() };
        self.braces(&format!("if ({takes})"), &arm(taking));
        if self.chance(50) {
            self.braces("else", &arm(rest));
        }
        self.line("}");
    }

    pub fn warp_call(&mut self, scope: &Scope) {
        // Each tile may also make the call with a mask of its own.
        let scope = &scope.narrowed(self.pick(&[4, 8, 16, 32, 32, 32, 32, 32]).min(scope.grain));
        let mask = &scope.mask;
        let (operation, kind) = (self.random.u32(..16), self.pick(&["u32", "u32", "u32", "u64"]));
        let reduction = self.pick(&["add", "min", "max", "and", "or", "xor"]);
        let (width, vote) =
            (self.pick(&[4, 8, 16, 32, 32]).min(scope.grain), self.pick(&["any", "all"]));
        let distance = choose!(self;
            3u8 => format!("{}u", self.random.u32(..width)),
            1u8 => format!("{} % {width}", self.index(scope, BLOCK)),
            1u8 => format!("{} % {width}", self.index(scope, 1)),
        );
        let (function, source) = [
            ("__shfl_sync", format!("lane / {width} * {width} + d")),
            ("__shfl_xor_sync", "lane ^ d".into()),
            ("__shfl_up_sync", format!("lane % {width} >= d ? lane - d : lane")),
            ("__shfl_down_sync", format!("lane % {width} + d < {width} ? lane + d : lane")),
        ][operation as usize % 4]
            .clone();
        let call = |w: &mut Self| {
            let (value, condition) = (w.value(scope, 1), w.condition(scope, 1));
            match operation {
                0..8 => format!("digest({function}({mask}, make<{kind}>({value}), d, {width}))"),
                8 | 9 => format!("__ballot_sync({mask}, {condition})"),
                10 => format!("(__{vote}_sync({mask}, {condition}) != 0)"),
                11 => format!("__match_any_sync({mask}, make<{kind}>({value} % 3))"),
                12 | 13 => format!("__reduce_{reduction}_sync({mask}, {value})"),
                _ => format!("(of_lane[t] = {value}, __syncwarp({mask}), 0)"),
            }
        };
        let mut text = format!("{{ const u32 d = {distance}; u32 got; ");
        text += &match self.chance(12) {
            true => {
                let (arm, first, second) = (self.condition(scope, 1), call(self), call(self));
                format!(
                    "if ({arm}) {{ got = {first}; a1 += 7; }} else {{ a2 ^= a0; got = {second}; }}"
                )
            }
            false => format!("got = {};", call(self)),
        };
        // What a shuffle takes from a lane that is not there is undefined.
        if operation < 8 && !scope.is_whole {
            text += &format!(" if (!(__ballot_sync({mask}, true) >> ({source}) & 1)) got = 9;");
        } else if operation >= 14 {
            let is_member = format!("({mask} >> (lane ^ d) & 1) && (t ^ d) < B");
            text += &format!(" if ({is_member}) got = of_lane[t ^ d]; __syncwarp({mask});");
        }
        text += &self.absorb("got");
        self.line(text + " }");
    }
}
