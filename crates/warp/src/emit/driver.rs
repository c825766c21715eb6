//! The loops around a kernel: over blocks, and in each over its groups.
//!
//! If the kernel has stops, a block is run in rounds. A round takes each record that can run from
//! its stop to its next one.

use std::mem::offset_of;

use offhand_core::{Result, refuse};

use super::Emitter;
use super::stops::resume_label;
use super::writer::{AliasClass, Element, POINTER, Term, Variable, Writer, int, number, numbers};
use crate::abi::{Context, SLACK_BYTES, Status};
use crate::analysis::{Homes, Waits};
use crate::ir::{BlockId, Input, Op, Space, Type};
use crate::passes::Groups;
use crate::state::{self, Plan, SLOT_WORDS, Wait, field};

/// Where a group goes when it has stopped.
pub const NEXT: &str = "next";
/// Where it goes when all its lanes have exited.
pub const FINISHED: &str = "finished";

/// The plan, and the parts of a block's state that only compiled code knows. These count bytes.
pub struct Layout {
    pub plan: Plan,
    group_bytes: usize,
    /// In a group's memory, the mask of the lanes that have not exited.
    alive: usize,
    locals: usize,
    local_bytes: usize,
}

impl Layout {
    pub fn of(groups: Groups, waits: &Waits, homes: &Homes, thread_bytes: u32) -> Result<Self> {
        let (count, width, alive) =
            (groups.most() as usize, groups.width as usize, homes.vector_bytes as usize);
        let group_bytes = alive + if waits.exchange_slots > 0 { 64 } else { 0 };
        let records = state::HEADER_WORDS + count * group_bytes / 4;
        let record_words = field::SCALARS + 2 * homes.scalar_slots as usize;
        let buffers = records + record_words * count * if waits.splits() { width } else { 1 };
        let (buffer_words, local_bytes) =
            (SLOT_WORDS * waits.exchange_slots as usize, width * thread_bytes as usize);
        let slack = if local_bytes > 0 { SLACK_BYTES } else { 0 };
        let locals = (4 * (buffers + 2 * count * buffer_words) + slack).next_multiple_of(1024);
        // Without stops, each group has ended before the next starts.
        let bytes = locals + local_bytes * if waits.count() > 0 { count } else { 1 } + slack;
        if bytes > 1 << 31 {
            refuse!(Unsupported, "a block's threads would keep {bytes} bytes; the limit is 2 GiB");
        }
        let (polls, scalars_at_stops) =
            (waits.polls, if waits.splits() { homes.scalars_at_stops.clone() } else { Vec::new() });
        let plan = Plan {
            words: bytes / 4,
            polls,
            width,
            records,
            record_words,
            buffers,
            buffer_words,
            scalars_at_stops,
        };
        Ok(Self { plan, group_bytes, alive, locals, local_bytes })
    }
}

/// What every part of the kernel may use. The last three are of the fragment that runs.
pub struct Frame {
    pub context: Term,
    pub service: Term,
    pub shared: Term,
    pub state: Term,
    block_index: [Variable; 3],
    /// How many the block has had.
    pub rounds: Variable,
    pub group: Term,
    pub record: Term,
    pub mask: Term,
}

impl Frame {
    pub fn new(w: &mut Writer, context: Term) -> Self {
        let offsets =
            [offset_of!(Context, service), offset_of!(Context, shared), offset_of!(Context, state)];
        let [service, shared, state] = offsets.map(|offset| {
            let address = w.offset_by(&context, offset);
            w.load(POINTER, &address, AliasClass::Launch)
        });
        let (block_index, unset) = ([(); 3].map(|()| w.variable(int(32))), || int(32).undefined());
        Self {
            context,
            service,
            shared,
            state,
            block_index,
            rounds: w.variable(int(64)),
            group: unset(),
            record: unset(),
            mask: unset(),
        }
    }
}

