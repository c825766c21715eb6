//! A program of NVRTC or hipRTC, whose status codes have the same numbers.

use std::ffi::CString;

use offhand_core::CompileRequest;
use offhand_fake_protocol::Vendor;

use super::Image;
use super::compile::compile;
use crate::engine::Call;
use crate::engine::code::{Code, Result};

pub const INVALID_INPUT: Code = 3;
pub const INVALID_PROGRAM: Code = 4;
const INVALID_OPTION: Code = 5;
const COMPILATION: Code = 6;
const NAME_AFTER_COMPILATION: Code = 8;
const LOWERED_BEFORE_COMPILATION: Code = 9;
const NAME_NOT_VALID: Code = 10;

/// The compute capabilities that NVRTC 13 knows.
pub const CAPABILITIES: [i32; 12] = [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121];

pub const AMD_TARGETS: [&std::ffi::CStr; 3] =
    [c"amdgcn-amd-amdhsa--gfx90a", c"amdgcn-amd-amdhsa--gfx942", c"amdgcn-amd-amdhsa--gfx1100"];

/// The starts of each compiler's options that make no difference on the host.
const NVRTC_OPTIONS: &str = "--std=c++ -std=c++ --device-as-default-execution-space -default-device \
    --fmad= --use_fast_math --ftz= --prec- --maxrregcount= -lineinfo --generate-line-info -w \
    --disable-warnings --diag-suppress= --device-int128 --restrict --minimal";
const HIPRTC_OPTIONS: &str = "--std=c++ -std=c++ -O -f -m -MD -W -w -g --hiprtc-no-builtin-header \
    -nogpuinc -Qunused-arguments -Xclang -no-enable-noundef-analysis";

#[derive(Default)]
pub struct Program {
    pub file_name: String,
    pub source: String,
    pub headers: Vec<(String, String)>,
    expressions: Vec<String>,
    log: String,
    output: Option<Output>,
}

struct Output {
    image: Vec<u8>,
    is_virtual: bool,
    lowered_names: Vec<CString>,
}

impl Program {
    pub fn add_name(&mut self, expression: String) -> Result {
        if self.output.is_some() {
            return Err(NAME_AFTER_COMPILATION);
        }
        self.expressions.push(expression);
        Ok(())
    }

    pub fn compile(&mut self, call: Call, given: &[String]) -> Result {
        let (target, options) = sort_options(call, given).map_err(|problem| {
            self.log = problem;
            call.vendor.pick(INVALID_OPTION, COMPILATION)
        })?;
        let headers: Vec<_> = self.headers.iter().map(|(name, text)| (&**name, &**text)).collect();
        let request = CompileRequest {
            file_name: &self.file_name,
            source: &self.source,
            headers: &headers,
            options: &options,
            name_expressions: &self.expressions,
        };
        // AMD's compiler takes no inline PTX, and nor does the plain form.
        let compiler = match call.vendor {
            Vendor::Cuda => offhand_host::kernel::compiler(),
            Vendor::Rocm => offhand_host::kernel::plain_compiler(),
        };
        let binary = compiler
            .and_then(|it| compile(it, &request, &call.machine.kernel_cache))
            .map_err(|error| {
                self.log = error.message().into();
                COMPILATION
            })?;
        let names = binary.symbols.iter().map(|(name, _)| CString::new(&**name).expect("a symbol"));
        self.output = Some(Output {
            lowered_names: names.collect(),
            is_virtual: target.starts_with("compute_"),
            image: Image { target, binary, runs: true }.write(),
        });
        Ok(())
    }

    /// With its final NUL.
    pub fn log(&self) -> Vec<u8> {
        format!("{}\0", self.log).into_bytes()
    }

    /// A virtual architecture has PTX but no cubin.
    pub fn image(&self, cubin: bool) -> Result<&[u8]> {
        let output = self.output.as_ref().ok_or(INVALID_PROGRAM)?;
        Ok(if cubin && output.is_virtual { &[] } else { &output.image })
    }

    pub fn lowered_name(&self, expression: &str) -> Result<&CString> {
        let output = self.output.as_ref().ok_or(LOWERED_BEFORE_COMPILATION)?;
        let index = self.expressions.iter().position(|known| known == expression);
        Ok(&output.lowered_names[index.ok_or(NAME_NOT_VALID)?])
    }
}

/// Gives the target, and the options that the host's compiler takes.
fn sort_options(
    call: Call,
    given: &[String],
) -> std::result::Result<(String, Vec<String>), String> {
    let vendor = call.vendor;
    let mut target = vendor.pick("compute_75", call.model().architecture);
    let mut options = Vec::new();
    let mut given = given.iter();
    while let Some(option) = given.next() {
        let mut harmless = vendor.pick(NVRTC_OPTIONS, HIPRTC_OPTIONS).split_whitespace();
        match (vendor, option.split_once('=')) {
            (Vendor::Cuda, Some(("--gpu-architecture" | "-arch", name)))
            | (Vendor::Rocm, Some(("--offload-arch", name))) => target = name,
            (Vendor::Cuda, Some(("--include-path", folder))) => options.push(format!("-I{folder}")),
            (Vendor::Cuda, Some(("--define-macro", value))) => options.push(format!("-D{value}")),
            _ if option.starts_with("-D") || option.starts_with("-I") => {
                options.push(option.clone())
            }
            (_, Some(("--std" | "-std", standard))) => options.push(format!("-std={standard}")),
            (Vendor::Rocm, _) if option == "-MF" => _ = given.next(),
            // A test's kernel can tell that `--maxrregcount=40` came, by `__FAKE_maxrregcount_40`.
            _ if harmless.any(|start| option.starts_with(start)) => {
                let name = option
                    .trim_start_matches('-')
                    .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
                options.push(format!("-D__FAKE_{name}"));
            }
            _ => return Err(format!("error: unrecognized option {option}")),
        }
    }
    let is_known = match vendor {
        Vendor::Cuda => CAPABILITIES.iter().any(|n| {
            [format!("sm_{n}"), format!("compute_{n}")]
                .contains(&target.strip_suffix('a').filter(|_| *n >= 90).unwrap_or(target).into())
        }),
        Vendor::Rocm => {
            let processor = format!("--{}", target.split(':').next().unwrap_or_default());
            AMD_TARGETS.iter().any(|name| name.to_bytes().ends_with(processor.as_bytes()))
        }
    };
    if !is_known && vendor == Vendor::Rocm {
        call.violation(0, format!("the unknown architecture {target} kills hipRTC 6.3"));
    }
    if is_known { Ok((target.into(), options)) } else { Err(format!("error: no target {target}")) }
}
