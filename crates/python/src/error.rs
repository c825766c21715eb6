//! `offhand.Error`.

use offhand::ErrorKind;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::report::Report;

pyo3::create_exception!(
    offhand,
    Error,
    PyException,
    "Any failure of Offhand or of a kernel. `kind` names its sort, such as `Compile`, and\n\
     `reports` has what checking found."
);

/// A failure on its way to Python. It needs no interpreter until it gets there.
pub enum Failure {
    /// The runtime's, with the exception that led to it.
    Ours(offhand::Error, Option<Box<PyErr>>),
    /// It is raised as it is.
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        offhand::Error::new(kind, message).into()
    }

    /// Another library refused something of ours. An interrupt or an exit is no refusal.
    pub fn refused(py: Python<'_>, what: &str, cause: PyErr) -> Self {
        if !cause.is_instance_of::<PyException>(py) {
            return Self::Python(cause);
        }
        let error = offhand::Error::new(ErrorKind::InvalidArgument, format!("{what}: {cause}"));
        Self::Ours(error, Some(Box::new(cause)))
    }

    /// Says what the failure is about.
    #[cold]
    pub fn about(self, subject: &str) -> Self {
        let Self::Ours(error, cause) = self else { return self };
        Self::Ours(
            offhand::Error::new(error.kind(), format!("{subject}{}", error.message())),
            cause,
        )
    }
}

impl From<offhand::Error> for Failure {
    fn from(error: offhand::Error) -> Self {
        Self::Ours(error, None)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let (error, cause) = match failure {
            Failure::Ours(error, cause) => (error, cause),
            Failure::Python(raised) => return raised,
        };
        Python::attach(|py| {
            let raised = Error::new_err(error.to_string());
            raised.set_cause(py, cause.map(|cause| *cause));
            let reports: Vec<_> = error.reports().iter().map(Report::from).collect();
            let described = (raised.value(py).setattr("kind", format!("{:?}", error.kind())))
                .and_then(|()| raised.value(py).setattr("reports", reports));
            described.err().unwrap_or(raised)
        })
    }
}

/// Its type's name, with an article.
pub fn describe(object: &Bound<'_, PyAny>) -> String {
    match object.get_type().name() {
        _ if object.is_none() => "None".into(),
        Ok(name) => format!("a value of type {name}"),
        Err(_) => "a value of a nameless type".into(),
    }
}
