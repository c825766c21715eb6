//! Compiles with one of the host's compilers, once for all the processes that share a cache folder.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::Path;

use offhand_core::{CompileRequest, Compiler, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

/// A GPU's image says how large each parameter is, and a launch relies on that. The host's does
/// not, so each name expression gets a variable that does.
const PROBE: &str = include_str!("probe.h");

/// What the host's compiler made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Binary {
    #[serde(with = "hex")]
    pub code: Vec<u8>,
    /// For each name expression, its symbol and that of its `Parameters` variable.
    pub symbols: Vec<(String, String)>,
}

pub fn compile(
    compiler: &dyn Compiler,
    request: &CompileRequest<'_>,
    cache: &Path,
) -> Result<Binary> {
    let mut source = format!("{}\n\n#line 1 \"<fake driver>\"\n{PROBE}", request.source);
    let mut names = request.name_expressions.to_vec();
    if names.is_empty() {
        names.extend(unmangled_kernels(request.source).map(|name| format!("&{name}")));
    }
    for (index, expression) in names.clone().iter().enumerate() {
        let name = format!("__fake_parameters_{index}");
        source += &format!("__device__ __fake::Parameters {name} = __fake::of({expression});\n");
        names.push(format!("&{name}"));
    }
    let request = CompileRequest { source: &source, name_expressions: &names, ..*request };
    let build = || {
        let compiled = compiler.compile(&request)?;
        let (own, probes) = compiled.lowered_names.split_at(names.len() / 2);
        let symbols = own.iter().cloned().zip(probes.iter().cloned()).collect();
        Ok(Binary { code: compiled.image, symbols })
    };
    // Files in an include folder can change while the request stays the same.
    if request.options.iter().any(|option| option.starts_with("-I")) {
        return build();
    }
    let mut key = DefaultHasher::new();
    (compiler.identity(), request.file_name, &source, request.headers, request.options)
        .hash(&mut key);
    cached(&cache.join(format!("{:016x}", key.finish())), build)
        .map_err(|error| Error::new(ErrorKind::Driver, format!("{}: {error}", cache.display())))?
}

/// The kernels that a caller can look up with no name expression, as far as a glance finds them.
fn unmangled_kernels(source: &str) -> impl Iterator<Item = &str> {
    let rests =
        source.lines().map(|line| line.trim().strip_prefix("extern \"C\" __global__ void "));
    rests.filter_map(|rest| Some(rest?.split_once('(')?.0.trim()))
}

fn cached(path: &Path, build: impl FnOnce() -> Result<Binary>) -> io::Result<Result<Binary>> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    if let Ok(binary) = serde_json::from_slice(&text) {
        return Ok(Ok(binary));
    }
    let built = build();
    if let Ok(binary) = &built {
        file.set_len(0)?;
        file.write_all(&serde_json::to_vec(binary)?)?;
    }
    Ok(built)
}
