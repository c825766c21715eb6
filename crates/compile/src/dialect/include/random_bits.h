// cuRAND's generators, with its layouts and its sequences.
#pragma once
#include <offhand/bits.h>
#include <offhand/vectors.h>

// Box and Muller's method makes two values at once. The second waits here.
#define __OFFHAND_SPARE_NORMALS \
  int boxmuller_flag, boxmuller_flag_double; \
  float boxmuller_extra; \
  double boxmuller_extra_double;

// Marsaglia's XORWOW: a shift register of 160 bits, plus a counter.
typedef struct curandStateXORWOW {
  unsigned d, v[5];
  __OFFHAND_SPARE_NORMALS
} curandStateXORWOW_t, curandState_t, curandState;

namespace __offhand {
struct Bits160 { unsigned at[5]; };

__OFFHAND_FN void shift_register(unsigned (&v)[5]) {
  unsigned t = v[0] ^ v[0] >> 2;
  v[0] = v[1], v[1] = v[2], v[2] = v[3], v[3] = v[4], v[4] ^= v[4] << 4 ^ t ^ t << 1;
}
// Multiplies by x, modulo the register's characteristic polynomial. Its term x^160 is left out.
__OFFHAND_FN void times_x(unsigned (&v)[5]) {
  unsigned over = 0 - (v[4] >> 31);
  v[4] = (v[4] << 1 | v[3] >> 31) ^ (over & 0x00000f0e);
  v[3] = (v[3] << 1 | v[2] >> 31) ^ (over & 0x0f3c0035);
  v[2] = (v[2] << 1 | v[1] >> 31) ^ (over & 0x00062121);
  v[1] = (v[1] << 1 | v[0] >> 31) ^ (over & 0x08610030);
  v[0] = v[0] << 1 ^ (over & 0x00060001);
}
// Gives p(step) applied to `v`.
template <class F> __OFFHAND_INLINE Bits160 evaluate(Bits160 p, Bits160 v, F step) {
  Bits160 sum = {};
#pragma unroll
  for (unsigned word : p.at) {
#pragma unroll 1
    for (int bit = 0; bit < 32; ++bit, word >>= 1, step(v.at)) {
#pragma unroll
      for (int i = 0; i < 5; ++i) sum.at[i] ^= v.at[i] & (0 - (word & 1));
    }
  }
  return sum;
}
// Takes `count` strides. A stride of n steps is given as x^n, so that squaring it doubles it.
__OFFHAND_FN void jump(curandStateXORWOW* state, unsigned long long count, Bits160 stride) {
  Bits160 v;
  memcpy(v.at, state->v, sizeof v);
  while (count) {
    if (count & 1) v = evaluate(stride, v, [](auto& bits) { shift_register(bits); });
    if (count >>= 1) stride = evaluate(stride, stride, [](auto& bits) { times_x(bits); });
  }
  memcpy(state->v, v.at, sizeof v);
}
}  // namespace __offhand

