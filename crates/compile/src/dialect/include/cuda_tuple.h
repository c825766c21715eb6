// <tuple>, as libcu++ has it for kernels.
#pragma once
#include <offhand/std_utility.h>

namespace std {
template <size_t I, class T> struct __item { T __value; };
template <size_t I, class T> __OFFHAND_INLINE constexpr T& get(__item<I, T>& item) { return item.__value; }
template <size_t I, class T> __OFFHAND_INLINE constexpr const T& get(const __item<I, T>& item) { return item.__value; }
template <size_t I, class T> __OFFHAND_INLINE constexpr T&& get(__item<I, T>&& item) { return static_cast<T&&>(item.__value); }
template <size_t I, class T> enable_if<true, T> __type_of_item(__item<I, T>*);

template <class Indices, class... Ts> struct __items;
template <size_t... I, class... Ts> struct __items<index_sequence<I...>, Ts...> : __item<I, Ts>... {
  __OFFHAND_INLINE constexpr __items() : __item<I, Ts>{}... {}
  // The first argument tells whether the values come one by one, or in another tuple.
  __OFFHAND_INLINE constexpr __items(true_type, const Ts&... values) : __item<I, Ts>{values}... {}
  template <class Other> __OFFHAND_INLINE constexpr __items(false_type, const Other& other)
      : __item<I, Ts>{static_cast<Ts>(std::get<I>(other))}... {}
  template <class Other> __OFFHAND_INLINE constexpr void __assign(const Other& other) {
    ((void)(std::get<I>(*this) = std::get<I>(other)), ...);
  }
  template <class Other> __OFFHAND_INLINE constexpr bool __equals(const Other& other) const {
    return ((std::get<I>(*this) == std::get<I>(other)) && ...);
  }
};

template <class... Ts> struct tuple : __items<make_index_sequence<sizeof...(Ts)>, Ts...> {
  typedef __items<make_index_sequence<sizeof...(Ts)>, Ts...> __Items;
  __OFFHAND_INLINE constexpr tuple() {}
  template <bool HasItems = (sizeof...(Ts) > 0), enable_if_t<HasItems, int> = 0>
  __OFFHAND_INLINE constexpr tuple(const Ts&... values) : __Items(true_type(), values...) {}
  tuple(const tuple&) = default;
  template <class... Us, enable_if_t<sizeof...(Us) == sizeof...(Ts), int> = 0>
  __OFFHAND_INLINE constexpr tuple(const tuple<Us...>& other) : __Items(false_type(), other) {}

  __OFFHAND_INLINE constexpr tuple& operator=(const tuple& other) { return this->__assign(other), *this; }
  template <class... Us, enable_if_t<sizeof...(Us) == sizeof...(Ts), int> = 0>
  __OFFHAND_INLINE constexpr tuple& operator=(const tuple<Us...>& other) { return this->__assign(other), *this; }
  template <class A, class B> __OFFHAND_INLINE constexpr tuple& operator=(const pair<A, B>& other) {
    return *this = tuple<A, B>(other.first, other.second);
  }
  __OFFHAND_INLINE constexpr bool operator==(const tuple& other) const { return this->__equals(other); }
  __OFFHAND_INLINE constexpr bool operator!=(const tuple& other) const { return !this->__equals(other); }
};
template <class... Ts> tuple(Ts...) -> tuple<Ts...>;
template <class... Ts> __OFFHAND_INLINE constexpr tuple<Ts...> make_tuple(Ts... values) { return {values...}; }
template <class... Ts> __OFFHAND_INLINE constexpr tuple<Ts&...> tie(Ts&... values) { return {values...}; }

template <class T> struct tuple_size;
template <class... Ts> struct tuple_size<tuple<Ts...>> : integral_constant<size_t, sizeof...(Ts)> {};
template <class... Ts> struct tuple_size<const tuple<Ts...>> : tuple_size<tuple<Ts...>> {};
template <class T> constexpr size_t tuple_size_v = tuple_size<T>::value;
template <size_t I, class T> struct tuple_element;
template <size_t I, class T> using tuple_element_t = typename tuple_element<I, T>::type;
template <size_t I, class... Ts> struct tuple_element<I, tuple<Ts...>> {
  typedef typename decltype(std::__type_of_item<I>((tuple<Ts...>*)0))::type type;
};
template <size_t I, class... Ts> struct tuple_element<I, const tuple<Ts...>> : add_const<tuple_element_t<I, tuple<Ts...>>> {};
}  // namespace std
