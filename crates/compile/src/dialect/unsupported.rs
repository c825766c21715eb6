//! The error for a feature that a device lacks.

use offhand_core::{Error, ErrorKind};

/// The built-in headers put one of these in the diagnostic of each such feature.
const MARKS: [&str; 3] = ["_not_supported", " only on NVIDIA GPUs", "needs the warp form"];

/// Cuts a log down to its first such diagnostic, since the others mostly follow from it.
pub fn alone(error: Error) -> Error {
    let is_diagnostic =
        |line: &str| ["error", "warning", "note"].iter().any(|it| line.contains(it));
    let is_marked = |line: &str| line.contains("error") && MARKS.iter().any(|it| line.contains(it));
    let mut lines = error.message().lines().skip_while(|line| !is_marked(line));
    let Some(first) = lines.next().filter(|_| error.kind() == ErrorKind::Compile) else {
        return error;
    };
    // One from inside a header needs the notes that lead to the user's line.
    if first.contains("offhand/") {
        return error;
    }
    let excerpt = lines.take(2).take_while(|line| !is_diagnostic(line) && !line.is_empty());
    let short =
        Error::new(error.kind(), Vec::from_iter([first].into_iter().chain(excerpt)).join("\n"));
    error.native_code().into_iter().fold(short, Error::with_native_code)
}
