//! LLVM's types, registers and constants.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

/// A type: a vector, or a scalar if it has no lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub element: Element,
    pub lanes: Option<u32>,
}

pub const POINTER: Kind = Kind { element: Element::Pointer, lanes: None };

pub const fn int(bits: u32) -> Kind {
    Kind { element: Element::Int(bits), lanes: None }
}

impl Kind {
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) => bits,
            Element::Pointer => 64,
        }
    }

    pub fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub fn scalar(self) -> Self {
        Self { lanes: None, ..self }
    }

    /// The type of [`Writer::packed`](super::writer::Writer::packed).
    pub fn packed(self) -> Self {
        self.lanes.filter(|_| self.bits() == 1).map_or(self, int)
    }

    /// As the names of intrinsics spell it.
    pub fn suffix(self) -> String {
        let lanes = self.lanes.map_or(String::new(), |lanes| format!("v{lanes}"));
        match self.element {
            Element::Int(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Pointer => format!("{lanes}p0i8"),
        }
    }

    pub fn zero(self) -> Term {
        Term { kind: self, text: "zeroinitializer".into() }
    }

    pub fn undefined(self) -> Term {
        Term { kind: self, text: "undef".into() }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(f, "<{lanes} x {}>", self.scalar()),
            (_, Element::Int(bits)) => write!(f, "i{bits}"),
            (_, Element::Float(bits)) => {
                f.write_str(["half", "float", "double"][bits as usize / 32])
            }
            (_, Element::Pointer) => f.write_str("i8*"),
        }
    }
}

/// A register or a constant. It prints with its type.
#[derive(Clone, Debug)]
pub struct Term {
    pub kind: Kind,
    pub text: std::rc::Rc<str>,
}

impl Term {
    pub fn lanes(&self) -> u32 {
        self.kind.lanes.unwrap_or(1)
    }

    /// Its value, if it is a constant integer.
    pub fn constant(&self) -> Option<i64> {
        self.text.parse().ok()
    }

    pub fn is_vector(&self) -> bool {
        self.kind.lanes.is_some()
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.text)
    }
}

/// An integer of this many bits, wrapped to them.
pub fn number(bits: u32, value: i64) -> Term {
    let spare = 64u32.saturating_sub(bits);
    Term { kind: int(bits), text: (value << spare >> spare).to_string().into() }
}

pub fn numbers(bits: u32, values: impl IntoIterator<Item = i64>) -> Term {
    let all = Vec::from_iter(values.into_iter().map(|value| number(bits, value).to_string()));
    Term { kind: int(bits).times(all.len() as u32), text: format!("<{}>", all.join(", ")).into() }
}

/// A float of this many bits, which must hold it exactly.
pub fn real(bits: u32, value: f64) -> Term {
    Term {
        kind: int(bits).of(Element::Float(bits)),
        text: format!("0x{:016X}", value.to_bits()).into(),
    }
}
