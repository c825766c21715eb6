//! The disk cache, as separate processes see it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use offhand::{Device, Launch, Source};

use crate::harness::{Outcome, child, parent_message};

const CASE: &str = "a_later_process_reuses_a_kernel_until_its_inputs_change";
const SOURCE: &str = "#include \"answer.h\"\n__global__ void k(int* x) { *x = ANSWER; }";

/// The child's side.
fn check_answer(device: &Device, message: &str) -> Outcome {
    let (answer, path) = message.split_once(' ').expect("a number and a path");
    let (stream, kernel) = (device.stream()?, device.compile(Source::read(path)?)?.kernel("k")?);
    let mut x = stream.zeros::<i32, 1>(1)?;
    unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut x,))? };
    assert_eq!(stream.download(&x)?, [answer.parse::<i32>()?]);
    Ok(())
}

fn succeeds(process: Child) {
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

/// Each entry, and its inode, which changes whenever it is written.
fn entries(cache: &Path) -> Outcome<BTreeMap<PathBuf, u64>> {
    let all = fs::read_dir(cache)?.map(|entry| entry.map(|it| (it.path(), it.ino())));
    Ok(all.collect::<Result<_, _>>()?)
}

cases! {
    fn a_later_process_reuses_a_kernel_until_its_inputs_change(device) {
        if let Some(message) = parent_message() {
            return check_answer(device, &message);
        }
        let folder = tempfile::Builder::new().prefix("$(no shell); 'here'").tempdir()?;
        let [file, header, cache] = ["k.cu", "answer.h", "cache"].map(|name| folder.path().join(name));
        let start = |answer: i32, cache: &Path| -> Outcome<Child> {
            let mut command = child(device, CASE, &format!("{answer} {}", file.display()))?;
            Ok(command.env("OFFHAND_CACHE", cache).stdout(Stdio::piped()).spawn()?)
        };
        fs::write(&file, SOURCE)?;
        fs::write(&header, "#define ANSWER 1")?;

        [start(1, &cache)?, start(1, &cache)?].into_iter().for_each(succeeds);
        let first = entries(&cache)?;
        assert!(!first.is_empty());
        succeeds(start(1, &cache)?);
        assert_eq!(entries(&cache)?, first, "it was compiled again");

        for path in first.keys() {
            fs::write(path, &fs::read(path)?[..8])?;
        }
        succeeds(start(1, &cache)?);
        for path in first.keys() {
            assert!(fs::read(path)?.len() > 8, "it was not rebuilt");
        }

        fs::write(&header, "#define ANSWER 2")?;
        succeeds(start(2, &cache)?);

        succeeds(start(2, &file.join("a file is in the way"))?);
    }
}
