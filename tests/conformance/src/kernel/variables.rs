//! `__device__` and `__constant__` variables.

use offhand::{ErrorKind, Launch, Source};

use crate::harness::{Gate, refused};

const FILE: &str = "
    static __constant__ float weights[2][2];
    namespace sums { __device__ float total = 100; }
    const __device__ int table[2] = {1, 2};
    __global__ void add(int row) { sums::total += weights[row][0] + weights[1][1]; }
    __global__ void fetch(float* out) { *out = sums::total; }
    template <class T> __global__ void halve() { sums::total /= T(2); }";

cases! {
    fn kernels_and_variables_are_the_same_in_any_order_of_asking(device) {
        let (stream, one) = (device.stream()?, Launch::new(1, 1));
        for first in [None, Some("halve<int>")] {
            let module = device.compile(FILE)?;
            module.kernels(first)?;
            stream.copy(&[1f32, 2.0, 3.0, 4.0], &mut module.variable("weights")?)?;
            unsafe { stream.launch(&module.kernel("add")?, one, (1,))? };
            let mut out = stream.zeros::<f32, 1>(1)?;
            unsafe { stream.launch(&module.kernel("fetch")?, one, (&mut out,))? };
            assert_eq!(stream.download(&out)?, [107.0]);
            assert_eq!(stream.download(&module.variable::<f32>("sums::total")?)?, [107.0]);
        }
    }

    fn copies_and_launches_on_other_streams_are_ordered(device) {
        let module = device.compile(FILE)?;
        let (add, mut weights) = (module.kernel("add")?, module.variable::<f32>("weights")?);
        let (writer, runner, reader) = (device.stream()?, device.stream()?, device.stream()?);
        let mut seen = reader.zeros::<f32, 1>(1)?;
        let gate = Gate::shut(&writer)?;
        writer.fill(weights.slice_mut(3..)?, 5.0)?;
        unsafe { runner.launch(&add, Launch::new(1, 1), (0,))? };
        reader.fill(&mut weights, 1000.0)?;
        reader.copy(&module.variable::<f32>("sums::total")?, &mut seen)?;
        assert!(!runner.is_idle()? && !reader.is_idle()?);
        drop((module, add, weights, gate));
        assert_eq!(reader.download(&seen)?, [105.0]);
    }

    fn a_replay_is_ordered_with_a_variable_that_was_asked_for_after_its_capture(device) {
        let module = device.compile("
            __constant__ int weight = 1;
            __global__ void fetch(int* out) { *out = weight; }")?;
        let (fetch, writer, runner) = (module.kernel("fetch")?, device.stream()?, device.stream()?);
        let mut out = runner.zeros::<i32, 1>(1)?;
        let graph = runner.capture(|it| unsafe { it.launch(&fetch, Launch::new(1, 1), (&mut out,)) })?;
        let mut weight = module.variable::<i32>("weight")?;
        let gate = Gate::shut(&writer)?;
        writer.fill(&mut weight, 5)?;
        unsafe { runner.replay(&graph)? };
        assert!(!runner.is_idle()?);
        drop(gate);
        assert_eq!(runner.download(&out)?, [5]);
    }

    fn a_kernel_that_would_get_its_own_copy_is_refused(device) {
        let module = device.compile(FILE)?;
        module.kernel("add")?;
        let text = refused(module.kernel("halve<int>"), ErrorKind::Unsupported);
        assert!(text.contains("sums::total") && text.contains("first call"), "{text}");
    }

    fn variables_in_headers_are_found_and_never_copied_silently(device) {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("state.h"), "__device__ int hidden;")?;
        let text = "#include <state.h>\ntemplate <int N> __global__ void add() { hidden += N; }";
        let module = device.compile(Source::new(text).include(folder.path()))?;
        let (stream, other) = (device.stream()?, device.stream()?);
        unsafe { stream.launch(&module.kernel("add<3>")?, Launch::new(1, 1), ())? };
        assert!(refused(module.kernel("add<4>"), ErrorKind::Unsupported).contains("hidden"));
        assert_eq!(other.download(&module.variable::<i32>("hidden")?)?, [3]);
    }

    fn launches_are_ordered_on_a_variable_however_it_is_declared(device) {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("state.h"), "static __device__ int v;")?;
        for head in [
            "#include \"state.h\"",
            "#define STATE(name) __device__ int name;\nSTATE(v)",
            "template <class T> __device__ T cell;\n#define v cell<int>",
            "__device__ int& cell() { static int c; return c; }\n#define v cell()",
        ] {
            let text = format!("{head}\n__global__ void set() {{ v = 42; }}\n__global__ void get(int* x) {{ *x = v; }}");
            let kernels = device.compile(Source::new(text).include(folder.path()))?.kernels(["set", "get"])?;
            let (writer, reader) = (device.stream()?, device.stream()?);
            let mut x = reader.upload(&[-1])?;
            reader.synchronize()?;
            let gate = Gate::shut(&writer)?;
            unsafe { writer.launch(&kernels[0], Launch::new(1, 1), ())? };
            unsafe { reader.launch(&kernels[1], Launch::new(1, 1), (&mut x,))? };
            assert!(!reader.is_idle()?, "{head}");
            drop(gate);
            assert_eq!(reader.download(&x)?, [42], "{head}");
        }
    }

    fn a_functions_static_variable_is_shared_or_refused(device) {
        let module = device.compile("
            __device__ int& cell() { static int c; return c; }
            __global__ void set() { cell() = 42; }
            __global__ void get(int* x) { *x = cell(); }")?;
        let stream = device.stream()?;
        let mut x = stream.upload(&[-1])?;
        unsafe { stream.launch(&module.kernel("set")?, Launch::new(1, 1), ())? };
        unsafe { stream.launch(&module.kernel("get")?, Launch::new(1, 1), (&mut x,))? };
        assert_eq!(stream.download(&x)?, [42]);

        let module = device.compile("
            __device__ int& cell() { static int c; return c; }
            template <int N> __global__ void set() { cell() = N; }")?;
        module.kernel("set<1>")?;
        assert!(refused(module.kernel("set<2>"), ErrorKind::Unsupported).contains("cell::c"));
    }

    fn launches_that_only_read_tables_are_not_ordered(device) {
        let kernel = device.compile("
            static const __device__ int first[2] = {1, 2};
            __constant__ int second[2] = {10, 20};
            __global__ void k(int* x) { static const int third[2] = {100, 200}; *x = first[*x] + second[*x] + third[*x]; }")?.kernel("k")?;
        let (held, free) = (device.stream()?, device.stream()?);
        let (mut a, mut b) = (held.upload(&[0])?, free.upload(&[1])?);
        let _gate = Gate::shut(&held)?;
        unsafe { held.launch(&kernel, Launch::new(1, 1), (&mut a,))? };
        unsafe { free.launch(&kernel, Launch::new(1, 1), (&mut b,))? };
        assert_eq!(free.download(&b)?, [222]);
    }

    fn tables_that_nobody_writes_leave_compilation_lazy(device) {
        let module = device.compile("
            static const __device__ int first[2] = {1, 2};
            __constant__ int second[2] = {10, 20};
            template <int N> __global__ void k(int* x) { *x = N * (first[*x] + second[*x]); }")?;
        module.kernel("k<1>")?;
        let stream = device.stream()?;
        let mut x = stream.upload(&[1])?;
        unsafe { stream.launch(&module.kernel("k<2>")?, Launch::new(1, 1), (&mut x,))? };
        assert_eq!(stream.download(&x)?, [44]);
        assert!(refused(module.variable::<i32>("second"), ErrorKind::Unsupported).contains("its own second"));
    }

    fn a_wrong_name_or_type_and_a_second_handle_are_refused(device) {
        let module = device.compile(FILE)?;
        let text = refused(module.variable::<i32>("weights"), ErrorKind::ArgumentMismatch);
        assert!(text.contains("weights holds float, but was asked for as i32"), "{text}");
        refused(module.variable::<i32>("table"), ErrorKind::Unsupported);
        refused(module.variable::<i32>("absent"), ErrorKind::NotFound);
        refused(module.variable::<u8>("add"), ErrorKind::InvalidArgument);
        for part in ["weights[1]", "*weights", "weights + 1"] {
            let text = refused(module.variable::<f32>(part), ErrorKind::InvalidArgument);
            assert!(text.contains("the whole variable"), "{text}");
        }

        let mut held = module.variable::<f32>("weights")?;
        refused(module.variable::<f32>("weights"), ErrorKind::Overlap);
        refused(device.copy(&[0f32; 5], &mut held), ErrorKind::ShapeMismatch);
        refused(held.read(), ErrorKind::Inaccessible);
    }
}