impl Emitter<'_> {
    fn context(&mut self, kind: super::writer::Kind, offset: usize) -> Term {
        let address = self.w.offset_by(&self.frame.context, offset);
        self.w.load(kind, &address, AliasClass::Launch)
    }

    fn word(&mut self, base: &Term, word: usize) -> Term {
        let address = self.w.offset_by(base, 4 * word);
        self.w.load(int(32), &address, AliasClass::State)
    }

    pub(super) fn set_word(&mut self, base: &Term, word: usize, value: &Term) {
        let address = self.w.offset_by(base, 4 * word);
        self.w.store(value, &address, AliasClass::State);
    }

    pub(super) fn record(&mut self, index: &Term) -> Term {
        let first = self.w.offset_by(&self.frame.state, 4 * self.layout.plan.records);
        self.w.element_at(&first, index, 4 * self.layout.plan.record_words as i64)
    }

    /// A place in the group's memory.
    pub(super) fn in_group(&mut self, offset: usize) -> Term {
        let own =
            self.w.element_at(&self.frame.state, &self.frame.group, self.layout.group_bytes as i64);
        self.w.offset_by(&own, 4 * state::HEADER_WORDS + offset)
    }

    pub(super) fn alive(&mut self) -> Term {
        self.in_group(self.layout.alive)
    }

    pub(super) fn local_base(&mut self) -> Term {
        let apart = if self.waits.count() > 0 { self.layout.local_bytes } else { 0 };
        let own = self.w.element_at(&self.frame.state, &self.frame.group, apart as i64);
        self.w.offset_by(&own, self.layout.locals)
    }

    fn argument_address(&mut self, index: u32) -> Term {
        let [bytes, offsets] = [offset_of!(Context, arguments), offset_of!(Context, offsets)]
            .map(|it| self.context(POINTER, it));
        let address = self.w.offset_by(&offsets, 4 * index as usize);
        let offset = self.w.load(int(32), &address, AliasClass::Launch);
        self.w.offset(&bytes, &offset)
    }

    pub(super) fn argument(&mut self, index: u32, offset: u32, kind: Type) -> Term {
        let start = self.argument_address(index);
        let address = self.w.offset_by(&start, offset as usize);
        self.w.load(int(kind.bits()), &address, AliasClass::Launch)
    }

    pub(super) fn input(&mut self, input: Input) -> Term {
        let pointer = match input {
            Input::BlockIndex(axis) => {
                return self.w.get(&self.frame.block_index[usize::from(axis)]);
            }
            Input::BlockSize(axis) => {
                return self.context(int(32), offset_of!(Context, block) + 4 * usize::from(axis));
            }
            Input::GridSize(axis) => {
                return self.context(int(32), offset_of!(Context, grid) + 4 * usize::from(axis));
            }
            Input::DynamicSharedBytes => {
                return self.context(int(32), offset_of!(Context, dynamic_shared_bytes));
            }
            Input::Group => return self.frame.group.clone(),
            Input::Lane => return numbers(32, 0..self.width.into()),
            Input::SharedBase => self.frame.shared.clone(),
            Input::GroupLocalBase => self.local_base(),
            Input::VariablesBase => self.context(POINTER, offset_of!(Context, variables)),
            Input::ArgumentAddress(index) => self.argument_address(index),
            Input::ThreadIndex(_)
            | Input::Rank
            | Input::IsThread
            | Input::LocalBase
            | Input::LocalBytes => {
                unreachable!("a pass replaces {input:?}")
            }
        };
        self.w.convert("ptrtoint", &pointer, Element::Int(64))
    }

    /// The whole of the entry point.
    pub(super) fn blocks(&mut self, groups: Groups) {
        let next_address = self.w.offset_by(&self.frame.context, offset_of!(Context, next_block));
        let (first, end) = (
            self.w.load(int(64), &next_address, AliasClass::State),
            self.context(int(64), offset_of!(Context, end_block)),
        );
        let grid = [0, 1, 2].map(|axis| self.input(Input::GridSize(axis)));
        let mut rest = first.clone();
        for (size, index) in grid.iter().zip(&self.frame.block_index) {
            let size = self.w.resize(size, 64, false);
            let own = self.w.binary("urem", &rest, &size);
            let own = self.w.resize(&own, 32, false);
            self.w.set(index, &own);
            rest = self.w.binary("udiv", &rest, &size);
        }
        let count = match groups.block {
            Some(_) => number(32, groups.most().into()),
            None => {
                let size = [0, 1, 2].map(|axis| self.input(Input::BlockSize(axis)));
                let threads = size
                    .iter()
                    .fold(number(32, 1), |product, it| self.w.binary("mul", &product, it));
                let padded = self.w.with("add", &threads, i64::from(self.width - 1));
                self.w.with("udiv", &padded, self.width.into())
            }
        };

        let (current, again, wraps) =
            (self.w.variable_with(&first), self.w.label(), self.w.label());
        self.w.fall_into(&again);
        let (start, mut run) = (self.w.get(&current), number(32, 1));
        if self.waits.count() > 0 {
            self.prologue();
            self.rounds(&count);
        } else if groups.block.is_some_and(|[x, y, z]| x < 256 && y * z > 1) && !self.needs_block()
        {
            let left = self.w.binary("sub", &end, &start);
            run = self.along_rows(&count, &grid[0], &left);
        } else {
            self.prologue();
            self.repeat(&count, |this, group| this.fragment(group, None));
        }
        let (run, ended) = (self.w.resize(&run, 64, false), self.w.label());
        let next = self.w.binary("add", &start, &run);
        self.w.set(&current, &next);
        self.w.store(&next, &next_address, AliasClass::State);
        let has_more = self.w.binary("icmp ult", &next, &end);
        self.w.expect(&has_more, &ended);
        for (axis, (size, index)) in grid.iter().zip(&self.frame.block_index).enumerate() {
            let (old, wraps) = (self.w.get(index), format!("{wraps}.{axis}"));
            let new = self.w.with("add", &old, 1);
            self.w.set(index, &new);
            let is_within = self.w.binary("icmp ult", &new, size);
            self.w.expect(&is_within, &wraps);
            self.w.jump(&again);
            self.w.place(&wraps);
            self.w.set(index, &number(32, 0));
        }
        self.w.fall_into(&ended);
        self.w.line(format_args!("ret i32 {}", Status::Done as u32));
    }

    /// Whether a block's groups must run one straight after another.
    fn needs_block(&self) -> bool {
        self.function.insts().any(|inst| match inst.op {
            Op::Load(space, _) | Op::Store(space, _) | Op::Atomic(space, _) => {
                space == Space::Shared
            }
            op => matches!(op, Op::Input(Input::SharedBase) | Op::Service(_) | Op::Probe(_)),
        })
    }

    /// Runs one group in several blocks that lie side by side, then the next group, so that memory
    /// is walked along its rows and not in tiles. Gives how many of the blocks `left` that was, and
    /// leaves the index at the last of them.
    fn along_rows(&mut self, groups: &Term, columns: &Term, left: &Term) -> Term {
        const MOST_BLOCKS: i64 = 256;
        let index = self.frame.block_index[0].clone();
        let (first, left) =
            (self.w.get(&index), self.w.intrinsic("umin", &[left, &number(64, MOST_BLOCKS)]));
        let (in_row, left) =
            (self.w.binary("sub", columns, &first), self.w.resize(&left, 32, false));
        let run = self.w.intrinsic("umin", &[&in_row, &left]);
        self.repeat(groups, |this, group| {
            this.repeat(&run, |this, further| {
                let own = this.w.binary("add", &first, further);
                this.w.set(&index, &own);
                this.prologue();
                this.fragment(group, None);
            });
        });
        run
    }

    fn repeat(&mut self, count: &Term, body: impl FnOnce(&mut Self, &Term)) {
        let (index, each) = self.w.start_loop();
        body(self, &index);
        self.w.end_loop(each, count);
    }

    fn rounds(&mut self, groups: &Term) {
        let (state, is_irregular, again) =
            (self.frame.state.clone(), self.waits.is_irregular, self.w.label());
        let (nothing, done) = (number(32, Wait::Nothing as i64), number(32, Wait::Done as i64));
        // The records that wait for no more than this are the ones to run.
        let (level, ended) = (self.w.variable_with(&nothing), self.w.label());
        self.w.set(&self.frame.rounds, &number(64, 0));
        if is_irregular {
            let address = self.w.offset_by(&self.frame.context, offset_of!(Context, is_resuming));
            let is_resuming = self.w.load(int(32), &address, AliasClass::State);
            self.w.store(&number(32, 0), &address, AliasClass::State);
            let is_new = self.w.with("icmp eq", &is_resuming, 0);
            self.w.expect(&is_new, &again);
            self.w.store(
                &int(32).times(state::HEADER_WORDS as u32).zero(),
                &state,
                AliasClass::State,
            );
            self.set_word(&state, state::RECORD_COUNT, groups);
        }
        self.repeat(groups, Self::start_group);

        self.w.fall_into(&again);
        let count =
            if is_irregular { self.word(&state, state::RECORD_COUNT) } else { groups.clone() };
        let (least, is_any) = (self.w.variable_with(&done), self.w.with("icmp ne", &count, 0));
        self.w.expect(&is_any, &ended);
        self.repeat(&count, |this, index| {
            let (record, level) = (this.record(index), this.w.get(&level));
            let wait = this.word(&record, field::WAIT);
            let can_run = this.w.binary("icmp ule", &wait, &level);
            this.w.expect(&can_run, NEXT);
            let group = if is_irregular { this.word(&record, field::GROUP) } else { index.clone() };
            this.fragment(&group, Some(&record));
            let (wait, so_far) = (this.word(&record, field::WAIT), this.w.get(&least));
            let lesser = this.w.intrinsic("umin", &[&wait, &so_far]);
            this.w.set(&least, &lesser);
        });
        if is_irregular {
            let (flag, stalled, settled) =
                (self.word(&state, state::IS_IRREGULAR), self.w.label(), self.w.label());
            let is_regular = self.w.with("icmp eq", &flag, 0);
            self.w.expect(&is_regular, &stalled);
            self.w.jump(&settled);
            self.w.place(&stalled);
            self.w.line(format_args!("ret i32 {}", Status::Stalled as u32));
            self.w.place(&settled);
        }
        let (least, rounds) = (self.w.get(&least), self.w.get(&self.frame.rounds));
        let rounds = self.w.with("add", &rounds, 1);
        self.w.set(&self.frame.rounds, &rounds);
        self.w.set(&level, &least);
        let is_over = self.w.binary("icmp eq", &least, &done);
        self.w.unless(&is_over, &again);
        self.w.fall_into(&ended);
    }

    fn start_group(&mut self, group: &Term) {
        let (record, all) =
            (self.record(group), number(64, (u64::MAX >> (64 - self.width)) as i64));
        self.set_word(&record, field::WAIT, &number(32, Wait::Nothing as i64));
        self.set_word(&record, field::STOP, &number(32, 0));
        self.set_word(&record, field::MASK, &all);
        self.set_word(&record, field::GROUP, group);
        if self.waits.exchange_slots > 0 {
            self.frame.group = group.clone();
            let address = self.alive();
            self.w.store(&number(32, -1), &address, AliasClass::State);
        }
    }

    /// Runs a group from its start, or from the stop in a record.
    fn fragment(&mut self, group: &Term, record: Option<&Term>) {
        self.frame.group = group.clone();
        self.clear_pending();
        let start = self.w.label();
        if let Some(record) = record {
            let address = self.w.offset_by(record, 4 * field::MASK);
            (self.frame.record, self.frame.mask) =
                (record.clone(), self.w.load(int(self.width), &address, AliasClass::State));
            let cases = (1..=self.waits.count())
                .map(|stop| format!("i32 {stop}, label %{}", resume_label(stop)));
            let stop = self.word(record, field::STOP);
            self.w.line(format_args!(
                "switch {stop}, label %{start} [{}]",
                Vec::from_iter(cases).join(" ")
            ));
            self.w.place(&start);
        }
        self.body(BlockId(1));
        self.w.place(FINISHED);
        if let Some(record) = record {
            self.set_word(record, field::WAIT, &number(32, Wait::Done as i64));
        }
        self.w.fall_into(NEXT);
    }
}
