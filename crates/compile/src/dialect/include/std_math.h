// The names of <cmath>.
#pragma once
#include <offhand/math.h>

namespace std {
#define __OFFHAND_USING(name) using ::name;
#define __OFFHAND_USING_BOTH(name) using ::name; using ::name##f;
__OFFHAND_STANDARD_1(__OFFHAND_USING_BOTH)
__OFFHAND_STANDARD_2(__OFFHAND_USING_BOTH)
__OFFHAND_USING_BOTH(fma) __OFFHAND_USING_BOTH(frexp) __OFFHAND_USING_BOTH(ldexp) __OFFHAND_USING_BOTH(modf)
__OFFHAND_USING_BOTH(lrint) __OFFHAND_USING_BOTH(lround) __OFFHAND_USING_BOTH(llrint) __OFFHAND_USING_BOTH(llround)
__OFFHAND_USING(abs) __OFFHAND_USING(isfinite) __OFFHAND_USING(isinf) __OFFHAND_USING(isnan) __OFFHAND_USING(signbit)
}  // namespace std
