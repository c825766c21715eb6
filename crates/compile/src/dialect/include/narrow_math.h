// The arithmetic of one 16-bit format, for narrow_types.h. A float has over twice the digits, so
// a sum, product, quotient or root that is computed in it and rounded again is rounded correctly.

#define __OFFHAND_PAIR_1(name, name2) \
  __OFFHAND_FN __H2 name2(__H2 a) { return {name(a.x), name(a.y)}; }
#define __OFFHAND_PAIR_2(name, name2) \
  __OFFHAND_FN __H2 name2(__H2 a, __H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define __OFFHAND_PAIR_3(name, name2) \
  __OFFHAND_FN __H2 name2(__H2 a, __H2 b, __H2 c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
#define __OFFHAND_NARROW_1(name, name2, value) \
  __OFFHAND_FN __H name(__H h) { float a = h; return value; } __OFFHAND_PAIR_1(name, name2)
#define __OFFHAND_NARROW_2(name, name2, value) \
  __OFFHAND_FN __H name(__H g, __H h) { __OFFHAND_UNFUSED float a = g, b = h; return value; } \
  __OFFHAND_PAIR_2(name, name2)

// One PTX instruction. The parameters are a, b and c, or fewer.
#define __OFFHAND_INSTRUCTION(T, name, parameters, text, ...) \
  __OFFHAND_FN T name parameters { \
    using __offhand::pun; \
    __offhand::Bits<T> result; \
    asm(text : __VA_ARGS__); \
    return pun<T>(result); \
  }
#define __OFFHAND_WORD(pair) "r"(pun<unsigned>(pair))
#define __OFFHAND_BINARY(name, name2, instruction) \
  __OFFHAND_INSTRUCTION(__H, name, (__H a, __H b), instruction "." __OFFHAND_PTX_TYPE " %0, %1, %2;", \
                        "=h"(result) : "h"(a.__x), "h"(b.__x)) \
  __OFFHAND_INSTRUCTION(__H2, name2, (__H2 a, __H2 b), instruction "." __OFFHAND_PTX_TYPE "x2 %0, %1, %2;", \
                        "=r"(result) : __OFFHAND_WORD(a), __OFFHAND_WORD(b))
#define __OFFHAND_TERNARY(name, name2, instruction) \
  __OFFHAND_INSTRUCTION(__H, name, (__H a, __H b, __H c), instruction "." __OFFHAND_PTX_TYPE " %0, %1, %2, %3;", \
                        "=h"(result) : "h"(a.__x), "h"(b.__x), "h"(c.__x)) \
  __OFFHAND_INSTRUCTION(__H2, name2, (__H2 a, __H2 b, __H2 c), instruction "." __OFFHAND_PTX_TYPE "x2 %0, %1, %2, %3;", \
                        "=r"(result) : __OFFHAND_WORD(a), __OFFHAND_WORD(b), __OFFHAND_WORD(c))

#if defined(__OFFHAND_PTX_TYPE)
__OFFHAND_TERNARY(__hfma, __hfma2, "fma.rn")
#elif defined(__OFFHAND_NATIVE_FMA)
__OFFHAND_FN __H __hfma(__H a, __H b, __H c) { return __offhand::pun<__H>(__OFFHAND_NATIVE_FMA(a, b, c)); }
__OFFHAND_PAIR_3(__hfma, __hfma2)
#else
__OFFHAND_FN __H __hfma(__H a, __H b, __H c) {
  return __N(__ushort_as_, )(__offhand::fused<__OFFHAND_FORMAT>(a, b, c));
}
__OFFHAND_PAIR_3(__hfma, __hfma2)
#endif

#if defined(__OFFHAND_PTX_TYPE) && !__OFFHAND_PTX_ONLY_FUSES
// With no rounding mode, a product may be fused with a sum.
#define __OFFHAND_BASIC(name, op) \
  __OFFHAND_BINARY(__h##name, __h##name##2, #name) __OFFHAND_BINARY(__h##name##_rn, __h##name##2_rn, #name ".rn")
#elif defined(__OFFHAND_NATIVE_TYPE)
#define __OFFHAND_NATIVE(Type, Native, name, op) \
  __OFFHAND_FN Type name(Type a, Type b) { \
    _Pragma("clang fp contract(off)") \
    typedef __OFFHAND_NATIVE_TYPE Pair __attribute__((ext_vector_type(2))); \
    return __offhand::pun<Type>(Native(__offhand::pun<Native>(a) op __offhand::pun<Native>(b))); \
  }
#define __OFFHAND_BASIC(name, op) \
  __OFFHAND_NATIVE(__H, __OFFHAND_NATIVE_TYPE, __h##name, op) __OFFHAND_NATIVE(__H2, Pair, __h##name##2, op) \
  __OFFHAND_NEVER_FUSED(name)
#else
#define __OFFHAND_BASIC(name, op) __OFFHAND_NARROW_2(__h##name, __h##name##2, a op b) __OFFHAND_NEVER_FUSED(name)
#endif
#define __OFFHAND_NEVER_FUSED(name) \
  __OFFHAND_FN __H __h##name##_rn(__H a, __H b) { return __h##name(a, b); } \
  __OFFHAND_FN __H2 __h##name##2_rn(__H2 a, __H2 b) { return __h##name##2(a, b); }
#define __OFFHAND_NARROW_ARITHMETIC(name, op) \
  __OFFHAND_BASIC(name, op) \
  __OFFHAND_NARROW_2(__h##name##_sat, __h##name##2_sat, __saturatef(a op b))
__OFFHAND_NARROW_ARITHMETIC(add, +)
__OFFHAND_NARROW_ARITHMETIC(sub, -)
__OFFHAND_NARROW_ARITHMETIC(mul, *)
#undef __OFFHAND_BASIC
__OFFHAND_NARROW_2(__hdiv, __h2div, a / b)
#if defined(__OFFHAND_PTX_TYPE) && __CUDA_ARCH__ >= 800
__OFFHAND_BINARY(__hmin, __hmin2, "min")
__OFFHAND_BINARY(__hmax, __hmax2, "max")
__OFFHAND_BINARY(__hmin_nan, __hmin2_nan, "min.NaN")
__OFFHAND_BINARY(__hmax_nan, __hmax2_nan, "max.NaN")
__OFFHAND_TERNARY(__hfma_relu, __hfma2_relu, "fma.rn.relu")
#else
__OFFHAND_NARROW_2(__hmin, __hmin2, __offhand::minimum(a, b))
__OFFHAND_NARROW_2(__hmax, __hmax2, __offhand::maximum(a, b))
__OFFHAND_NARROW_2(__hmin_nan, __hmin2_nan, a != a || b != b ? NAN : __offhand::minimum(a, b))
__OFFHAND_NARROW_2(__hmax_nan, __hmax2_nan, a != a || b != b ? NAN : __offhand::maximum(a, b))
__OFFHAND_FN __H __hfma_relu(__H a, __H b, __H c) { return __hmax_nan(__hfma(a, b, c), __H(0.0f)); }
__OFFHAND_PAIR_3(__hfma_relu, __hfma2_relu)
#endif

__OFFHAND_FN __H __hneg(__H a) { return __N(__ushort_as_, )(a.__x ^ 0x8000); }
__OFFHAND_FN __H __habs(__H a) { return __N(__ushort_as_, )(a.__x & 0x7fff); }
__OFFHAND_FN __H __hfma_sat(__H a, __H b, __H c) { return __saturatef(__hfma(a, b, c)); }
__OFFHAND_PAIR_1(__hneg, __hneg2)
__OFFHAND_PAIR_1(__habs, __habs2)
__OFFHAND_PAIR_3(__hfma_sat, __hfma2_sat)
__OFFHAND_FN __H2 __hcmadd(__H2 a, __H2 b, __H2 c) {
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.x, b.y, __hfma(a.y, b.x, c.y))};
}

#define __OFFHAND_NARROW_MATH(name) __OFFHAND_NARROW_1(h##name, h2##name, name##f(a))
__OFFHAND_NARROW_MATH(ceil) __OFFHAND_NARROW_MATH(floor) __OFFHAND_NARROW_MATH(rint) __OFFHAND_NARROW_MATH(trunc)
__OFFHAND_NARROW_MATH(exp) __OFFHAND_NARROW_MATH(exp2) __OFFHAND_NARROW_MATH(exp10)
__OFFHAND_NARROW_MATH(log) __OFFHAND_NARROW_MATH(log2) __OFFHAND_NARROW_MATH(log10)
__OFFHAND_NARROW_MATH(sin) __OFFHAND_NARROW_MATH(cos) __OFFHAND_NARROW_MATH(tanh)
__OFFHAND_NARROW_MATH(sqrt) __OFFHAND_NARROW_MATH(rsqrt)
__OFFHAND_NARROW_1(hrcp, h2rcp, 1 / a)
__OFFHAND_NARROW_1(htanh_approx, h2tanh_approx, tanhf(a))

__OFFHAND_FN bool __hisnan(__H a) { return isnan(float(a)); }
__OFFHAND_FN int __hisinf(__H a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); }
__OFFHAND_FN __H2 __hisnan2(__H2 a) { return {float(__hisnan(a.x)), float(__hisnan(a.y))}; }
#define __OFFHAND_NARROW_TEST(name, holds) \
  __OFFHAND_FN bool __h##name(__H g, __H h) { float a = g, b = h; return holds; } \
  __OFFHAND_FN bool __hb##name##2(__H2 a, __H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  __OFFHAND_FN __H2 __h##name##2(__H2 a, __H2 b) { return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))}; } \
  __OFFHAND_FN unsigned __h##name##2_mask(__H2 a, __H2 b) { \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; \
  }
// The form that ends in u also holds when either side is NaN.
#define __OFFHAND_NARROW_ORDER(name, holds) \
  __OFFHAND_NARROW_TEST(name, holds) __OFFHAND_NARROW_TEST(name##u, (holds) || a != a || b != b)
__OFFHAND_NARROW_ORDER(eq, a == b)
__OFFHAND_NARROW_ORDER(ne, a < b || a > b)
__OFFHAND_NARROW_ORDER(lt, a < b)
__OFFHAND_NARROW_ORDER(le, a <= b)
__OFFHAND_NARROW_ORDER(gt, a > b)
__OFFHAND_NARROW_ORDER(ge, a >= b)

// Both sides must have the type, so that a mixed expression is computed in float.
#define __OFFHAND_OPERATOR(H, R, op, name) \
  template <class T, __offhand::Only<__offhand::same<T, H>> = 0> \
  __OFFHAND_INLINE R operator op(T a, T b) { return name(a, b); }
#define __OFFHAND_UPDATE(H, op, name) \
  __OFFHAND_OPERATOR(H, H, op, name) \
  __OFFHAND_FN H& operator op##=(H& a, const H& b) { return a = name(a, b); }
#define __OFFHAND_STEP_BY(H, op, name, one) \
  __OFFHAND_FN H& operator op(H& a) { return a = name(a, one); } \
  __OFFHAND_FN H operator op(H& a, int) { H old = a; return op a, old; }
#define __OFFHAND_OPERATORS(H, n, b, divide, one) \
  __OFFHAND_UPDATE(H, +, __hadd##n) __OFFHAND_UPDATE(H, -, __hsub##n) \
  __OFFHAND_UPDATE(H, *, __hmul##n) __OFFHAND_UPDATE(H, /, divide) \
  __OFFHAND_STEP_BY(H, ++, __hadd##n, one) __OFFHAND_STEP_BY(H, --, __hsub##n, one) \
  __OFFHAND_OPERATOR(H, bool, ==, __h##b##eq##n) __OFFHAND_OPERATOR(H, bool, !=, __h##b##neu##n) \
  __OFFHAND_OPERATOR(H, bool, <, __h##b##lt##n) __OFFHAND_OPERATOR(H, bool, <=, __h##b##le##n) \
  __OFFHAND_OPERATOR(H, bool, >, __h##b##gt##n) __OFFHAND_OPERATOR(H, bool, >=, __h##b##ge##n) \
  template <class T, __offhand::Only<__offhand::same<T, H>> = 0> __OFFHAND_INLINE H operator+(T a) { return a; } \
  template <class T, __offhand::Only<__offhand::same<T, H>> = 0> \
  __OFFHAND_INLINE H operator-(T a) { return __hneg##n(a); }
__OFFHAND_OPERATORS(__H, , , __hdiv, __H(1.0f))
__OFFHAND_OPERATORS(__H2, 2, b, __h2div, __H2(1.0f, 1.0f))

#if __OFFHAND_PTX_ATOMICS
#define __OFFHAND_NARROW_ATOMIC(H, suffix, kind) \
  __OFFHAND_FN H atomicAdd(H* address, H value) { \
    __offhand::Bits<H> bits = __offhand::pun<__offhand::Bits<H>>(value); \
    asm volatile("atom.add.noftz." __OFFHAND_PTX_TYPE suffix " %0, [%1], %0;" : "+" kind(bits) : "l"(address) : "memory"); \
    return __offhand::pun<H>(bits); \
  }
#else
#define __OFFHAND_NARROW_ATOMIC(H, ...) \
  template <class T = H> __OFFHAND_INLINE H atomicAdd(H* address, H value) { \
    return __offhand::update<__offhand::device, T>(address, [=](T old) { return old + value; }); \
  }
#endif
__OFFHAND_NARROW_ATOMIC(__H, "", "h")
__OFFHAND_NARROW_ATOMIC(__H2, "x2", "r")
#undef __OFFHAND_NARROW_ATOMIC
