//! Which bytes of shared or local memory nothing has written, and why those that were copied there.

/// For each word, a cause above a bit for each unwritten byte. Words past the end are untouched.
#[derive(Default)]
pub struct Causes(Vec<u32>);

const UNTOUCHED: u32 = 15;

/// The word of a part of one, and a bit for each of its bytes.
#[inline(always)]
fn part(start: u32, bytes: u32) -> (usize, u32) {
    (start as usize / 4, ((1 << bytes) - 1) << (start % 4))
}

impl Causes {
    pub fn reset(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    fn reach(&mut self, end: u32) -> &mut [u32] {
        if self.0.len() < end.div_ceil(4) as usize {
            self.0.resize(end.next_multiple_of(1024) as usize / 4, UNTOUCHED);
        }
        &mut self.0
    }

    /// Gives `each` the words of some bytes, with the bits that are theirs.
    #[inline(always)]
    fn each(&mut self, start: u32, bytes: u32, mut each: impl FnMut(&mut u32, u32)) {
        let words = self.reach(start + bytes);
        if (start | bytes).is_multiple_of(4) {
            return words[start as usize / 4..][..bytes as usize / 4]
                .iter_mut()
                .for_each(|it| each(it, 15));
        }
        let mut at = start;
        while at < start + bytes {
            let count = (start + bytes - at).min(4 - at % 4);
            let (word, bits) = part(at, count);
            each(&mut words[word], bits);
            at += count;
        }
    }

    #[inline(always)]
    pub fn any(&mut self, start: u32, bytes: u32) -> bool {
        let mut found = 0;
        self.each(start, bytes, |word, bits| found |= *word & bits);
        found != 0
    }

    /// Marks bytes as written, and gives how many were not.
    #[inline(always)]
    pub fn clear(&mut self, start: u32, bytes: u32) -> u32 {
        let mut count = 0;
        self.each(start, bytes, |word, bits| {
            let found = *word & bits;
            count += found - (found >> 1) - (found >> 2) - (found >> 3);
            *word = if *word & 15 == found { 0 } else { *word ^ found };
        });
        count
    }

    /// The whole words before a byte, as far as they have been touched. A written one is 0.
    #[inline(always)]
    pub fn words_before(&self, end: u32) -> &[u32] {
        &self.0[..self.0.len().min(end as usize / 4)]
    }

    /// The cause of an unwritten byte, which is 0 if it was never touched.
    pub fn get(&self, byte: u32) -> Option<u32> {
        let (word, bit) = part(byte, 1);
        let word = self.0.get(word).copied().unwrap_or(UNTOUCHED);
        (word & bit != 0).then_some(word >> 4)
    }

    /// Marks a byte as unwritten, and says whether it was not.
    pub fn set(&mut self, byte: u32, cause: u32) -> bool {
        let (word, bit) = part(byte, 1);
        let word = &mut self.reach(byte + 1)[word];
        std::mem::replace(word, cause << 4 | *word & 15 | bit) & bit == 0
    }
}
