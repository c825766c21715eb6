//! The error for a feature that a device lacks.

use offhand_core::{Error, ErrorKind};

use super::library;

/// The built-in headers put one of these in the diagnostic of each such feature.
const MARKS: [&str; 5] = [
    "_are_not_supported",
    "_is_not_supported",
    " only on NVIDIA GPUs",
    "needs the warp form",
    "has at most 32 threads",
];

/// Whether a text starts with the name of a built-in header. A user's folder may be called `offhand`.
fn is_built_in(text: &str) -> bool {
    text.split_once(".h").is_some_and(|(name, _)| library::has_text(name))
}

/// Cuts a log down to its first such diagnostic, since the others mostly follow from it.
pub fn alone(error: Error) -> Error {
    let is_marked =
        |line: &str| line.contains("error:") && MARKS.iter().any(|it| line.contains(it));
    let mut lines = error.message().lines().skip_while(|line| !is_marked(line));
    let Some(first) = lines.next().filter(|_| error.kind() == ErrorKind::Compile) else {
        return error;
    };
    let is_ours = |line: &str| line.split("offhand/").skip(1).any(is_built_in);
    let mut kept = vec![first];
    if is_ours(first) {
        // A note leads from a built-in header to the user's line.
        let is_note = |line: &&str| {
            ["note:", "required from", " at line "].iter().any(|it| line.contains(it))
        };
        kept.extend(lines.filter(is_note).find(|line| !is_ours(line)));
    } else {
        let is_excerpt =
            |line: &&str| !line.is_empty() && !line.contains("error") && !line.contains("note:");
        kept.extend(lines.take(2).take_while(is_excerpt));
    }
    let short = Error::new(error.kind(), kept.join("\n"));
    error.native_code().into_iter().fold(short, Error::with_native_code)
}
