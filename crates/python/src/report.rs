//! `offhand.Report`.

use pyo3::prelude::*;
use pyo3::types::PyType;

/// One mistake that checking mode found. It prints with its lines of source.
#[pyclass(frozen, module = "offhand")]
pub struct Report {
    /// Its sort, such as `race` or `out-of-bounds`.
    #[pyo3(get)]
    kind: String,
    /// The kernel's name.
    #[pyo3(get)]
    kernel: String,
    /// What happened, in one sentence.
    #[pyo3(get)]
    message: String,
    /// The file and the line of each access or barrier that had a part in it.
    #[pyo3(get)]
    lines: Vec<(String, u32)>,
    text: String,
}

/// A report's fields, in order, as a pickle holds them.
type Fields = (String, String, String, Vec<(String, u32)>, String);

impl From<&offhand::Report> for Report {
    fn from(report: &offhand::Report) -> Self {
        let innermost = report.events.iter().filter_map(|event| event.lines.first());
        Self {
            kind: report.kind.name().into(),
            kernel: report.kernel.clone(),
            message: report.message.clone(),
            lines: innermost.map(|place| (place.file.clone(), place.line)).collect(),
            text: report.to_string(),
        }
    }
}

#[pymethods]
impl Report {
    #[classmethod]
    fn _unpickle(_class: &Bound<'_, PyType>, fields: Fields) -> Self {
        let (kind, kernel, message, lines, text) = fields;
        Self { kind, kernel, message, lines, text }
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (Fields,))> {
        let Self { kind, kernel, message, lines, text } = this.get();
        let fields = (kind.clone(), kernel.clone(), message.clone(), lines.clone(), text.clone());
        Ok((this.get_type().getattr("_unpickle")?, (fields,)))
    }

    fn __str__(&self) -> &str {
        &self.text
    }

    fn __repr__(&self) -> String {
        format!("<offhand.Report {} in {}>", self.kind, self.kernel)
    }
}
