// Spells a kernel's parameters into the lowered name of an empty kernel. signature.rs reads it.
namespace __offhand_types {
typedef unsigned long long Code;
enum : Code { opaque, boolean, character, signed_integer, unsigned_integer, floating, enumeration, pointer, structure };

template <class T> struct Kind { static constexpr Code value = __is_enum(T) ? enumeration : structure; };
template <class T> struct Kind<T*> { static constexpr Code value = pointer; };
#define __OFFHAND_KIND(T, kind) template <> struct Kind<T> { static constexpr Code value = kind; };
#define __OFFHAND_INTEGER(T) __OFFHAND_KIND(signed T, signed_integer) __OFFHAND_KIND(unsigned T, unsigned_integer)
__OFFHAND_KIND(bool, boolean) __OFFHAND_KIND(char, character)
__OFFHAND_KIND(wchar_t, character) __OFFHAND_KIND(char16_t, character) __OFFHAND_KIND(char32_t, character)
#ifdef __cpp_char8_t
__OFFHAND_KIND(char8_t, character)
#endif
__OFFHAND_KIND(float, floating) __OFFHAND_KIND(double, floating)
__OFFHAND_INTEGER(char) __OFFHAND_INTEGER(short) __OFFHAND_INTEGER(int)
__OFFHAND_INTEGER(long) __OFFHAND_INTEGER(long long)
#undef __OFFHAND_INTEGER
#undef __OFFHAND_KIND

// From bit 0: the kind (4 bits), const (1), passed by pointer (1), alignment (18) and size.
template <class T, class = void> struct Sized { static constexpr Code value = opaque; };
template <> struct Sized<void> { static constexpr Code value = opaque; };
template <class T> struct Sized<T, decltype(void(sizeof(T)))> {
  static constexpr Code value = Kind<T>::value | Code(alignof(T)) << 6 | Code(sizeof(T)) << 24;
};
template <class T> struct Target : Sized<T> {};
template <class T> struct Target<const T> { static constexpr Code value = Target<T>::value | 16; };
template <class T> struct Target<volatile T> : Target<T> {};
template <class T> struct Target<const volatile T> : Target<const T> {};
template <class T, decltype(sizeof(0)) N> struct Target<T[N]> : Target<T> {};
template <class T, decltype(sizeof(0)) N> struct Target<const T[N]> : Target<const T> {};

template <class T> struct Parameter : Sized<T> {};
template <class T> struct Parameter<T*> { static constexpr Code value = Target<T>::value | 32; };
template <class T> struct Parameter<T&> : Parameter<T*> {};
template <class T> struct Parameter<T&&> : Parameter<T*> {};

template <Code...> struct Codes {};
template <class Codes, class... Types> struct Signature {};
template <class... A> Signature<Codes<Parameter<A>::value...>, A...> __describe(void (*)(A...));

template <class T> struct Element { typedef T* Pointer; };
template <class T, decltype(sizeof(0)) N> struct Element<T[N]> : Element<T> {};
template <class T, class P = typename Element<T>::Pointer> Signature<Codes<Parameter<P>::value>, P> __describe_variable(T*);
}  // namespace __offhand_types

template <class Signature> __global__ void __offhand_signature() {}
