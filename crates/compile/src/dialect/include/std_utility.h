// The parts of <utility>, <algorithm>, <array> and <functional> that kernels use.
#pragma once
#include <offhand/std_traits.h>

namespace std {
using ::memcpy;
using ::memset;
enum class byte : unsigned char {};

#ifndef __OFFHAND_NVIDIA__
template <class T> __OFFHAND_INLINE constexpr remove_reference_t<T>&& move(T&& value) noexcept {
  return static_cast<remove_reference_t<T>&&>(value);
}
template <class T> __OFFHAND_INLINE constexpr T&& forward(remove_reference_t<T>& value) noexcept {
  return static_cast<T&&>(value);
}
#endif
template <class T> __OFFHAND_INLINE constexpr void swap(T& a, T& b) {
  T first = std::move(a);
  a = std::move(b), b = std::move(first);
}

#define __OFFHAND_STD_EXTREME(name, b_wins) \
  template <class T> __OFFHAND_INLINE constexpr const T& name(const T& a, const T& b) { return b_wins ? b : a; } \
  template <class T> __OFFHAND_INLINE constexpr T name(initializer_list<T> values) { \
    T best = *values.begin(); \
    for (const T& value : values) best = std::name(best, value); \
    return best; \
  }
__OFFHAND_STD_EXTREME(min, b < a)
__OFFHAND_STD_EXTREME(max, a < b)
template <class T> __OFFHAND_INLINE constexpr const T& clamp(const T& value, const T& least, const T& most) {
  return value < least ? least : most < value ? most : value;
}

template <class A, class B> struct pair {
  A first;
  B second;
  __OFFHAND_INLINE constexpr pair() : first(), second() {}
  __OFFHAND_INLINE constexpr pair(const A& first, const B& second) : first(first), second(second) {}
  template <class C, class D>
  __OFFHAND_INLINE constexpr pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
};
template <class A, class B> __OFFHAND_INLINE constexpr pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, size_t N> struct array {
  typedef T value_type;
  T __items[N ? N : 1];
#define __OFFHAND_ACCESS(const) \
  __OFFHAND_INLINE constexpr const T& operator[](size_t index) const { return __items[index]; } \
  __OFFHAND_INLINE constexpr const T& front() const { return __items[0]; } \
  __OFFHAND_INLINE constexpr const T& back() const { return __items[N - 1]; } \
  __OFFHAND_INLINE constexpr const T* data() const { return __items; } \
  __OFFHAND_INLINE constexpr const T* begin() const { return __items; } \
  __OFFHAND_INLINE constexpr const T* end() const { return __items + N; }
  __OFFHAND_ACCESS()
  __OFFHAND_ACCESS(const)
  __OFFHAND_INLINE constexpr size_t size() const { return N; }
  __OFFHAND_INLINE constexpr void fill(const T& value) { for (T& item : *this) item = value; }
};
template <class T, class... Ts> array(T, Ts...) -> array<T, 1 + sizeof...(Ts)>;

template <class T, T... I> struct integer_sequence {
  static constexpr size_t size() { return sizeof...(I); }
};
template <class T, size_t N, T... I> struct __count : __count<T, N - 1, T(N - 1), I...> {};
template <class T, T... I> struct __count<T, 0, I...> { typedef integer_sequence<T, I...> type; };
template <class T, T N> using make_integer_sequence = typename __count<T, N>::type;
template <size_t... I> using index_sequence = integer_sequence<size_t, I...>;
template <size_t N> using make_index_sequence = make_integer_sequence<size_t, N>;

#define __OFFHAND_FUNCTOR(name, value) \
  template <class T = void> struct name { \
    __OFFHAND_INLINE constexpr auto operator()(T a, T b) const { return value; } \
  }; \
  template <> struct name<void> { \
    template <class A, class B> __OFFHAND_INLINE constexpr auto operator()(A a, B b) const { return value; } \
  };
__OFFHAND_FUNCTOR(plus, a + b)
__OFFHAND_FUNCTOR(minus, a - b)
__OFFHAND_FUNCTOR(multiplies, a * b)
__OFFHAND_FUNCTOR(less, a < b)
__OFFHAND_FUNCTOR(greater, a > b)
}  // namespace std