__OFFHAND_FN unsigned curand(curandStateXORWOW* state) {
  __offhand::shift_register(state->v);
  return state->v[4] + (state->d += 362437);
}
__OFFHAND_FN void skipahead(unsigned long long count, curandStateXORWOW* state) {
  __offhand::jump(state, count, {{2}});
  state->d += 362437 * unsigned(count);
}
// Subsequences are 2^67 steps apart.
__OFFHAND_FN void skipahead_sequence(unsigned long long count, curandStateXORWOW* state) {
  __offhand::jump(state, count, {{0x26294934, 0x77bbc248, 0x1a87dad0, 0x930052d4, 0x947e6dd2}});
}
__OFFHAND_FN void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset,
                              curandStateXORWOW* state) {
  unsigned low = (unsigned(seed) ^ 0xaad26b49) * 1099087573, high = (unsigned(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
  *state = {6615241 + low + high, {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low}};
  skipahead_sequence(subsequence, state), skipahead(offset, state);
}

// Philox 4x32-10, of Salmon and others: each value of a counter is enciphered into four words.
typedef struct curandStatePhilox4_32_10 {
  uint4 ctr, output;
  uint2 key;
  // The next word of `output`.
  unsigned STATE;
  __OFFHAND_SPARE_NORMALS
} curandStatePhilox4_32_10_t;

__OFFHAND_FN uint4 curand_Philox4x32_10(uint4 words, uint2 key) {
#pragma unroll
  for (int round = 0; round < 10; ++round, key.x += 0x9e3779b9, key.y += 0xbb67ae85) {
    unsigned long long first = 0xd2511f53ull * words.x, second = 0xcd9e8d57ull * words.z;
    words = {unsigned(second >> 32) ^ words.y ^ key.x, unsigned(second), unsigned(first >> 32) ^ words.w ^ key.y, unsigned(first)};
  }
  return words;
}
namespace __offhand {
// Adds to the two halves of the counter.
__OFFHAND_FN void count_on(curandStatePhilox4_32_10* state, unsigned long long low, unsigned long long high) {
  uint4 old = state->ctr;
  unsigned long long sum = low + (old.x | (unsigned long long)old.y << 32);
  high += (old.z | (unsigned long long)old.w << 32) + (sum < low);
  state->ctr = {unsigned(sum), unsigned(sum >> 32), unsigned(high), unsigned(high >> 32)};
  state->output = curand_Philox4x32_10(state->ctr, state->key);
}
}  // namespace __offhand

__OFFHAND_FN unsigned curand(curandStatePhilox4_32_10* state) {
  uint4 words = state->output;
  unsigned at = state->STATE;
  state->STATE = (at + 1) % 4;
  if (at == 3) __offhand::count_on(state, 1, 0);
  return at == 0 ? words.x : at == 1 ? words.y : at == 2 ? words.z : words.w;
}
__OFFHAND_FN uint4 curand4(curandStatePhilox4_32_10* state) {
  uint4 a = state->output;
  __offhand::count_on(state, 1, 0);
  uint4 b = state->output;
  if (state->STATE & 2) a = {a.z, a.w, b.x, b.y}, b.x = b.z;
  return state->STATE & 1 ? uint4{a.y, a.z, a.w, b.x} : a;
}
__OFFHAND_FN void skipahead(unsigned long long count, curandStatePhilox4_32_10* state) {
  unsigned at = state->STATE + count % 4;
  state->STATE = at % 4;
  __offhand::count_on(state, count / 4 + at / 4, 0);
}
__OFFHAND_FN void skipahead_sequence(unsigned long long count, curandStatePhilox4_32_10* state) {
  __offhand::count_on(state, 0, count);
}
__OFFHAND_FN void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset,
                              curandStatePhilox4_32_10* state) {
  *state = {{}, {}, {unsigned(seed), unsigned(seed >> 32)}, unsigned(offset % 4)};
  __offhand::count_on(state, offset / 4, subsequence);
}

// Sobol's points, in the order of a Gray code. The host supplies the directions.
namespace __offhand {
template <class W> struct Sobol {
  W i, x, c, direction_vectors[8 * sizeof(W)];
};
}
#define __OFFHAND_SOBOL(bits, W) \
  typedef W curandDirectionVectors##bits##_t[bits]; \
  typedef struct curandStateSobol##bits : __offhand::Sobol<W> {} curandStateSobol##bits##_t; \
  typedef struct curandStateScrambledSobol##bits : __offhand::Sobol<W> {} curandStateScrambledSobol##bits##_t;
__OFFHAND_SOBOL(32, unsigned)
__OFFHAND_SOBOL(64, unsigned long long)

template <class W> __OFFHAND_INLINE W curand(__offhand::Sobol<W>* state) {
  W value = state->x;
  state->x ^= state->direction_vectors[__ffsll(W(~state->i++) | W(1) << (8 * sizeof(W) - 1)) - 1];
  return value;
}
template <class W> __OFFHAND_INLINE void skipahead(__offhand::Exactly<W> count, __offhand::Sobol<W>* state) {
  state->i += count, state->x = state->c;
  for (W code = state->i ^ state->i >> 1; code; code &= code - 1) state->x ^= state->direction_vectors[__ffsll(code) - 1];
}
template <class W>
__OFFHAND_INLINE void curand_init(const W* directions, __offhand::Exactly<W> scramble, __offhand::Exactly<W> offset,
                                  __offhand::Sobol<W>* state) {
  for (W& direction : state->direction_vectors) direction = *directions++;
  state->i = 0, state->c = scramble;
  skipahead<W>(offset, state);
}
template <class W> __OFFHAND_INLINE void curand_init(const W* directions, __offhand::Exactly<W> offset, __offhand::Sobol<W>* state) {
  curand_init<W>(directions, 0, offset, state);
}
