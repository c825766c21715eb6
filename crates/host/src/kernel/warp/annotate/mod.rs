//! Source to PTX for checking mode, with what the checker must know and PTX does not say.
//!
//! clang runs three times, to LLVM IR, through its optimiser, and to PTX. In between, `variables`
//! marks the local variables, and `lines` keeps the calls that each instruction was inlined at.

mod lines;
mod variables;

use offhand_core::{CompileRequest, Compiled, Compiler, Result};
use once_cell::sync::OnceCell;

pub use lines::Listing;

use super::{Clang, source};
use crate::kernel::tool::{self, Folder};

const FRONT_END_FLAGS: &str = "-emit-llvm -Xclang -disable-llvm-passes -fno-discard-value-names \
    -gline-tables-only -gcolumn-info -fdebug-compilation-dir=. -D__OFFHAND_CHECKED__";
const BACK_END_FLAGS: &str = "-cc1 -triple nvptx64-nvidia-cuda -target-cpu sm_80 \
    -target-feature +ptx75 -O2 -ffp-contract=fast -w -o - -x ir";

struct Annotating {
    clang: &'static Clang,
    identity: String,
}

impl Clang {
    /// The same compiler for checking mode.
    pub fn for_checking(&'static self) -> &'static dyn Compiler {
        static COMPILER: OnceCell<Annotating> = OnceCell::new();
        COMPILER.get_or_init(|| Annotating {
            clang: self,
            identity: format!("checking {}", self.identity),
        })
    }
}

impl Annotating {
    fn pass(&self, folder: &Folder, code: &str, flags: &[&str]) -> Result<String> {
        let mut command = self.clang.command();
        command.args(BACK_END_FLAGS.split_whitespace()).arg(folder.write("unit.ll", code)?);
        let output = tool::run(command.args(self.clang.llvm_flags()).args(flags))?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}

impl Compiler for Annotating {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        let folder = Folder::new()?;
        let mut command = self.clang.to_ptx(&folder);
        source::stage(&folder, command.args(FRONT_END_FLAGS.split_whitespace()), request)?;
        let raw = variables::mark_unset(&String::from_utf8_lossy(&tool::run(&mut command)?));
        let raw = variables::keep_mistakes(&raw);
        let optimised = variables::mark_extents(&self.pass(&folder, &raw, &["-emit-llvm"])?);
        let (numbered, places) = lines::number(&optimised);
        let ptx =
            self.pass(&folder, &numbered, &["-S", "-fno-verbose-asm", "-disable-llvm-passes"])?;
        source::compiled(&places.restore(&ptx, request), request, &folder)
    }
}
