//! The header of a .npy file: a version, a length, and a Python literal.
//!
//! `npyz` takes Latin-1 for UTF-8, allocates whatever length a header claims, and needs time that is
//! exponential in the nesting of records. So only its types are used.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Field};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// Python, which reads NumPy's headers, refuses brackets that are nested more deeply.
const MOST_DEPTH: usize = 200;
/// NumPy's limit on the dimensions of an array.
const MOST_AXES: usize = 64;
/// The elements start at a multiple of this.
pub const ALIGNMENT_BYTES: usize = 64;

pub struct Header {
    pub dtype: DType,
    /// The literal that `dtype` was read from.
    pub descr: String,
    pub is_fortran: bool,
    pub shape: Vec<usize>,
    /// Where the elements start.
    pub bytes: usize,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        const CUT: &str = "it is truncated within its header";
        let rest = file.strip_prefix(MAGIC).context("it is not a .npy file")?;
        let (length, rest, is_utf8) = match *rest {
            [1, 0, a, b, ref rest @ ..] => ([a, b, 0, 0], rest, false),
            [major @ (2 | 3), 0, a, b, c, d, ref rest @ ..] => ([a, b, c, d], rest, major == 3),
            [] | [_] | [1..=3, 0, ..] => bail!(CUT),
            [major, minor, ..] => bail!("it is of version {major}.{minor}, not 1.0, 2.0 or 3.0"),
        };
        let text = rest.get(..u32::from_le_bytes(length) as usize).context(CUT)?;
        let bytes = file.len() - rest.len() + text.len();
        let text: String = match is_utf8 {
            true => str::from_utf8(text).context("its header is not UTF-8")?.into(),
            false => text.iter().copied().map(char::from).collect(),
        };
        Reader(&text).header(bytes).context("its header is damaged")
    }
}

