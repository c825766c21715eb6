// The types of Thrust that kernels use, which are the standard library's.
#pragma once
#include <offhand/cuda_complex.h>
#include <offhand/cuda_tuple.h>

namespace thrust {
using std::complex, std::abs, std::arg, std::conj, std::norm, std::polar, std::exp, std::log, std::log10, std::pow;
using std::sqrt, std::sin, std::cos, std::tan, std::sinh, std::cosh, std::tanh;
using std::tuple, std::get, std::make_tuple, std::tie, std::tuple_element, std::tuple_size;
using std::pair, std::make_pair, std::swap, std::plus, std::minus, std::multiplies, std::less, std::greater;
__OFFHAND_FUNCTOR(minimum, b < a ? b : a)
__OFFHAND_FUNCTOR(maximum, a < b ? b : a)
}  // namespace thrust
