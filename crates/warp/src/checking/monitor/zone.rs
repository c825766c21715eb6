//! The records of a launch's accesses to a span of global memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::clock::Clock;
use super::global::lock;
use super::line::{LINE_BYTES, Line};

const PAGE_LINES: usize = 16;
const PAGE_BYTES: u64 = PAGE_LINES as u64 * LINE_BYTES as u64;
/// How many pages are kept between launches, since fresh memory costs more than all the tests.
const MOST_SPARE: usize = (128 << 20) / size_of::<[Line; PAGE_LINES]>();

static SPARE: Mutex<Vec<Box<[Line]>>> = Mutex::new(Vec::new());

/// The spare pages that one core has taken, several at a time so that it seldom needs the lock.
#[derive(Default)]
pub struct Spare(Vec<Box<[Line]>>);

impl Spare {
    fn take(&mut self) -> Option<Box<[Line]>> {
        if self.0.is_empty() {
            let mut all = lock(&SPARE);
            let left = all.len().saturating_sub(16);
            self.0.extend(all.drain(left..));
        }
        self.0.pop()
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        keep(self.0.drain(..));
    }
}

fn keep(pages: impl Iterator<Item = Box<[Line]>>) {
    let mut spare = lock(&SPARE);
    let room = MOST_SPARE - spare.len();
    spare.extend(pages.take(room));
}

/// Its pages get their lines when they are first touched.
pub struct Zone {
    span: Range<u64>,
    pages: Box<[Mutex<Page>]>,
}

#[derive(Default)]
pub struct Page {
    lines: Box<[Line]>,
    pub clocks: Clocks,
}

/// What strong writes have released at each word: to one block, or with none to all.
pub type Clocks = Option<Box<HashMap<(u64, Option<u32>), Clock>>>;

impl Zone {
    pub fn new(span: Range<u64>) -> Self {
        let span = span.start & !u64::from(LINE_BYTES - 1)..span.end;
        let pages = (0..(span.end - span.start).div_ceil(PAGE_BYTES)).map(|_| Mutex::default());
        Self { pages: pages.collect(), span }
    }

    #[inline(always)]
    pub fn page(&self, address: u64) -> MutexGuard<'_, Page> {
        lock(&self.pages[((address - self.span.start) / PAGE_BYTES) as usize])
    }

    /// The line of an address, in its page.
    #[inline(always)]
    pub fn line<'a>(&self, page: &'a mut Page, address: u64, spare: &mut Spare) -> &'a mut Line {
        if page.lines.is_empty() {
            page.lines = self.new_lines(spare);
        }
        &mut page.lines[((address - self.span.start) % PAGE_BYTES) as usize / LINE_BYTES as usize]
    }

    #[inline(never)]
    fn new_lines(&self, spare: &mut Spare) -> Box<[Line]> {
        let count = (self.span.end - self.span.start).min(PAGE_BYTES).div_ceil(LINE_BYTES.into());
        let spare = if count == PAGE_LINES as u64 { spare.take() } else { None };
        let mut lines = spare.unwrap_or_else(|| (0..count).map(|_| Line::default()).collect());
        // To write all of it now brings it into the cache while nothing waits for a lock.
        lines.fill_with(Line::default);
        lines
    }
}

impl Drop for Zone {
    fn drop(&mut self) {
        let used = self.pages.iter_mut().filter_map(|page| page.get_mut().ok());
        let whole =
            used.filter(|it| it.lines.len() == PAGE_LINES).map(|it| std::mem::take(&mut it.lines));
        keep(whole);
    }
}
