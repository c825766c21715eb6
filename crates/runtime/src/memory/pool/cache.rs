//! What a pool holds and how much: the part under its lock, which makes no driver call.

use offhand_core::MemoryKind;
use triomphe::UniqueArc;

use super::backlog::Leaving;
use super::spans::{Span, Spans, largest_segment};
use super::{GRANULE_BYTES, Request};
use crate::memory::Storage;
use crate::memory::storage::Owner;

/// Dropped buffers kept whole, for the loop that asks for the same sizes again.
const RECENT_BUFFERS: usize = 32;
/// Smaller buffers have segments of their own, so that they do not pin large ones.
pub(super) const SMALL_BYTES: usize = 64 << 10;
/// Segments are multiples of this, the page size of GPUs and of huge pages.
const SEGMENT_BYTES: usize = 2 << 20;
/// A new segment is this fraction of what its kind has: few driver calls, and little slack.
const GROWTH_DIVISOR: usize = 8;
const LARGEST_GROWTH_BYTES: usize = 1 << 30;
/// Outgrown segments go back once the pool would pass its peak of live bytes by this fraction of that,
/// plus this many bytes.
const SLACK_DIVISOR: usize = 4;
const SLACK_BYTES: usize = 32 << 20;

/// Free spans: small and large, for each kind.
#[derive(Default)]
pub(super) struct Shelves(pub [[Spans; 2]; MemoryKind::ALL.len()]);

impl Shelves {
    pub fn of(&mut self, kind: MemoryKind, footprint: usize) -> &mut Spans {
        &mut self.0[kind as usize][usize::from(footprint > SMALL_BYTES)]
    }

    /// Cuts a span for the request, from what is unused or is used only by the stream `user`, in a
    /// segment of at most `largest` bytes.
    pub fn take(
        &mut self,
        request: &Request<'_>,
        user: Option<u64>,
        largest: usize,
    ) -> Option<Span> {
        let bytes = footprint(request.bytes);
        self.of(request.kind, bytes).take(user, request.room(), bytes, request.alignment, largest)
    }
}

pub(super) struct Cache {
    recent: Vec<UniqueArc<Storage>>,
    pub shelves: Shelves,
    /// Segments on their way back to the driver. They no longer count as reserved.
    pub leaving: Leaving,
    pub limit_bytes: usize,
    /// The bytes that the driver has given, for each kind.
    pub reserved: [usize; MemoryKind::ALL.len()],
    /// In device memory, and in memory that the host may touch.
    pub live_bytes: [usize; 2],
    /// The most of `live_bytes` that the pool has had to grow for, since it was last trimmed.
    pub peak_bytes: [usize; 2],
}

/// The room that a buffer takes in a shared segment.
#[inline]
pub(super) fn footprint(bytes: usize) -> usize {
    bytes.next_multiple_of(GRANULE_BYTES)
}

