// Describes a kernel's parameters. `Parameter` in image.rs has the same layout.
namespace __fake {

struct Parameter {
  unsigned __bytes, __alignment, __points;
};

// The list ends at the first parameter of no bytes.
struct Parameters {
  Parameter __list[257];
};

template <class _T> constexpr Parameter __one = {sizeof(_T), alignof(_T), 0};
template <class _T> constexpr Parameter __one<_T*> = {sizeof(_T*), alignof(_T*), 1};
template <class _T> constexpr Parameter __one<_T&> = __one<_T*>;

template <class _T> constexpr Parameters of(_T*) { return {}; }
template <class... _A> constexpr Parameters of(void (*)(_A...)) {
  return {{__one<_A>...}};
}

}
