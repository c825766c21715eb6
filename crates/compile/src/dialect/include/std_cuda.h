// libcu++'s names for the standard library.
#pragma once
#include <offhand/std_utility.h>

namespace cuda {
namespace std = ::std;
__OFFHAND_FUNCTOR(minimum, b < a ? b : a)
__OFFHAND_FUNCTOR(maximum, a < b ? b : a)
}  // namespace cuda
