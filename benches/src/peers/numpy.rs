//! NumPy, in a process of its own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use offhand_vendor_parts::NUMPY;
use tempfile::TempDir;

use crate::race::Work;

/// Follows the definition of `run(x, y)`. For each count that it reads, it prints a time.
const SERVER: &str = "
import sys, time
x = np.fromfile('x', np.float32).reshape(-1, int(sys.argv[1]))
y = np.zeros_like(x)
run(x, y)
y.tofile('y')
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)): run(x, y)
    print(time.perf_counter() - start, flush=True)";

/// Python, with NumPy on its path, about to run this script.
pub fn command(script: &str) -> Result<Command> {
    let packages = NUMPY.prefix()?.join("lib/python3/site-packages");
    ensure!(packages.exists(), "`cargo xtask bench` installs it");
    // `python3` may be a version manager's script, whose start would count against NumPy.
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let mut python = Command::new(String::from_utf8(found.context("python3")?.stdout)?.trim_end());
    python.args(["-S", "-c", script]).env("PYTHONPATH", packages).env("OPENBLAS_NUM_THREADS", "1");
    Ok(python)
}

/// A function from one matrix of floats to another. It times itself, so the pipe is not counted.
pub struct Function {
    child: Child,
    times: BufReader<ChildStdout>,
    folder: TempDir,
}

impl Function {
    /// `body` is one line of Python that reads `x` and writes `y`.
    pub fn start(body: &str, x: &[u8], columns: usize) -> Result<Self> {
        Self::after(&NUMPY.prefix()?, "", body, x, columns)
    }

    /// [`start`](Self::start), with a folder of packages first on the path, and lines that run once.
    pub fn after(
        packages: &Path,
        prelude: &str,
        body: &str,
        x: &[u8],
        columns: usize,
    ) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("x"), x)?;
        let head = "import sys\nsys.path.insert(0, sys.argv[2])\nimport numpy as np";
        let mut python = command(&format!("{head}\n{prelude}\ndef run(x, y): {body}{SERVER}"))?;
        python.arg(columns.to_string()).arg(packages).current_dir(&folder);
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let times = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, times, folder })
    }

    /// The bytes of `y` after one run.
    pub fn result(&mut self) -> Result<Vec<u8>> {
        self.repeat(0)?;
        Ok(fs::read(self.folder.path().join("y"))?)
    }
}

impl Work for Function {
    fn repeat(&mut self, count: u32) -> Result<Duration> {
        writeln!(self.child.stdin.as_mut().context("no pipe")?, "{count}")?;
        let mut line = String::new();
        self.times.read_line(&mut line)?;
        Ok(Duration::from_secs_f64(line.trim().parse().context("Python gave no time")?))
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
