// cuRAND's distributions.
#pragma once
#include <offhand/random_bits.h>
#include <offhand/special.h>

namespace __offhand {
// Each is above 0, and at most 1.
__OFFHAND_FN float uniform(unsigned word) { return word * 0x1p-32f + 0x1p-33f; }
__OFFHAND_FN float uniform(unsigned long long word) { return uniform(unsigned(word >> 32)); }
__OFFHAND_FN double uniform_double(unsigned word) { return word * 0x1p-32 + 0x1p-32; }
__OFFHAND_FN double uniform_double(unsigned long long word) { return (word >> 11) * 0x1p-53 + 0x1p-54; }
__OFFHAND_FN double uniform_double(unsigned low, unsigned high) {
  return (low ^ (unsigned long long)high << 21) * 0x1p-53 + 0x1p-54;
}

template <class State>
using Pseudorandom = Only<among<State, curandStateXORWOW, curandStatePhilox4_32_10>>;
// Gives the spare value if it is of this `kind`, or else the first of a new pair.
template <class T, class F> __OFFHAND_INLINE T one_of_pair(int& flag, T& spare, int kind, F make) {
  if (flag == kind) return flag = 0, spare;
  auto pair = make();
  return flag = kind, spare = pair.y, pair.x;
}
}  // namespace __offhand

template <class State> __OFFHAND_INLINE float curand_uniform(State* state) { return __offhand::uniform(curand(state)); }
template <class State> __OFFHAND_INLINE double curand_uniform_double(State* state) {
  auto word = curand(state);
  if constexpr (__offhand::same<State, curandStateXORWOW>) return __offhand::uniform_double(word, curand(state));
  else return __offhand::uniform_double(word);
}

#define __OFFHAND_PSEUDORANDOM template <class State, __offhand::Pseudorandom<State> = 0> __OFFHAND_INLINE
__OFFHAND_PSEUDORANDOM float2 curand_normal2(State* state) {
  constexpr float turn = 0x1p-32f * 6.2831855f;
  float size = sqrtf(-2 * logf(curand_uniform(state))), sine, cosine;
  __sincosf(fmaf(curand(state), turn, turn / 2), &sine, &cosine);
  return {size * sine, size * cosine};
}
__OFFHAND_PSEUDORANDOM double2 curand_normal2_double(State* state) {
  uint4 words = {curand(state)};
  words.y = curand(state), words.z = curand(state), words.w = curand(state);
  double size = sqrt(-2 * log(__offhand::uniform_double(words.x, words.y))), sine, cosine;
  sincospi(2 * __offhand::uniform_double(words.z, words.w), &sine, &cosine);
  return {size * sine, size * cosine};
}
#define __OFFHAND_NORMALS(T, suffix) \
  __OFFHAND_PSEUDORANDOM T##2 curand_log_normal2##suffix(State* state, T mean, T deviation) { \
    T##2 pair = curand_normal2##suffix(state); \
    return {exp(mean + deviation * pair.x), exp(mean + deviation * pair.y)}; \
  } \
  __OFFHAND_PSEUDORANDOM T curand_normal##suffix(State* state) { \
    return __offhand::one_of_pair(state->boxmuller_flag##suffix, state->boxmuller_extra##suffix, 1, \
                                  [=] { return curand_normal2##suffix(state); }); \
  } \
  __OFFHAND_PSEUDORANDOM T curand_log_normal##suffix(State* state, T mean, T deviation) { \
    return __offhand::one_of_pair(state->boxmuller_flag##suffix, state->boxmuller_extra##suffix, 2, \
                                  [=] { return curand_log_normal2##suffix(state, mean, deviation); }); \
  } \
  __OFFHAND_FN T##4 curand_normal4##suffix(curandStatePhilox4_32_10* state) { \
    T##2 a = curand_normal2##suffix(state), b = curand_normal2##suffix(state); \
    return {a.x, a.y, b.x, b.y}; \
  } \
  __OFFHAND_FN T##4 curand_log_normal4##suffix(curandStatePhilox4_32_10* state, T mean, T deviation) { \
    T##2 a = curand_log_normal2##suffix(state, mean, deviation), b = curand_log_normal2##suffix(state, mean, deviation); \
    return {a.x, a.y, b.x, b.y}; \
  }
__OFFHAND_NORMALS(float, )
__OFFHAND_NORMALS(double, _double)

__OFFHAND_FN float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  using __offhand::uniform;
  uint4 words = curand4(state);
  return {uniform(words.x), uniform(words.y), uniform(words.z), uniform(words.w)};
}
__OFFHAND_FN double2 curand_uniform2_double(curandStatePhilox4_32_10* state) {
  uint4 words = curand4(state);
  return {__offhand::uniform_double(words.x, words.y), __offhand::uniform_double(words.z, words.w)};
}
__OFFHAND_FN double4 curand_uniform4_double(curandStatePhilox4_32_10* state) {
  double2 a = curand_uniform2_double(state), b = curand_uniform2_double(state);
  return {a.x, a.y, b.x, b.y};
}

#define curandStateMRG32k3a this_generator_is_not_supported_curandStateMRG32k3a
#define curandStateMRG32k3a_t curandStateMRG32k3a
#define curandStateMtgp32 this_generator_is_not_supported_curandStateMtgp32
#define curandStateMtgp32_t curandStateMtgp32
#define curand_poisson this_distribution_is_not_supported_curand_poisson
#define curand_discrete this_distribution_is_not_supported_curand_discrete
