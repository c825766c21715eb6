use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::syntax::{Kind, outline, split};

/// The source as a compiler gets it, and the text of the header before it.
fn unit(text: &str, kernel: &str) -> (String, String) {
    let names = Vec::from_iter((!kernel.is_empty()).then(|| format!("&{kernel}")));
    let source = Prepared::new(Source::new(text)).unwrap();
    let contents = SourceItems::new(&source.files).with(&source.expansions);
    let selection = Selection::new(&contents, &names);
    let mut library = Library::new(&selection, &source.files.built_in, None, Plan::default());
    (Rewritten::new(&source, &contents, &selection).source, library.headers.remove(0).1)
}

/// Checks that exactly the lines that end in `// drop` lose their code.
#[track_caller]
fn assert_drops(kernel: &str, text: &str) {
    let source = unit(text, kernel).0;
    let source = source
        .replace("__OFFHAND_FOR_NVRTC(constexpr) ", "")
        .replace("__OFFHAND_KERNEL_HEAD ", "")
        .replace(" __OFFHAND_KERNEL_REST ", "");
    let lines = source.split_once("#line 1\n").unwrap().1.lines();
    for (before, after) in text.lines().zip(lines) {
        assert_eq!(
            after.trim(),
            if before.ends_with("// drop") { "// drop" } else { before.trim() }
        );
    }
}

fn parts(text: &str) -> Vec<String> {
    let prelude = unit(text, "").1;
    prelude.lines().map(|line| line.replace("#include <offhand/", "").replace(".h>", "")).collect()
}

