// cuComplex.h and hip_complex.h.
#pragma once
#include <offhand/math.h>
#include <offhand/vectors.h>

#define __OFFHAND_COMPLEX(api, Kind, T, f) \
  typedef T##2 api##Kind##Complex; \
  __OFFHAND_FN T##2 make_##api##Kind##Complex(T real, T imaginary) { return {real, imaginary}; } \
  __OFFHAND_FN T api##Creal##f(T##2 a) { return a.x; } \
  __OFFHAND_FN T api##Cimag##f(T##2 a) { return a.y; } \
  __OFFHAND_FN T api##Cabs##f(T##2 a) { return hypot(a.x, a.y); } \
  __OFFHAND_FN T##2 api##Conj##f(T##2 a) { return {a.x, -a.y}; } \
  __OFFHAND_FN T##2 api##Cadd##f(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; } \
  __OFFHAND_FN T##2 api##Csub##f(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; } \
  __OFFHAND_FN T##2 api##Cmul##f(T##2 a, T##2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  __OFFHAND_FN T##2 api##Cfma##f(T##2 a, T##2 b, T##2 c) { return api##Cadd##f(api##Cmul##f(a, b), c); } \
  __OFFHAND_FN T##2 api##Cdiv##f(T##2 a, T##2 b) { \
    T scale = fabs(b.x) + fabs(b.y), x = b.x / scale, y = b.y / scale, square = x * x + y * y; \
    T##2 product = api##Cmul##f({a.x / scale, a.y / scale}, {x, -y}); \
    return {product.x / square, product.y / square}; \
  }
#define __OFFHAND_COMPLEX_API(api) \
  __OFFHAND_COMPLEX(api, Float, float, f) \
  __OFFHAND_COMPLEX(api, Double, double, ) \
  typedef float2 api##Complex; \
  __OFFHAND_FN float2 make_##api##Complex(float real, float imaginary) { return {real, imaginary}; } \
  __OFFHAND_FN double2 api##ComplexFloatToDouble(float2 a) { return {a.x, a.y}; } \
  __OFFHAND_FN float2 api##ComplexDoubleToFloat(double2 a) { return {float(a.x), float(a.y)}; }
__OFFHAND_COMPLEX_API(cu)
__OFFHAND_COMPLEX_API(hip)

typedef float2 cufftComplex;
typedef double2 cufftDoubleComplex;
typedef float cufftReal;
typedef double cufftDoubleReal;
