// Cooperative groups: the grid, blocks, and groups of a warp's lanes.
#pragma once
#include <offhand/bits.h>
#include <offhand/collectives.h>
#include <offhand/grid.h>

namespace cooperative_groups {
#define __OFFHAND_STATIC static __OFFHAND_INLINE

struct thread_block {
  __OFFHAND_STATIC void sync() { __syncthreads(); }
  __OFFHAND_STATIC unsigned thread_rank() { return __offhand::thread_rank(); }
  __OFFHAND_STATIC unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  __OFFHAND_STATIC unsigned num_threads() { return size(); }
  __OFFHAND_STATIC dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  __OFFHAND_STATIC dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  __OFFHAND_STATIC dim3 dim_threads() { return {blockDim.x, blockDim.y, blockDim.z}; }
  __OFFHAND_STATIC dim3 group_dim() { return dim_threads(); }
};

struct grid_group {
  typedef unsigned long long Count;
  template <int = 0> __OFFHAND_STATIC void sync() { __offhand::sync_grid(); }
  __OFFHAND_STATIC bool is_valid() { return __offhand::is_cooperative(); }
  __OFFHAND_STATIC dim3 block_index() { return thread_block::group_index(); }
  __OFFHAND_STATIC dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
  __OFFHAND_STATIC dim3 group_dim() { return dim_blocks(); }
  __OFFHAND_STATIC Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  __OFFHAND_STATIC Count block_rank() { return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  __OFFHAND_STATIC Count size() { return num_blocks() * thread_block::size(); }
  __OFFHAND_STATIC Count num_threads() { return size(); }
  __OFFHAND_STATIC Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
};

template <unsigned Size, class Parent = void> struct thread_block_tile : thread_block_tile<Size> {};
template <unsigned Size> struct thread_block_tile<Size> : __offhand::Tile<Size> {
  static_assert((Size & (Size - 1)) == 0, "a tile's size is a power of two");
  unsigned __parent_rank, __parent_size;

  __OFFHAND_STATIC constexpr unsigned num_threads() { return Size; }
  __OFFHAND_INLINE unsigned meta_group_rank() const { return __parent_rank / Size; }
  __OFFHAND_INLINE unsigned meta_group_size() const { return (__parent_size + Size - 1) / Size; }
  template <class Other> __OFFHAND_INLINE operator thread_block_tile<Size, Other>() const { return {*this}; }
};

// As in NVIDIA's groups, and unlike in CUB, the later value is the first operand.
template <class G, class T, class F> __OFFHAND_INLINE T __scan(const G& group, T value, F combine) {
  return group.scan(value, [&](T earlier, T later) -> T { return combine(later, earlier); });
}

struct coalesced_group : __offhand::Lanes<coalesced_group> {
  unsigned __mask;

  __OFFHAND_INLINE explicit coalesced_group(unsigned mask) : __mask(mask) {}
  __OFFHAND_INLINE unsigned mask() const { return __mask; }
  __OFFHAND_INLINE unsigned size() const { return __popc(__mask); }
  __OFFHAND_INLINE unsigned num_threads() const { return size(); }
  __OFFHAND_INLINE unsigned thread_rank() const { return __popc(__mask & ((1u << __offhand::lane_in_warp()) - 1)); }
  __OFFHAND_INLINE unsigned lane_of(unsigned rank) const { return __fns(__mask, 0, rank + 1); }
  __OFFHAND_INLINE unsigned ranks_of(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) ranks |= (lanes >> lane_of(rank) & 1) << rank;
    return ranks;
  }
  // The order is NVIDIA's, so sums are rounded alike.
  template <class T, class F> __OFFHAND_INLINE T total_by_shuffles(T value, F combine) const {
    if (__mask == ~0u) return __offhand::Tile<32>().total_by_shuffles(value, combine);
    return shfl(cooperative_groups::__scan(*this, value, combine), size() - 1);
  }
};

// A block, or some lanes of a warp.
struct thread_group {
  unsigned __mask;

