// The barrier of a cooperative grid.
#pragma once

#if defined(__OFFHAND_AMD__)
extern "C" __attribute__((const)) int __ockl_grid_is_valid();
extern "C" void __ockl_grid_sync();
#elif defined(__OFFHAND_PLAIN__)
__attribute__((error("on the CPU, grid.sync() needs the warp form, which needs clang"))) void __offhand_grid_sync();
#endif

namespace __offhand {
#if defined(__OFFHAND_HAS_PTX__)
// A cooperative launch has two words that all its blocks share. Any other has null.
__OFFHAND_FN unsigned* grid_workspace() {
  unsigned long long address;
  asm("{ .reg .b32 high, low; mov.u32 high, %%envreg1; mov.u32 low, %%envreg2; mov.b64 %0, {low, high}; }" : "=l"(address));
  return (unsigned*)address;
}
__OFFHAND_FN bool is_cooperative() { return grid_workspace(); }

// The blocks' shares add up to 2^31. So the top bit turns when the last arrives, and the rest are 0 again.
__OFFHAND_FN void sync_grid() {
  __syncthreads();
  if (thread_rank() == 0) {
    unsigned* words = grid_workspace();
    if (!words) asm volatile("trap;");
    unsigned others = gridDim.x * gridDim.y * gridDim.z - 1, before, now;
    unsigned share = blockIdx.x | blockIdx.y | blockIdx.z ? 1 : 0x80000000 - others;
    asm volatile("membar.gl; atom.add.u32 %0, [%1], %2;" : "=r"(before) : "l"(words + 1), "r"(share) : "memory");
    do asm volatile("ld.volatile.u32 %0, [%1];" : "=r"(now) : "l"(words + 1) : "memory");
    while (int(now ^ before) >= 0);
    asm volatile("membar.gl;" ::: "memory");
  }
  __syncthreads();
}
#elif defined(__OFFHAND_AMD__)
__OFFHAND_FN bool is_cooperative() { return __ockl_grid_is_valid(); }
__OFFHAND_FN void sync_grid() {
  // The label shows a loader which kernels come here.
  asm volatile("__offhand_grid_sync_%=:" :::);
  if (!is_cooperative()) __trap();
  __ockl_grid_sync();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}
#else
__OFFHAND_FN bool is_cooperative() { return false; }
__OFFHAND_FN void sync_grid() { __offhand_grid_sync(); }
#endif
}  // namespace __offhand
