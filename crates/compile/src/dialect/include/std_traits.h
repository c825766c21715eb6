// The parts of <type_traits> that kernels use.
#pragma once

namespace std {
template <class T, T Value> struct integral_constant {
  typedef T value_type;
  typedef integral_constant type;
  static constexpr T value = Value;
  __OFFHAND_INLINE constexpr operator T() const { return Value; }
  __OFFHAND_INLINE constexpr T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class...> using void_t = void;
template <class T> T&& declval() noexcept;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool Holds, class T = void> using enable_if_t = typename enable_if<Holds, T>::type;
template <bool, class T, class> struct conditional : enable_if<true, T> {};
template <class T, class F> struct conditional<false, T, F> : enable_if<true, F> {};
template <bool Holds, class T, class F> using conditional_t = typename conditional<Holds, T, F>::type;

#define __OFFHAND_TRANSFORM(name, ...) \
  template <class T> struct name { typedef __VA_ARGS__ type; }; \
  template <class T> using name##_t = typename name<T>::type;
#define __OFFHAND_STRIP(name, Pattern) template <class T> struct name<Pattern> { typedef T type; };
__OFFHAND_TRANSFORM(remove_reference, T) __OFFHAND_STRIP(remove_reference, T&) __OFFHAND_STRIP(remove_reference, T&&)
__OFFHAND_TRANSFORM(remove_const, T) __OFFHAND_STRIP(remove_const, const T)
__OFFHAND_TRANSFORM(remove_volatile, T) __OFFHAND_STRIP(remove_volatile, volatile T)
__OFFHAND_TRANSFORM(remove_pointer, T) __OFFHAND_STRIP(remove_pointer, T*) __OFFHAND_STRIP(remove_pointer, T* const)
__OFFHAND_TRANSFORM(remove_extent, T) __OFFHAND_STRIP(remove_extent, T[])
template <class T, size_t N> struct remove_extent<T[N]> { typedef T type; };
__OFFHAND_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
__OFFHAND_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
__OFFHAND_TRANSFORM(add_const, const T)
__OFFHAND_TRANSFORM(add_pointer, remove_reference_t<T>*)
__OFFHAND_TRANSFORM(underlying_type, __underlying_type(T))
template <class T> T __by_value(T);
__OFFHAND_TRANSFORM(decay, decltype(std::__by_value(declval<T>())))
template <> struct decay<void> { typedef void type; };

template <class T, class... Ts> struct __of_size {};
template <class T, class First, class... Ts>
struct __of_size<T, First, Ts...> : conditional_t<sizeof(T) == sizeof(First), enable_if<true, First>, __of_size<T, Ts...>> {};
#define __OFFHAND_SIGNEDNESS(sign) \
  __OFFHAND_TRANSFORM(make_##sign, conditional_t<__offhand::among<T, long long, unsigned long long>, sign long long, \
                      typename __of_size<T, sign char, sign short, sign int, sign long>::type>)
__OFFHAND_SIGNEDNESS(signed)
__OFFHAND_SIGNEDNESS(unsigned)

template <class T, class... Ts> struct common_type : decay<T> {};
template <class A, class B, class... Ts>
struct common_type<A, B, Ts...> : common_type<decltype(true ? declval<A>() : declval<B>()), Ts...> {};
template <class... Ts> using common_type_t = typename common_type<Ts...>::type;

#define __OFFHAND_TRAIT(name, ...) \
  template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class T> constexpr bool name##_v = name<T>::value;
#define __OFFHAND_RELATION(name, ...) \
  template <class A, class B> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class A, class B> constexpr bool name##_v = name<A, B>::value;
template <class T> constexpr bool __negative() {
  if constexpr (__offhand::number<T>) return T(-1) < T(0);
  return false;
}
template <class From, class To, class = void> constexpr bool __converts = false;
template <class From, class To>
constexpr bool __converts<From, To, decltype(declval<void (&)(To)>()(declval<From>()))> = true;
__OFFHAND_TRAIT(is_void, __offhand::same<remove_cv_t<T>, void>)
__OFFHAND_TRAIT(is_integral, __offhand::integer<remove_cv_t<T>>)
__OFFHAND_TRAIT(is_floating_point, __offhand::real<remove_cv_t<T>>)
__OFFHAND_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
__OFFHAND_TRAIT(is_signed, __negative<remove_cv_t<T>>())
__OFFHAND_TRAIT(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
__OFFHAND_TRAIT(is_const, !__offhand::same<remove_const_t<T>, T>)
__OFFHAND_TRAIT(is_reference, !__offhand::same<remove_reference_t<T>, T>)
__OFFHAND_TRAIT(is_array, !__offhand::same<remove_extent_t<T>, T>)
__OFFHAND_TRAIT(is_pointer, !__offhand::same<remove_pointer_t<remove_cv_t<T>>, remove_cv_t<T>>)
__OFFHAND_TRAIT(is_enum, __is_enum(T))
__OFFHAND_TRAIT(is_class, __is_class(T))
__OFFHAND_TRAIT(is_empty, __is_empty(T))
__OFFHAND_TRAIT(is_pod, __is_pod(T))
__OFFHAND_TRAIT(is_trivial, __is_trivial(T))
__OFFHAND_TRAIT(is_standard_layout, __is_standard_layout(T))
__OFFHAND_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
__OFFHAND_TRAIT(negation, !T::value)
__OFFHAND_RELATION(is_same, __offhand::same<A, B>)
__OFFHAND_RELATION(is_base_of, __is_base_of(A, B))
__OFFHAND_RELATION(is_convertible, __converts<A, B>)

template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);
template <size_t Bytes, size_t Alignment = 16> struct aligned_storage {
  struct type { alignas(Alignment) unsigned char __bytes[Bytes]; };
};
template <size_t Bytes, size_t Alignment = 16> using aligned_storage_t = typename aligned_storage<Bytes, Alignment>::type;

template <class... Ts> struct conjunction : bool_constant<(Ts::value && ...)> {};
template <class... Ts> struct disjunction : bool_constant<(Ts::value || ...)> {};
template <class... Ts> constexpr bool conjunction_v = conjunction<Ts...>::value;
template <class... Ts> constexpr bool disjunction_v = disjunction<Ts...>::value;
}  // namespace std