  __OFFHAND_INLINE thread_group(thread_block) : __mask(0) {}
  template <class G> __OFFHAND_INLINE thread_group(const __offhand::Lanes<G>& lanes) : __mask(lanes.self().mask()) {}
  __OFFHAND_INLINE void sync() const { __mask ? coalesced_group(__mask).sync() : thread_block::sync(); }
  __OFFHAND_INLINE unsigned size() const { return __mask ? __popc(__mask) : thread_block::size(); }
  __OFFHAND_INLINE unsigned num_threads() const { return size(); }
  __OFFHAND_INLINE unsigned thread_rank() const {
    return __mask ? coalesced_group(__mask).thread_rank() : thread_block::thread_rank();
  }
};
#undef __OFFHAND_STATIC

template <unsigned = 0> struct block_tile_memory {};
__OFFHAND_FN thread_block this_thread_block() { return {}; }
template <unsigned N> __OFFHAND_INLINE thread_block this_thread_block(block_tile_memory<N>&) { return {}; }
__OFFHAND_FN grid_group this_grid() { return {}; }
__OFFHAND_FN thread_block_tile<1> this_thread() { return {{}, 0, 1}; }
__OFFHAND_FN coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned Size, class G> __OFFHAND_INLINE thread_block_tile<Size, G> tiled_partition(const G& parent) {
  static_assert(!__offhand::same<G, coalesced_group>, "a coalesced group has no tiles of a fixed size");
  return {{{}, unsigned(parent.thread_rank()), unsigned(parent.size())}};
}
__OFFHAND_FN coalesced_group tiled_partition(thread_group parent, unsigned size) {
  unsigned warp = thread_block::size() - __offhand::thread_rank() / 32 * 32, mask = 0;
  coalesced_group lanes(parent.__mask ? parent.__mask : warp < 32 ? (1u << warp) - 1 : ~0u);
  if (size > 32) __trap();
  for (unsigned i = 0, first = lanes.thread_rank() / size * size; i < size && first + i < lanes.size(); ++i)
    mask |= 1u << lanes.lane_of(first + i);
  return coalesced_group(mask);
}
template <class G> __OFFHAND_INLINE coalesced_group binary_partition(const G& parent, bool predicate) {
  unsigned chosen = parent.voters(predicate);
  return coalesced_group(predicate ? chosen : parent.mask() & ~chosen);
}
template <class G, class Label> __OFFHAND_INLINE coalesced_group labeled_partition(const G& parent, Label label) {
  return coalesced_group(parent.peers(label));
}

template <class G> __OFFHAND_INLINE void sync(const G& group) { group.sync(); }
template <unsigned Left, class G> __OFFHAND_INLINE void wait_prior(const G& group) {
  __OFFHAND_COPIES("wait_group %0", "n"(Left));
  group.sync();
}
template <class G> __OFFHAND_INLINE void wait(const G& group) { cooperative_groups::wait_prior<0>(group); }
template <class G, class T> __OFFHAND_INLINE void memcpy_async(const G& group, T* to, const T* from, size_t bytes) {
  for (size_t at = group.thread_rank() * sizeof(T); at < bytes; at += group.size() * sizeof(T))
    memcpy((char*)to + at, (const char*)from + at, bytes - at < sizeof(T) ? bytes - at : sizeof(T));
  __OFFHAND_COPIES("commit_group");
}

#define __OFFHAND_COMBINE(name, value) \
  template <class T> struct name { \
    __OFFHAND_INLINE T operator()(T a, T b) const { return value; } \
  };
__OFFHAND_COMBINE(plus, a + b)
__OFFHAND_COMBINE(less, b < a ? b : a)
__OFFHAND_COMBINE(greater, a < b ? b : a)
__OFFHAND_COMBINE(bit_and, a & b)
__OFFHAND_COMBINE(bit_or, a | b)
__OFFHAND_COMBINE(bit_xor, a ^ b)

template <class G, class T, class F> __OFFHAND_INLINE T reduce(const G& group, T value, F combine) {
  return group.share_total(value, combine);
}
template <class G, class T, class F = plus<T>> __OFFHAND_INLINE T inclusive_scan(const G& group, T value, F combine = F()) {
  return cooperative_groups::__scan(group, value, combine);
}
template <class G, class T, class F = plus<T>> __OFFHAND_INLINE T exclusive_scan(const G& group, T value, F combine = F()) {
  T earlier = group.shfl_up(cooperative_groups::__scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : T();
}
}  // namespace cooperative_groups

namespace __offhand {
#define __OFFHAND_GROUP_REDUCTION(name, kind) template <class T> constexpr Reduction reduction<cooperative_groups::name<T>, T> = Reduction::kind;
__OFFHAND_GROUP_REDUCTION(plus, sum)
__OFFHAND_GROUP_REDUCTION(less, least)
__OFFHAND_GROUP_REDUCTION(greater, greatest)
__OFFHAND_GROUP_REDUCTION(bit_and, all_bits)
__OFFHAND_GROUP_REDUCTION(bit_or, any_bits)
__OFFHAND_GROUP_REDUCTION(bit_xor, odd_bits)
}  // namespace __offhand
