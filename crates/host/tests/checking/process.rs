//! What the environment turns on, seen from outside the process.

use std::process::Command;

use offhand_host::{BACKEND, Buffer, Launch, set_pointer_tag};

const CHILD: &str = "OFFHAND_TEST_CHILD";

/// Runs `body` in a copy of the calling test, and returns that copy's stderr. `None` in the copy.
fn stderr_of(variables: &[(&str, &str)], body: fn()) -> Option<String> {
    if std::env::var_os(CHILD).is_some() {
        body();
        return None;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&test, "--exact", "--nocapture"]).env_remove("OFFHAND_CHECK_SEED");
    let output = command.env(CHILD, "1").envs(variables.iter().copied()).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    Some(stderr)
}

#[test]
fn the_printed_seed_replays_a_report_that_the_program_ignores() {
    let body = || {
        let device = offhand_host::devices().remove(0);
        let module = device.compile("__global__ void spill(int* x) { x[1] = 0; }").unwrap();
        let (kernel, stream) = (module.kernel("spill").unwrap(), device.stream().unwrap());
        let mut x: Buffer<i32> = stream.zeros(1).unwrap();
        unsafe { stream.launch(&kernel, Launch::new(5000, 1000), (&mut x,)) }.unwrap();
        _ = stream.synchronize();
    };
    let [on, plain] = [("OFFHAND_CHECK", "1"), ("OFFHAND_HOST_FIBERS", "1")];
    let Some(first) = stderr_of(&[on, plain], body) else { return };
    assert_eq!(first.matches("races, unwritten values and masks need clang").count(), 1, "{first}");
    assert!(first.contains("offhand: spill: block ["), "{first}");
    let seed = first.lines().next().unwrap().split_once("OFFHAND_CHECK_SEED=").unwrap().1;
    let replay = stderr_of(&[on, plain, ("OFFHAND_CHECK_SEED", seed)], body);
    assert_eq!(replay.unwrap(), first);
    assert_ne!(stderr_of(&[on, plain], body).unwrap(), first);
}

#[test]
fn leaked_buffers_are_listed_at_exit_and_only_when_checking() {
    let body = || {
        let stream = offhand_host::devices()[0].stream().unwrap();
        let (_dropped, leaked) = (stream.upload(&[0u8; 77]), stream.upload(&[0u8; 123]).unwrap());
        set_pointer_tag(leaked.as_ptr(), 42).unwrap();
        std::mem::forget(leaked);
    };
    let Some(stderr) = stderr_of(&[("OFFHAND_CHECK", "1")], body) else { return };
    let lines: Vec<_> = stderr.lines().skip(1).collect();
    assert_eq!((lines[0], lines.len()), ("offhand: 1 buffer of 123 bytes was never dropped:", 2));
    assert!(lines[1].ends_with("123 bytes, host:0, Device, Ours, tag 42"), "{stderr}");
    assert_eq!(stderr_of(&[("OFFHAND_CHECK", "0")], body).unwrap(), "");
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    let body = || eprint!("{}", BACKEND.device(0).unwrap_err());
    let Some(switch) = stderr_of(&[("OFFHAND_CHECK", "yes")], body) else { return };
    assert!(switch.contains("OFFHAND_CHECK is \"yes\"; set it to 0 or 1"), "{switch}");
    let seed = stderr_of(&[("OFFHAND_CHECK", "1"), ("OFFHAND_CHECK_SEED", "-1")], body).unwrap();
    assert!(seed.contains("OFFHAND_CHECK_SEED is \"-1\""), "{seed}");
}