impl Cache {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            recent: Vec::new(),
            shelves: Shelves::default(),
            leaving: Leaving::default(),
            limit_bytes,
            reserved: Default::default(),
            live_bytes: [0; 2],
            peak_bytes: [0; 2],
        }
    }

    #[inline]
    pub fn cached_bytes(&self) -> usize {
        self.reserved.iter().sum::<usize>() - self.live_bytes[0] - self.live_bytes[1]
    }

    #[inline]
    pub fn live_bytes_of(&mut self, kind: MemoryKind) -> &mut usize {
        &mut self.live_bytes[usize::from(kind.is_host_accessible())]
    }

    /// The size of the shared segment to get for a request that nothing cached can serve. `None`
    /// if the buffer should have an allocation to itself.
    pub fn segment_bytes(&self, request: &Request<'_>) -> Option<usize> {
        // Advice and exports apply to whole allocations.
        if matches!(request.kind, MemoryKind::Managed | MemoryKind::Exportable) {
            return None;
        }
        let room = request.room();
        let growth = match footprint(request.bytes) {
            ..=SMALL_BYTES => 0,
            _ => (self.reserved[request.kind as usize] / GROWTH_DIVISOR).min(LARGEST_GROWTH_BYTES),
        };
        let growth = growth.min(largest_segment(room));
        // A segment that a second such buffer would not fit in gains nothing from being larger.
        let wanted = if growth >= 2 * room { growth } else { room };
        let allowance = self.limit_bytes.saturating_sub(self.cached_bytes());
        let bytes = wanted.min(room.saturating_add(allowance)).next_multiple_of(SEGMENT_BYTES);
        (self.limit_bytes >= SEGMENT_BYTES).then_some(bytes)
    }

    /// A dropped buffer of the same footprint that is ready for the request's stream.
    #[inline]
    pub fn take_recent(&mut self, request: &Request<'_>) -> Option<UniqueArc<Storage>> {
        let index = self.recent.iter_mut().rposition(|storage| {
            footprint(storage.bytes) == footprint(request.bytes) && request.suits(storage)
        })?;
        // The newest is the usual match, and needs no shifting.
        if index + 1 == self.recent.len() {
            self.recent.pop()
        } else {
            Some(self.recent.remove(index))
        }
    }

    /// Cuts a span for the request, from what is known to be ready for its stream.
    pub fn take_span(&mut self, request: &Request<'_>) -> Option<Span> {
        self.shelves.take(request, request.stream_id(), largest_segment(request.room()))
    }

    /// [`take_span`](Self::take_span), even where the buffer would keep a far larger segment.
    pub fn take_any_span(&mut self, request: &Request<'_>) -> Option<Span> {
        self.shelves.take(request, request.stream_id(), usize::MAX)
    }

    /// Before the pool grows by `bytes`, dismisses vacant segments that are too small for the request.
    /// A buffer that keeps growing would otherwise leave one behind at each step.
    pub fn dismiss_outgrown(&mut self, request: &Request<'_>, bytes: usize) {
        let is_host = request.kind.is_host_accessible();
        let peak = &mut self.peak_bytes[usize::from(is_host)];
        *peak = (self.live_bytes[usize::from(is_host)] + request.bytes).max(*peak);
        let allowed = (*peak + *peak / SLACK_DIVISOR + SLACK_BYTES).saturating_sub(bytes);
        let alike = MemoryKind::ALL.into_iter().filter(|kind| kind.is_host_accessible() == is_host);
        while alike.clone().map(|kind| self.reserved[kind as usize]).sum::<usize>() > allowed
            && let Some(segment) =
                self.shelves.of(request.kind, request.bytes).take_vacant(request.room())
        {
            self.dismiss(segment);
        }
    }

    /// Files a new shared segment under the requests that are like this one.
    pub fn add_segment(&mut self, request: &Request<'_>, segment: Span) {
        self.shelves.of(request.kind, footprint(request.bytes)).add(segment);
    }

    /// Takes in a dropped buffer.
    #[inline]
    pub fn keep(&mut self, mut storage: UniqueArc<Storage>) {
        *self.live_bytes_of(storage.kind) -= storage.bytes;
        match storage.backing.as_ref().map(|backing| &backing.owner) {
            Some(Owner::Pool { shared: true }) => {
                if self.recent.len() == RECENT_BUFFERS {
                    let oldest = self.recent.remove(0);
                    self.dissolve(oldest);
                }
                self.recent.push(storage);
            }
            _ => {
                let pending = storage.tracker.get_mut().take_pending();
                if let Some(segment) = storage.backing.take() {
                    let (origin, buffer_bytes) = (storage.origin, storage.bytes);
                    self.dismiss(Span { pending, origin, buffer_bytes, ..Span::whole(segment) });
                }
            }
        }
    }

    fn dissolve(&mut self, mut storage: UniqueArc<Storage>) {
        if let Some(span) = Span::of(&mut storage) {
            self.shelves.of(storage.kind, span.bytes).add(span);
        }
    }

    fn dissolve_recent(&mut self) {
        while let Some(storage) = self.recent.pop() {
            self.dissolve(storage);
        }
    }

    /// Merges all the free memory that can be, given what is known to be done.
    pub fn refresh(&mut self) {
        self.dissolve_recent();
        self.shelves.0.iter_mut().flatten().for_each(Spans::refresh);
    }

    /// The memory that holds no buffer, and may hold unfinished work.
    pub fn in_use(&self) -> impl Iterator<Item = &Span> {
        self.shelves.0.iter().flatten().flat_map(Spans::in_use).chain(self.leaving.iter())
    }

    fn dismiss(&mut self, segment: Span) {
        self.reserved[segment.segment.block.kind as usize] -= segment.bytes;
        self.leaving.push(segment);
    }

    /// Dismisses segments that hold no buffer, until at most `bytes` are cached or none is left.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.dissolve_recent();
        while self.cached_bytes() > bytes {
            let Some(segment) =
                self.shelves.0.iter_mut().flatten().find_map(|it| it.take_vacant(usize::MAX))
            else {
                break;
            };
            self.dismiss(segment);
        }
    }
}
