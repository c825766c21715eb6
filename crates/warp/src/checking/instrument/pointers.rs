//! Computes the tag of each value that may be a pointer.

use super::Instrumenter;
use crate::checking::sites::{Area, AreaKind, Role};
use crate::checking::tags::{self, Extra};
use crate::ir::Binary::*;
use crate::ir::*;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub tag: Value,
    /// A guess at the parameter, and the offset in it, that it was made from.
    pub likely: Option<(u32, u32)>,
}

pub fn gives(function: &Function, inst: &Inst, takes_any: bool) -> bool {
    let kind = inst.results.first().map_or(Type::Pred, |it| function.type_of(*it));
    match inst.op {
        Op::Argument { offset, .. } => kind == Type::B64 && offset % 8 == 0,
        Op::Object(_) | Op::Note(Note::Local) => true,
        Op::Binary(FloatAdd | FloatSub | FloatMul | FloatDiv | FloatMin | FloatMax) => false,
        Op::Copy
        | Op::Select
        | Op::Binary(_)
        | Op::Part(0)
        | Op::Note(_)
        | Op::Convert(Convert::Extend(_)) => takes_any && kind >= Type::B32,
        _ => false,
    }
}

impl Instrumenter<'_> {
    pub(super) fn tag(&mut self, value: Value) -> Value {
        self.pointers[value.index()].map_or_else(|| self.b.constant(Type::B64, 0), |it| it.tag)
    }

    pub(super) fn extra(&mut self, (index, offset): (u32, u32), extra: Extra) -> Value {
        let index = index + extra as u32 * self.sites.parameters;
        self.b.op(Op::Argument { index, offset }, &[], Type::B64)
    }

    pub(super) fn add_pointer_parameter(&mut self, parameter: Value) {
        let tag = self.b.function.value(Type::B64);
        self.b.function[self.b.block].parameters.push(tag);
        self.pointers[parameter.index()] = Some(Pointer { tag, likely: None });
    }

    pub(super) fn pass_pointer(&mut self, arg: Value, parameter: Value) -> Value {
        let likely = self.pointers[arg.index()].and_then(|it| it.likely);
        self.pointers[parameter.index()].iter_mut().for_each(|it| it.likely = it.likely.or(likely));
        self.tag(arg)
    }

    pub(super) fn follow_pointers(&mut self, inst: &Inst) {
        let given = Vec::from_iter(inst.args.iter().filter_map(|arg| self.pointers[arg.index()]));
        if !gives(self.b.function, inst, !given.is_empty()) {
            return;
        }
        let mut likely = given.iter().find_map(|it| it.likely);
        let tag = match (inst.op, &inst.args[..]) {
            (Op::Argument { index, offset }, _) => {
                self.extra(*likely.insert((index, offset)), Extra::Tag)
            }
            (Op::Object(number), _) => self.b.constant(Type::B64, tags::of_object(number as usize)),
            (Op::Note(Note::Local), &[address, bytes]) => self.local_tag(address, bytes),
            (Op::Select, &[condition, yes, no]) => {
                let (yes, no) = (self.tag(yes), self.tag(no));
                self.b.select(condition, yes, no)
            }
            (Op::Binary(op), &[a, b]) => {
                let (left, right) = (self.tag(a), self.tag(b));
                match op {
                    Add | Or => self.b.binary(Add, left, right),
                    Sub => self.difference(left, right, b),
                    _ => {
                        likely = None;
                        let either = self.b.binary(Or, left, right);
                        let (is_any, lost) =
                            (self.is_set(either), self.b.constant(Type::B64, tags::LOST));
                        self.b.select(is_any, lost, either)
                    }
                }
            }
            (_, args) => self.tag(args[0]),
        };
        self.pointers[inst.results[0].index()] = Some(Pointer { tag, likely });
    }

    /// A pointer from memory has no tag, and yet to subtract it leaves no pointer. To subtract the
    /// start of shared memory leaves the same one.
    fn difference(&mut self, left: Value, right: Value, subtracted: Value) -> Value {
        let b = &mut self.b;
        let (tag, wide) =
            (b.binary(Sub, left, right), b.resize(Sign::Signed, subtracted, Type::B64));
        let [least, zero, lost] = [1 << 24, 0, tags::LOST].map(|it| b.constant(Type::B64, it));
        let is_large = b.compare(Compare::Less(Sign::Signed), least, wide);
        let has_no_tag = b.compare(Compare::Equal, right, zero);
        let (is_unknown, base) = (b.binary(And, is_large, has_no_tag), b.input(Input::SharedBase));
        let is_not_base = b.compare(Compare::NotEqual, wide, base);
        let is_unknown = b.binary(And, is_unknown, is_not_base);
        b.select(is_unknown, lost, tag)
    }

    fn local_tag(&mut self, address: Value, bytes: Value) -> Value {
        let symbol =
            if let Role::Declares(name) = self.role() { name.clone() } else { String::new() };
        let Some(bare) = tags::of_local(self.sites.areas.len()) else {
            return self.b.constant(Type::B64, 0);
        };
        self.sites.areas.push(Area { symbol, kind: AreaKind::Local, span: 0..0 });
        let b = &mut self.b;
        let base = b.input(Input::LocalBase);
        let offset = b.binary(Sub, address, base);
        let high = b.binary_with(Shl, offset, tags::FIELD_BITS);
        let fields = b.binary(Add, high, bytes);
        b.binary_with(Add, fields, bare)
    }
}