#[test]
fn a_register_among_operands_needs_only_one_percent_sign() {
    let kernel = |statement| unit(&format!("__global__ void k(int x) {{ {statement}; }}"), "k").0;
    let extended = kernel(r#"asm("mov.u32 %0, %smid;" "add.u32 %n0, %%clock, %p;" : "=r"(x))"#);
    assert!(extended.contains(r#""mov.u32 %0, %%smid;" "add.u32 %n0, %%clock, %%p;""#));
    assert!(kernel(r#"asm("mov.u32 t, %smid;")"#).contains(" %smid"));
}

#[test]
fn a_pragma_that_lasts_outlives_the_declaration_beside_it() {
    assert_drops(
        "k",
        r#"
        #define PRAGMA(text) _Pragma(#text)
        #define BEGIN _Pragma("pack(push, 1)")
        #define END PRAGMA(pack(pop))
        #define PACKED __attribute__((packed)) END
        BEGIN
        struct Unused { char a; int b; }; // drop
        END
        _Pragma("nv_exec_check_disable") // drop
        void launch() { // drop
            #pragma push_macro("N")
            #pragma unroll // drop
            k<<<1, 1>>>(); } // drop
        _Pragma("pack(push, 2)")
        struct Ends { int a; } PACKED;
        __global__ void k() {}
    "#,
    );
}

#[test]
fn a_specialisation_stays_however_it_is_spelt() {
    assert_drops(
        "k",
        "template <int Size, bool = true> struct S { static const int v = 1; };
        template <int N> struct S<N, N < 8> { static const int v = 2; };
        template <class T> struct A { __device__ int f() { return 1; } };
        typedef A<float> Floats;
        template <> __device__ int Floats::f() { return 2; }
        struct B { __device__ int f(); }; // drop
        __device__ int B::f() { return 3; } // drop
        #define HEAD(T) template <> struct A<T>
        HEAD(int) { int x; };
        #define OTHER(T) void other(T)
        OTHER(int) {} // drop
        template <int M, class U, class = If<M < 4>, class = If<U::n < 4>> int g(int) { return 2; }
        template <template <class> class C, class V = C<int>> int h(V) {} // drop
        __global__ void k(int* out) { *out = S<3>::v + A<float>().f() + g<1, B2>(0); }",
    );
}

#[test]
fn spaces_may_follow_the_backslash_that_continues_a_line() {
    assert_drops(
        "k",
        "#define SET(x) x = 1; \\ \t\r\n total = 5; puts(\"a\\ \n b\"); other = 6;
        // A comment \\ \n int its_end;
        __global__ void k() {}
        int main() { k<<<1, 1>>>(); } // drop",
    );
}

#[test]
fn only_what_the_kernel_reaches_stays() {
    assert_drops(
        "k",
        r#"
        typedef struct { int n; } Used, *Handle;
        typedef struct { ncclComm_t comm; } Unused; // drop
        enum { first, second = first + 1 };
        enum Colour { red }; // drop
        typedef float (*Callback)(float);
        typedef float& (Unused::*Getter)(int); // drop
        struct __align__(8) Cell : Base<int, 2> { int a; };
        template <class T, int N = (1 > 2)> struct Base { T b; };
        static const char* brace = "{"; // drop
        constexpr int a = 1, b[] = {2};
        int plain(int x) { return x + second; }
        __device__ int spare() { return '}'; } // drop
        __constant__ int table[4];
        #define CALL(x) plain(x)
        __global__ void other(Unused u) {} // drop
        extern "C" __global__ void k(Handle h, Callback f, Cell c) { h->n = CALL(b[0]); }
        static_assert(sizeof(Cell) == 8, "");
        static_assert(sizeof(Unused) == 8, ""); // drop
        using namespace std;
        using namespace at; // drop
        using std::vector; // drop
    "#,
    );
}

#[test]
fn host_code_goes_even_when_a_kernel_uses_its_name() {
    assert_drops(
        "k",
        r#"
        std::vector<float> x; // drop
        const int width = 4;
        int rows, half_rows = rows / 2; // drop
        void reset() { rows = 0; } // drop
        void check(int code) { if (code) exit(1); } // drop
        void scale(float* x); // drop
        void scale(float* x) { // drop
            #pragma omp parallel // drop
            check(1); // drop
        } // drop
        struct Grid {
            int n;
            Grid(int n) : n{n}, data(0) { cudaMalloc(&data, n); } // drop
            __device__ int size() const { return n; }
            void show() const { print_table(n); } // drop
            virtual ~Grid() {}
          private:
            float* data;
        };
        Grid::operator bool() const { throw 1; } // drop
        std::ostream& operator<<(std::ostream& out, Grid g) { return out; } // drop
        __device__ int operator+(Grid a, Grid b) { return 1; }
        __host__ int area() { return 1; } // drop
        __device__ int area(int rows, bool reset) { return rows * width; }
        __global__ void k(float* x, float scale, Grid check) { *x = area(scale, 0) * check.size(); }
        int main() { k<<<1, 1>>>(0, 0, 0); } // drop
    "#,
    );
}

#[test]
fn macros_that_make_names_or_kernels_are_followed() {
    assert_drops(
        "fill_f32",
        r#"
        #define KERNEL(T, name) extern "C" __global__ void fill_##name(T* x) { *x = one_##name(); }
        #define LAUNCHER(name) int run_##name() { fill_##name<<<1, 1>>>(0); }
        #define HD __host__ __device__
        HD float one_f32() { return 1; }
        KERNEL(float, f32)
        KERNEL(double, f64) // drop
        LAUNCHER(f32) // drop
        int main() { return run(); } // drop
    "#,
    );
}

#[test]
fn a_local_a_member_or_another_namespace_does_not_keep_its_namesake() {
    assert_drops(
        "k",
        r#"
        struct options { std::string path; }; // drop
        struct size { std::string unit; }; // drop
        struct Base { int size; };
        struct Logged : Base { std::ofstream log; }; // drop
        constexpr int rows = 2, hidden = 3;
        constexpr int columns = 4;
        namespace host {
            struct Params { std::string path; }; // drop
        }
        inline namespace v1 { struct Cell {}; }
        namespace v1 { struct Edge {}; }
        namespace gpu { struct Inner {}; struct Params { Inner i; Cell c; Edge e; }; }
        __global__ void k(Base* b, gpu::Params p, const float* options) {
            { int rows = b->size + options[0]; }
            int columns = ::columns * rows;
        }
    "#,
    );
}

#[test]
fn pasting_keeps_only_what_it_can_spell() {
    assert_drops(
        "k",
        r#"
        #define FEATURE(x) HAS_##x
        #define JOIN(a, b) a##b
        #define STEP_fast twice
        #if FEATURE(FAST)
        #endif
        __device__ void complain(cudaError_t e) {} // drop
        template <class T> struct cabin { std::string name; }; // drop
        __device__ int twice(int n) { return 2 * n; }
        __device__ int add_12345(int n) { return n; }
        __global__ void k(int* c, int n) { *c = JOIN(STEP_, fast)(JOIN(add_, 12345)(n)); }
    "#,
    );
}

#[test]
fn a_macro_that_declares_is_kept_only_for_what_it_declares() {
    assert_drops(
        "k",
        r#"
        #define SPECIAL(Name, T) template <> struct Name<T> : Pool<T> {}
        #define OPERATION(name) __device__ int name##_of(int x) { return name(x); }
        template <class T> struct Pool {};
        template <class T> struct Used {};
        template <class T> struct Table {}; // drop
        SPECIAL(Used, int);
        SPECIAL(Table, int) // drop
        ;
        __device__ int half(int x) { return x / 2; }
        OPERATION(half)
        OPERATION(broken) // drop
        #define IMPORT(name, T) extern T name
        IMPORT(glBindBuffer, PFNGLBINDBUFFERPROC) // drop
        ;
        __global__ void k(Used<int>, int* x) { *x = half_of(*x); }
    "#,
    );
}

#[test]
fn deep_and_long_files_need_no_stack_and_no_repeated_passes() {
    const COUNT: usize = 5_000;
    let nested = |open: &str, close: &str| open.repeat(COUNT) + &close.repeat(COUNT);
    // Each function calls one at the other end of the file, which a pass in order never follows.
    let place = |step: usize| if step.is_multiple_of(2) { step / 2 } else { COUNT - step / 2 };
    let mut steps = Vec::from_iter(0..COUNT);
    steps.sort_by_key(|&step| place(step));
    let chain = steps
        .iter()
        .map(|at| format!("int f{at}() {{ f{}(); }} int h{at}() {{ h{}(); }}\n", at + 1, at + 1));
    let text = [
        nested("namespace n {", "}"),
        nested("struct S {", "};"),
        nested("#if A\n", "#endif\n").replace('#', "\n#"),
        format!("#define M(x) x;\n{}", nested("M(", ")")),
        String::from_iter(chain),
        format!(
            "void h{COUNT}() {{ exit(1); }}\n__global__ void k(int h0) {{ f0(); {}",
            nested("{(", ")}")
        ),
        "else if (v == 1) v = 2;".repeat(COUNT) + "}",
    ];
    let small_stack = std::thread::Builder::new().stack_size(512 << 10);
    let source = small_stack.spawn(move || unit(&text.join("\n"), "k").0).unwrap().join().unwrap();
    assert_eq!((source.matches("int f").count(), source.matches("int h").count()), (COUNT, 1));
}

#[test]
fn branches_that_each_open_a_brace_count_once() {
    assert_drops(
        "k",
        r#"
        #if 0
        it's { junk
        #endif
        #ifdef WIDE
        __global__ void k(long* x) {
        #else
        __global__ void k(int* x) {
        #endif
        }
        int main() {} // drop
    "#,
    );
    assert_drops("k", "__global__ void k() {\nint main() {}");
}

#[test]
fn a_kernel_gets_only_the_parts_that_it_mentions() {
    let includes = "#include <cuda_fp16.h>\n#include <math.h>\n#include <vector>\n";
    assert_eq!(
        parts(&format!("{includes}__global__ void k(float* x) {{ *x += 1; }}")),
        ["prelude"]
    );
    let source = "__global__ void k(float4* x) { x->x = expf(1); } int main() { half h; }";
    assert_eq!(parts(source), ["prelude", "vectors", "math"]);
    assert_eq!(parts("typedef short half; __global__ void k(half*) {}"), ["prelude"]);
}

/// The names that a part declares on the host, with those of the parts that it includes.
fn names_of(part: &str) -> BTreeSet<String> {
    let folder = tempfile::tempdir().unwrap();
    let include = concat!(env!("CARGO_MANIFEST_DIR"), "/src/dialect/include");
    std::os::unix::fs::symlink(include, folder.path().join("offhand")).unwrap();
    let mut command = Command::new("c++");
    command
        .args(["-xc++", "-E", "-P", "-D__OFFHAND_HOST__", "-D__OFFHAND_PLAIN__", "-I."])
        .current_dir(&folder);
    command.args(["-include", "offhand/prelude.h", &format!("offhand/{part}.h")]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let (tokens, _) = split(std::str::from_utf8(&output.stdout).unwrap());
    let items = outline(&tokens);
    let global = items.iter().filter(|it| it.class.is_none() && matches!(it.scope, "" | "std"));
    let named = global.filter(|it| matches!(it.kind, Kind::Function | Kind::Type));
    let names = named.flat_map(|it| &it.names).filter(|name| !name.starts_with("__offhand"));
    names.map(|&name| name.to_owned()).collect()
}

#[test]
fn each_built_in_name_calls_for_a_part_that_declares_it() {
    let all = "integers vectors math special casts bits simd memory atomics complex prelude";
    let declared: HashMap<_, _> = all.split(' ').map(|part| (part, names_of(part))).collect();
    let names: BTreeSet<_> = declared.values().flatten().collect();
    assert!(names.len() > 600, "{}", names.len());
    let is_missed = |name: &&&String| {
        let chosen = parts(&format!("__global__ void k() {{ {name}; }}"));
        !chosen.iter().any(|part| declared.get(part.as_str()).is_some_and(|it| it.contains(**name)))
    };
    assert_eq!(Vec::from_iter(names.iter().filter(is_missed)), Vec::<&&String>::new());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 2000, ..Default::default() })]

    #[test]
    fn any_text_keeps_its_lines(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(
        "( ) { } <<< void [ ] < > ; ; , = :: * ~ ## \\ \" ' /* */ // R\"( é k v M \n \n \n#if \n#else \n#endif \n#define \
         \n#include \n#pragma 0 struct enum namespace extern operator template using typedef public \
         volatile asm \"a.b\" __global__ __device__ cudaFree".split(' ')
    )), 0..40)) {
        let text = pieces.join(" ");
        let source = unit(&text, "k").0;
        let lines = source.split_once("#line 1\n").unwrap().1.matches('\n').count();
        prop_assert_eq!(lines, text.matches('\n').count() + 2);
    }
}

#[test]
fn a_macro_with_two_definitions_stays_only_if_one_gives_what_is_needed() {
    assert_drops(
        "k",
        "#ifdef OWNER
        #define DECLARE(name, T) T name = {}
        #else
        #define DECLARE(name, T) extern T name
        #endif
        DECLARE(bind, PFNGLBINDBUFFERPROC) // drop
        ;
        DECLARE(size, const int);
        __global__ void k(int* x) { *x = size; }",
    );
}

#[test]
fn an_attribute_after_a_templates_head_and_a_list_of_host_variables_confuse_nothing() {
    assert_drops(
        "k",
        "#define LIST(X) X(PFNA, a) X(PFNB, b)
        #define DECLARE(T, name) T name = NULL;
        LIST(DECLARE) // drop
        template <class E> [[noreturn]] void fail() { throw E(); } // drop
        template <class T> const T empty = 1;
        __global__ void k(int* x) { *x = empty<int>; }",
    );
}
