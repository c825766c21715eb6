//! A checked launch of either form, and the error that its reports make.

use std::sync::Arc;

use offhand_core::driver::Declared;
use offhand_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::image::Variable;
use super::report::Scene;
use super::shuffle::Shuffle;
use super::{Loaded, say};
use crate::kernel::Launch;

/// A launch, with all that is needed to check it. It can be run again.
pub struct CheckedLaunch {
    pub(super) launch: Launch,
    pub(super) declared: Declared,
    pub(super) module: Arc<Loaded>,
    pub(super) symbol: String,
    pub(super) arguments: Vec<u8>,
    pub(super) offsets: Vec<u32>,
    pub(super) shared_bytes: usize,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shuffle: Mutex<Shuffle>,
    pub(super) seed: u64,
    pub(super) is_loud: bool,
}

impl CheckedLaunch {
    pub fn run(&self) -> Result<()> {
        let reports = match (&*self.module, self.launch.sites()) {
            (Loaded::Warp(origin), Some(sites)) => self.run_monitored(origin, &self.symbol, sites),
            (Loaded::Plain(image), _) => Vec::from_iter(self.run_hooked(image)),
            (Loaded::Warp(_), None) => unreachable!("its module was loaded to be checked"),
        };
        if reports.is_empty() {
            return Ok(());
        }
        let texts = Vec::from_iter(reports.iter().map(ToString::to_string));
        texts.iter().filter(|_| self.is_loud).for_each(|text| say(text));
        Err(Error::new(ErrorKind::KernelFailed, texts.join("\n\n")).with_reports(reports))
    }

    pub(super) fn scene<'a>(&'a self, variables: &'a [Variable]) -> Scene<'a> {
        let pointer =
            |&at: &u32| Some(usize::from_ne_bytes(*self.arguments[at as usize..].first_chunk()?));
        let arguments = self.offsets.iter().map(pointer).collect();
        Scene {
            views: &self.declared.views,
            variables,
            arguments,
            names: Vec::new(),
            element_bytes: &self.declared.element_bytes,
        }
    }
}
