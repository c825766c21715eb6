//! What `--check` makes of a run, and `--json`.

use std::io;
use std::os::fd::AsFd;

use anyhow::{Result, bail};
use offhand::{Report, ReportedEvent, ReportedMemory, SourceLine};
use serde_json::{Value, json};

/// Does a run in checking mode, which has printed each report to stderr by the time that it ends.
pub fn report(is_json: bool, run: impl FnOnce() -> Result<String>) -> Result<String> {
    let outcome = if is_json { with_output_on_stderr(run)? } else { run() };
    let cause = outcome.as_ref().err().and_then(|error| error.downcast_ref::<offhand::Error>());
    let reports = cause.map_or(&[][..], offhand::Error::reports);
    let json =
        format!("{:#}", json!({ "reports": Value::from_iter(reports.iter().map(report_json)) }));
    match reports.len() {
        0 => outcome.map(|summary| if is_json { json } else { summary }),
        count => {
            if is_json {
                crate::print(&json)?;
            }
            bail!("checking found {count} bug{}", if count == 1 { "" } else { "s" })
        }
    }
}

/// What a kernel prints must not land in the JSON.
fn with_output_on_stderr<T>(run: impl FnOnce() -> T) -> io::Result<T> {
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    let result = run();
    Ok(rustix::stdio::dup2_stdout(output).map(|()| result)?)
}

fn report_json(report: &Report) -> Value {
    let memory = |ReportedMemory { name, argument, space, index, offset_bytes, size_bytes }: &_| {
        json!({
            "name": name, "argument": argument, "space": space, "index": index,
            "offset_bytes": offset_bytes, "size_bytes": size_bytes,
        })
    };
    let line = |SourceLine { file, line, column, text }: &_| json!({ "file": file, "line": line, "column": column, "text": text });
    let event = |ReportedEvent { action, block, thread, lines }: &_| {
        let lines = Value::from_iter(lines.iter().map(line));
        json!({ "action": action, "block": block, "thread": thread, "lines": lines })
    };
    json!({
        "kind": report.kind.name(),
        "kernel": report.kernel,
        "message": report.message,
        "memory": report.memory.as_ref().map(memory),
        "events": Value::from_iter(report.events.iter().map(event)),
    })
}
