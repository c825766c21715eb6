//! Installs Offhand as a stranger would, outside the checkout, and runs what that builds.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use offhand_fake::{Setup, Vendor};
use offhand_vendor_parts::CUDA_13;
use xshell::{Shell, cmd};

const CRATES: &[&str] = &[
    "offhand-core",
    "offhand-warp",
    "offhand-compile",
    "offhand-runtime",
    "offhand-gpu",
    "offhand-host",
    "offhand-cuda",
    "offhand-rocm",
    "offhand",
    "offhand-cli",
    "offhand-capi",
];
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How the projects ask for Offhand.
const FROM_REGISTRY: &str = "version = \"0.1\"";

/// Each project in `tests/consumers`, and the backends that it must find.
const PROJECTS: [(&str, &str); 4] = [
    ("chosen-features", "rocm host"),
    ("only-cuda", "cuda"),
    ("only-rocm", "rocm"),
    ("beside-cudarc", "cuda rocm host"),
];

pub fn run(shell: &Shell) -> Result<()> {
    let (checkout, scratch) = (shell.current_dir(), shell.create_temp_dir()?);
    let [packaged, cloned] = ["from packages", "from git"].map(|name| scratch.path().join(name));
    // One folder for every build, so that other people's crates are compiled once.
    let target = checkout.join("target/install");
    shell.set_var("CARGO_TARGET_DIR", &target);
    shell.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    shell.set_var("CARGO_INCREMENTAL", "0");
    shell.set_var("LIBRARY_PATH", toolkit(shell, &scratch.path().join("toolkit"))?);

    let files = cmd!(shell, "git ls-files -z --cached --others --exclude-standard").read()?;
    let files =
        Vec::from_iter(files.split('\0').map(Path::new).filter(|it| checkout.join(it).is_file()));
    let repository = scratch.path().join("repository");
    copy(shell, &files, Path::new(""), &repository)?;
    let url = commit(shell, &repository)?;
    unpack_packages(shell, &target, &packaged)?;

    let from_path = ["--path".into(), format!("offhand-cli-{VERSION}")];
    let from_git = ["--git".into(), url.clone(), "offhand-cli".into()];
    for (folder, source, command) in [
        (&packaged, FROM_REGISTRY.into(), &from_path[..]),
        (&cloned, format!("git = {url:?}"), &from_git[..]),
    ] {
        copy(shell, &files, Path::new("tests/consumers"), folder)?;
        let _inside = shell.push_dir(folder);
        for (project, backends) in PROJECTS {
            let manifest = format!("{project}/Cargo.toml");
            shell.write_file(
                &manifest,
                shell.read_file(&manifest)?.replace(FROM_REGISTRY, &source),
            )?;
            cmd!(shell, "cargo build --quiet --manifest-path {manifest}").run()?;
            let found = on_fakes(&target.join("debug").join(project))?;
            ensure!(found.lines().eq(backends.split(' ')), "{project} ran on {found:?}");
        }
        cmd!(shell, "cargo install --quiet --debug --root . {command...}").run()?;
        run_command(shell, &folder.join("bin/offhand"))?;
    }
    let _inside = shell.push_dir(packaged.join(format!("offhand-capi-{VERSION}")));
    ensure!(shell.path_exists("include/offhand.h"), "offhand-capi was packaged without its header");
    Ok(cmd!(shell, "cargo build --quiet").run()?)
}

/// Copies those of the checkout's files that are under a folder.
fn copy(shell: &Shell, files: &[&Path], under: &Path, to: &Path) -> Result<()> {
    for (file, tail) in files.iter().filter_map(|file| Some((file, file.strip_prefix(under).ok()?)))
    {
        shell.write_file(to.join(tail), shell.read_binary_file(file)?)?;
    }
    Ok(())
}

/// Makes a repository of a folder, and gives its URL.
fn commit(shell: &Shell, folder: &Path) -> Result<String> {
    let _inside = shell.push_dir(folder);
    let settings = ["user.name=xtask", "user.email=", "commit.gpgsign=false"].map(|it| ["-c", it]);
    let settings = settings.as_flattened();
    cmd!(shell, "git init --quiet --initial-branch main").run()?;
    cmd!(shell, "git add --all").run()?;
    cmd!(shell, "git {settings...} commit --quiet --no-verify --message Snapshot").run()?;
    Ok(format!("file://{}", folder.display()))
}

/// Unpacks what `cargo package` makes, and has it stand in for the registry under `folder`.
fn unpack_packages(shell: &Shell, target: &Path, folder: &Path) -> Result<()> {
    let chosen = CRATES.iter().flat_map(|name| ["--package", name]);
    cmd!(shell, "cargo package --quiet --no-verify --allow-dirty {chosen...}").run()?;
    shell.create_dir(folder)?;
    let mut patches = String::from("[patch.crates-io]\n");
    for &name in CRATES {
        let package = format!("{name}-{VERSION}");
        let archive = target.join(format!("package/{package}.crate"));
        // The archive's fixed times would make cargo take an earlier build for current.
        cmd!(shell, "tar --extract --touch --file {archive} --directory {folder}").quiet().run()?;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(
                folder.join(&package).join(file).is_file(),
                "{name} was packaged without {file}"
            );
        }
        writeln!(patches, "{name} = {{ path = {package:?} }}")?;
    }
    Ok(shell.write_file(folder.join(".cargo/config.toml"), patches)?)
}

/// The libraries that cudarc links when candle chooses its features. Only the driver's is called,
/// so the others, of which cuBLAS alone is half a gigabyte, are empty.
fn toolkit(shell: &Shell, folder: &Path) -> Result<OsString> {
    shell.create_dir(folder)?;
    for name in ["nvrtc", "curand", "cublas", "cublasLt"] {
        shell.write_file(folder.join(format!("lib{name}.a")), "!<arch>\n")?;
    }
    let folders: [PathBuf; 2] = [folder.into(), CUDA_13.install()?.join("lib/stubs")];
    Ok(std::env::join_paths(folders)?)
}

fn on_fakes(program: &Path) -> Result<String> {
    let mut command = Command::new(program);
    Setup::new(Vendor::ALL).apply(&mut command)?;
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(output.status.success(), "{} ended with {}", program.display(), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn run_command(shell: &Shell, offhand: &Path) -> Result<()> {
    let run = || cmd!(shell, "{offhand} run --device host --grid 1 --block 4 saxpy.cu");
    run().args(["iota", "out:x.npy:4"]).run()?;
    run().args(["saxpy", "42", "in:x.npy", "inout:x.npy:y.npy", "4"]).run()?;
    let expected = [0f32, 43.0, 86.0, 129.0].map(f32::to_le_bytes);
    ensure!(shell.read_binary_file("y.npy")?.ends_with(expected.as_flattened()), "y.npy is wrong");
    Ok(())
}
