//! The options of `offhand run` that are for the compiler.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use offhand::{BackendKind, Source, Standard};

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "source")]
pub struct Options {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=V]")]
    defines: Vec<String>,
    /// Look for headers in a folder
    #[arg(short = 'I', value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Let a GPU make single precision approximate
    #[arg(long)]
    fast_math: bool,
    /// Put line numbers in a GPU's code, for profilers
    #[arg(long)]
    line_info: bool,
    /// The release of C++
    #[arg(long, value_parser = ["c++17", "c++20"])]
    std: Option<String>,
    /// The most registers that a thread may use on NVIDIA
    #[arg(long, value_name = "N")]
    register_limit: Option<u32>,
    /// An argument for one backend's compiler, such as cuda:--fmad=false
    #[arg(long, value_name = "BACKEND:OPTION", value_parser = raw)]
    raw: Vec<(BackendKind, String)>,
}

fn raw(text: &str) -> Result<(BackendKind, String)> {
    let (backend, option) =
        text.split_once(':').context("it does not start with cuda:, rocm: or host:")?;
    Ok((backend.parse()?, option.into()))
}

impl Options {
    pub fn read(&self, file: &Path) -> Result<Source> {
        let mut source = self.folders.iter().fold(Source::read(file)?, Source::include);
        for define in &self.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            source = source.define(name, value);
        }
        for (backend, option) in &self.raw {
            // SAFETY: the user vouches for their options.
            source = unsafe { source.raw_option(*backend, option) };
        }
        if self.std.as_deref() == Some("c++20") {
            source = source.standard(Standard::Cpp20);
        }
        let source = self.register_limit.into_iter().fold(source, Source::register_limit);
        Ok(source.fast_math(self.fast_math).line_info(self.line_info))
    }
}
