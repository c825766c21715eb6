//! Sources, names and signatures.

use offhand::{ErrorKind, Launch, Passing, Scalar, Source, Standard, Type};

use crate::harness::refused;

cases! {
    fn templates_namespaces_and_c_linkage_are_found_by_name(device) {
        let module = device.compile(r#"
            namespace a::b { template <class T, int N> __global__ void put(T* x) { x[N] = N; } }
            extern "C" __global__ void plain(int* x) { x[0] = 9; }"#)?;
        let stream = device.stream()?;
        let mut x = stream.zeros::<i32, 1>(3)?;
        for kernel in module.kernels(["a::b::put<int, 2>", "plain", "a::b::put<int, 1>", "plain"])? {
            unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut x,))? };
        }
        assert_eq!(stream.download(&x)?, [9, 1, 2]);
    }

    fn the_signature_comes_from_the_compiler(device) {
        let kernel = device.compile("
            template <class A, int N> struct Pair { A a[N]; char b; };
            struct Hidden;
            enum class Mode : short { a };
            typedef unsigned long long Size;
            __global__ void k(const float* __restrict__, Size, Pair<double, 2>, void*, Mode, bool,
                              const Hidden*, int* const*, volatile short*, const int (*)[4]) {}")?.kernel("k")?;
        let found: Vec<_> = kernel.parameters().iter().map(|p| (p.passing, p.element)).collect();
        assert_eq!(found, [
            (Passing::ConstPointer, Type::Scalar(Scalar::F32)),
            (Passing::Value, Type::Scalar(Scalar::U64)),
            (Passing::Value, Type::Struct(24)),
            (Passing::MutPointer, Type::Opaque),
            (Passing::Value, Type::Integer(Scalar::I16)),
            (Passing::Value, Type::Scalar(Scalar::Bool)),
            (Passing::ConstPointer, Type::Opaque),
            (Passing::ConstPointer, Type::Pointer),
            (Passing::MutPointer, Type::Scalar(Scalar::I16)),
            (Passing::ConstPointer, Type::Scalar(Scalar::I32)),
        ]);
        let declaration = kernel.to_string();
        assert!(declaration.starts_with("k(const float*, unsigned long long, Pair<double, 2>, void*"), "{declaration}");
    }

    fn an_error_is_reported_lazily_with_the_users_file_and_line(device) {
        let source = Source::new("\u{feff}__global__ void k() {\r\n\r\n  unheard_of();\r\n}");
        let module = device.compile(source.file_name("my file.cu").define("N", 1))?;
        let log = refused(module.kernel("k"), ErrorKind::Compile);
        assert!(log.contains("unheard_of"), "{log}");
        assert!(log.contains("my file.cu:3") || log.contains("my file.cu(3)"), "{log}");
    }

    fn a_name_that_is_no_kernel_is_refused(device) {
        let module = device.compile("
            __global__ void k() {}
            namespace n { template <class T> __global__ void fill(T*) {} __global__ void outside(); }
            __global__ void n::outside() {}
            #ifdef NEVER
            __global__ void absent() {}
            #endif")?;
        let text = refused(module.kernels(["k", "kk"]), ErrorKind::NotFound);
        assert!(text.contains("kernel.cu has no kernel \"kk\"; its kernels are: absent, k, n::fill<...>, n::outside ("), "{text}");
        assert_eq!(text.lines().count(), 1, "{text}");
        assert!(refused(module.kernel("absent"), ErrorKind::NotFound).contains("under a condition"));
        refused(module.kernel("k); int x = (0"), ErrorKind::InvalidArgument);
        refused(device.compile(Source::new("").define("A", "1\n#error")), ErrorKind::InvalidArgument);
    }

    fn a_template_argument_may_be_any_constant_expression(device) {
        let module = device.compile("template <int N> __global__ void k(int* x) { *x = N; }")?;
        refused(module.kernel("k<1> // one"), ErrorKind::InvalidArgument);
        let (stream, kernel) = (device.stream()?, module.kernel("k<(1 != 2 ? 8 / 2 | 7 % 5 ^ !~0 : 0)>")?);
        let mut x = stream.zeros::<i32, 1>(1)?;
        unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut x,))? };
        assert_eq!(stream.download(&x)?, [6]);
    }

    fn an_overload_is_named_by_its_parameters(device) {
        let module = device.compile("
            __global__ void k(float* x) { *x = 1; }
            __global__ void k(int* x, const int n = 0) { *x = n; }")?;
        let text = refused(module.kernel("k"), ErrorKind::NotFound);
        assert!(text.contains("ask for one of: k(float* x), k(int* x, const int n) ("), "{text}");
        let text = refused(module.kernel("k(Unheard*)"), ErrorKind::NotFound);
        assert!(text.split_once("(the compiler: ").is_some_and(|it| it.1.contains("Unheard")), "{text}");
        let kernels = module.kernels(["k(float*)", "k(int* x, const int n)"])?;
        assert_eq!(kernels[1].to_string(), "k(int*, int)");
        let stream = device.stream()?;
        let (mut real, mut whole) = (stream.zeros::<f32, 1>(1)?, stream.zeros::<i32, 1>(1)?);
        unsafe { stream.launch(&kernels[0], Launch::new(1, 1), (&mut real,))? };
        unsafe { stream.launch(&kernels[1], Launch::new(1, 1), (&mut whole, 7))? };
        assert_eq!((stream.download(&real)?, stream.download(&whole)?), (vec![1.0], vec![7]));
    }

    fn the_standard_can_be_chosen_and_a_wild_register_limit_is_refused(device) {
        let source = Source::new("template <class T> requires (sizeof(T) == 4) __global__ void k(T*) {}");
        refused(device.compile(source.clone())?.kernel("k<int>"), ErrorKind::Compile);
        let tuned = source.standard(Standard::Cpp20).fast_math(true).line_info(true).register_limit(64);
        device.compile(tuned.clone())?.kernel("k<int>")?;
        refused(device.compile(tuned.register_limit(256)), ErrorKind::InvalidArgument);
    }

    fn a_file_finds_its_headers_and_defines(device) {
        let folder = tempfile::Builder::new().prefix("with space").tempdir()?;
        std::fs::write(folder.path().join("near.h"), "#define NEAR 40")?;
        let path = folder.path().join("k.cu");
        std::fs::write(&path, "#include \"near.h\"\n__global__ void k(T* x) { *x = NEAR + (N); }")?;
        let kernel = device.compile(Source::read(path)?.define("T", "int").define("N", "1 + 1"))?.kernel("k")?;
        let stream = device.stream()?;
        let mut x = stream.zeros::<i32, 1>(1)?;
        unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut x,))? };
        assert_eq!(stream.download(&x)?, [42]);
    }
}
