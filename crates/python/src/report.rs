//! `offhand.Report`.

use pyo3::prelude::*;

/// One mistake that checking mode found. It prints with its lines of source.
#[pyclass(frozen, module = "offhand")]
pub struct Report(pub offhand::Report);

#[pymethods]
impl Report {
    /// Its sort, such as `race` or `out-of-bounds`.
    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind.name()
    }

    /// The kernel's name.
    #[getter]
    fn kernel(&self) -> &str {
        &self.0.kernel
    }

    /// What happened, in one sentence.
    #[getter]
    fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and the line of each access or barrier that had a part in it.
    #[getter]
    fn lines(&self) -> Vec<(&str, u32)> {
        let innermost = self.0.events.iter().filter_map(|event| event.lines.first());
        innermost.map(|place| (&*place.file, place.line)).collect()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<offhand.Report {} in {}>", self.kind(), self.kernel())
    }
}
