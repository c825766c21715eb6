// Describes a kernel's parameters. `Parameter` in image.rs has the same layout.
namespace __fake {

struct Parameter {
  unsigned __bytes, __alignment, __points;
};

// The list ends at the first parameter of no bytes.
struct Parameters {
  Parameter __list[257];
};

template <class _T> constexpr unsigned __points = 0;
template <class _T> constexpr unsigned __points<_T*> = 1;

template <class _T> constexpr Parameters of(_T*) { return {}; }
template <class... _A> constexpr Parameters of(void (*)(_A...)) {
  return {{{sizeof(_A), alignof(_A), __points<_A>}...}};
}

}