/// The header of an array in C order.
pub fn write(descr: &str, shape: &[usize]) -> Vec<u8> {
    let shape: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({shape}), }}");
    let (major, length_bytes) = match text.is_ascii() {
        true if text.len() + ALIGNMENT_BYTES <= u16::MAX.into() => (1, 2),
        true => (2, 4),
        false => (3, 4),
    };
    let start = MAGIC.len() + 2 + length_bytes;
    let end = (start + text.len() + 1).next_multiple_of(ALIGNMENT_BYTES);
    let length = &(end - start).to_le_bytes()[..length_bytes];
    let mut header = [MAGIC, &[major, 0], length, text.as_bytes()].concat();
    header.resize(end - 1, b' ');
    header.push(b'\n');
    header
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn header(&mut self, bytes: usize) -> Result<Header> {
        let (mut descr, mut is_fortran, mut shape) = (None, None, None);
        self.each("{", "}", |this| {
            let key = this.string()?;
            this.expect(":")?;
            match &*key {
                "descr" => {
                    let start = this.0.trim_start();
                    let dtype = this.dtype(1)?;
                    descr = Some((dtype, start[..start.len() - this.0.len()].to_owned()));
                }
                "fortran_order" if this.take("True") => is_fortran = Some(true),
                "fortran_order" => is_fortran = Some(this.expect("False").map(|()| false)?),
                "shape" => shape = Some(this.shape()?),
                _ => bail!("it has the key {key:?}"),
            }
            Ok(())
        })?;
        ensure!(self.0.trim().is_empty(), "text follows its dictionary");
        let (dtype, descr) = descr.context("it lacks descr")?;
        let is_fortran = is_fortran.context("it lacks fortran_order")?;
        Ok(Header { dtype, descr, is_fortran, shape: shape.context("it lacks shape")?, bytes })
    }

    fn dtype(&mut self, depth: usize) -> Result<DType> {
        ensure!(depth <= MOST_DEPTH, "its brackets are nested more than {MOST_DEPTH} deep");
        if !self.is_at("[") {
            let code = self.string()?;
            return Ok(DType::Plain(code.parse().with_context(|| format!("{code:?} is no type"))?));
        }
        let mut fields = Vec::new();
        self.each("[", "]", |this| this.field(depth).map(|field| fields.push(field)))?;
        Ok(DType::Record(fields))
    }

    fn field(&mut self, depth: usize) -> Result<Field> {
        self.expect("(")?;
        let mut name = String::new();
        match self.is_at("(") {
            // A title comes before the name.
            true => self.each("(", ")", |this| this.string().map(|word| name = word))?,
            false => name = self.string()?,
        }
        self.expect(",")?;
        let mut dtype = self.dtype(depth + 2)?;
        if self.take(",") && !self.is_at(")") {
            let count = self.shape()?.into_iter().try_fold(1, usize::checked_mul);
            dtype = DType::Array(count.context("a field is too large")? as u64, dtype.into());
            self.take(",");
        }
        self.expect(")").map(|()| Field { name, dtype })
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        self.each("(", ")", |this| {
            ensure!(shape.len() < MOST_AXES, "a shape has more than {MOST_AXES} dimensions");
            let rest = this.0.trim_start();
            let digits;
            (digits, this.0) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            shape.push(digits.parse().with_context(|| format!("{digits:?} is no extent"))?);
            // Python 2 marked long integers.
            this.take("L");
            Ok(())
        })?;
        Ok(shape)
    }

    /// Only `descr` itself is saved again, so an escape needs to be passed over and not understood.
    fn string(&mut self) -> Result<String> {
        self.take("u");
        let quote = if self.take("\"") { '"' } else { self.expect("'").map(|()| '\'')? };
        let mut is_escaped = false;
        let closes = |letter| {
            let is_plain = !is_escaped;
            is_escaped = is_plain && letter == '\\';
            is_plain && letter == quote
        };
        let (string, rest) = self.0.split_once(closes).context("a string has no end")?;
        self.0 = rest;
        Ok(string.into())
    }

    /// Calls `item` for each of the items between two brackets.
    fn each(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        while !self.take(close) {
            item(self)?;
            if !self.take(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn is_at(&self, token: &str) -> bool {
        self.0.trim_start().starts_with(token)
    }

    fn take(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        let found: String = self.0.trim_start().chars().take(12).collect();
        ensure!(self.take(token), "{token} was expected at {found:?}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const RECORDS: &str = r#"[(('a title', 'é\'\\'), '<f4', (2, 3)), ("it's", [('', '|V3')])]"#;

    #[test]
    fn what_is_written_is_read_back() {
        let long = format!("[{}]", "('a', '<i2'), ".repeat(6000));
        for (descr, bytes) in [("'<f8'", 8), (RECORDS, 27), (&long, 12_000)] {
            let file = write(descr, &[7, 0]);
            let header = Header::read(&file).unwrap();
            assert_eq!((&*header.descr, header.dtype.num_bytes()), (descr, Some(bytes)));
            assert_eq!((header.shape, header.bytes, file.len() % 64), (vec![7, 0], file.len(), 0));
        }
    }

    #[test]
    fn records_nest_as_deeply_as_python_allows() {
        let nested = |n| write(&format!("{}'<f4'{}", "[('a', ".repeat(n), ")]".repeat(n)), &[]);
        assert_eq!(Header::read(&nested(99)).unwrap().dtype.num_bytes(), Some(4));
        let refusal = Header::read(&nested(100_000)).err().unwrap();
        assert!(format!("{refusal:#}").contains("nested more than 200"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn damage_never_panics_or_passes_the_end(at in 0..128usize, byte: u8, cut in 0..200usize) {
            let mut file = write(RECORDS, &[5]);
            file[at] = byte;
            file.truncate(cut);
            prop_assert!(Header::read(&file).ok().is_none_or(|header| header.bytes <= file.len()));
        }
    }
}
