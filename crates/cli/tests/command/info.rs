//! `info` and `bench`.

use offhand_fake::{Setup, Vendor};
use serde_json::{Value, json};

use crate::folder::{offhand, stdout};

fn text(setup: &Setup, words: &str) -> String {
    stdout(offhand(setup).args(words.split(' ')).output().unwrap())
}

fn parsed(setup: &Setup, words: &str) -> Value {
    serde_json::from_str(&text(setup, words)).unwrap()
}

#[test]
fn info_lists_every_device_and_its_peers() {
    let info = parsed(&Setup::new(Vendor::ALL), "info --json");
    let ids: Vec<_> = info["devices"].as_array().unwrap().iter().map(|it| &it["id"]).collect();
    assert_eq!(ids, ["cuda:0", "cuda:1", "cuda:2", "rocm:0", "rocm:1", "rocm:2", "host:0"]);
    assert_eq!(info["devices"][0]["peers"], json!(["cuda:1"]));
    assert_eq!(info["devices"][0]["architecture"], "sm_90");
    assert_eq!(info["devices"][0]["free_bytes"], info["devices"][0]["memory_bytes"]);
    assert!(info["devices"][3]["headers"].as_str().unwrap().contains("hipcub-dev"), "{info}");
    assert_eq!(info["default_device"], "cuda:0");
    assert_eq!(info["backends"][1], json!({"name": "rocm", "state": "available", "reason": null}));

    let table = text(&Setup::new(Vendor::ALL), "info");
    let row = ["cuda:0", "-", "yes", "no", "no", "no", "no", "no"];
    assert!(table.lines().any(|line| line.split_whitespace().eq(row)), "{table}");
}

#[test]
fn info_says_why_a_backend_is_missing() {
    let old = Setup::new([Vendor::Cuda]).version(11_080);
    let cuda = &parsed(&old, "info --json")["backends"][0];
    assert_eq!(cuda["state"], "unusable");
    let reason = cuda["reason"].as_str().unwrap();
    assert!(reason.contains("11.8") && text(&old, "info").contains(reason), "{reason}");
}

#[test]
fn bench_measures_each_backend() {
    for (device, has_peer) in [("host:0", false), ("cuda:0", true), ("rocm:0", true)] {
        let words = format!("bench --json --bytes 4096 --milliseconds 0 --device {device}");
        let report = parsed(&Setup::new(Vendor::ALL), &words);
        let rows = report["results"].as_array().unwrap();
        assert_eq!(report["device"], device);
        assert!(rows.iter().all(|row| row["seconds"].as_f64().unwrap() > 0.0), "{report}");
        let to_peer = format!("copy to {}", device.replace('0', "1"));
        assert_eq!(rows.iter().any(|row| row["name"] == *to_peer), has_peer);
    }
}

#[test]
fn bench_without_a_compiler_still_measures_copies() {
    let setup = Setup::new([Vendor::Cuda]).without_compiler().env("OFFHAND_NVRTC", "/missing");
    let table = text(&setup, "bench --bytes 4096 --milliseconds 0");
    let line = |start| table.lines().find(|line| line.starts_with(start)).unwrap();
    assert!(line("upload, pinned").ends_with("GB/s"), "{table}");
    assert!(line("launch, queued").contains("not run"), "{table}");
}

#[test]
fn a_named_device_loads_no_other_driver() {
    let mut command = offhand(&Setup::new(Vendor::ALL).env("LD_DEBUG", "files"));
    let words = "bench --bytes 64 --milliseconds 0 --device rocm".split(' ');
    let loaded = String::from_utf8(command.args(words).output().unwrap().stderr).unwrap();
    assert!(loaded.contains("libamdhip64") && !loaded.contains("libcuda"));
}
