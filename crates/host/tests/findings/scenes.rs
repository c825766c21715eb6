//! What takes more than one launch of one kernel, or looks at a whole report.

use libtest_mimic::{Failed, Trial};
use offhand_host::{Arguments, Buffer, Image, Kernel, Launch, Report, ReportKind, ReportedMemory};

use crate::DEVICE;

type Outcome<T = ()> = Result<T, Failed>;

macro_rules! trials {
    ($($name:ident),*) => { vec![$(Trial::test(concat!("scenes::", stringify!($name)), $name)),*] };
}

pub fn all() -> Vec<Trial> {
    trials![
        a_report_has_both_threads_the_element_and_each_caller,
        a_copy_may_end_with_a_byte_of_the_poison,
        copies_fills_and_earlier_kernels_are_writes,
        an_overrun_into_another_argument_is_reported_and_not_made,
        an_image_is_reported_with_the_lines_that_it_names,
        a_grid_barrier_orders_a_few_blocks_or_all_that_fit,
        a_launch_that_is_stopped_has_only_its_findings,
        a_named_barrier_orders_only_the_warps_that_come,
        variables_and_the_heap_have_races_too,
        rows_of_any_width_race_exactly_where_they_store_different_bytes
    ]
}

fn run<'a, Kinds>(
    kernel: &'a Kernel,
    launch: Launch,
    arguments: impl Arguments<'a, Kinds>,
) -> Outcome<Vec<Report>> {
    let stream = DEVICE.stream()?;
    unsafe { stream.launch(kernel, launch, arguments) }?;
    Ok(stream.synchronize().err().map_or(Vec::new(), |error| error.reports().to_vec()))
}

fn a_report_has_both_threads_the_element_and_each_caller() -> Outcome {
    let source = "__device__ void put(int* to, int value) {\n\t*to = value;\n}\n\
        __global__ void clash(int* out) {\n  if (threadIdx.y == 1) put(out + 3, blockIdx.x);\n}";
    let (kernel, mut out) =
        (DEVICE.compile(source)?.kernel("clash")?, DEVICE.stream()?.upload(&[0; 5])?);
    let [report] = &run(&kernel, Launch::new(2, [1, 2]), (&mut out,))?[..] else {
        panic!("not one")
    };
    let (name, argument) = (Some("out".into()), Some(0));
    let memory = ReportedMemory {
        name,
        argument,
        space: "global",
        index: 3,
        offset_bytes: 12,
        size_bytes: 20,
    };
    assert_eq!(
        (report.kind, &*report.kernel, &report.memory),
        (ReportKind::Race, "clash", &Some(memory))
    );
    for block in 0..2 {
        let expected = format!(
            " --> kernel.cu:2\n2 | \t*to = value;\n  | \t    ^ block [{block}, 0, 0], thread [0, 1, 0] writes 4 \
             bytes\n ::: kernel.cu:5\n5 |   if (threadIdx.y == 1) put(out + 3, blockIdx.x);\n  | {:24}^ called here",
            ""
        );
        assert!(report.to_string().contains(&expected), "{report}");
    }
    Ok(())
}

fn copies_fills_and_earlier_kernels_are_writes() -> Outcome {
    let source = "__global__ void set(int* x) { x[threadIdx.x] = -1; }
        __global__ void pass(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x]; }
        __global__ void sum(const int* x, int* total) { atomicAdd(total, x[threadIdx.x]); }";
    let [set, pass, sum] = &DEVICE.compile(source)?.kernels(["set", "pass", "sum"])?[..] else {
        panic!("not three")
    };
    let stream = DEVICE.stream()?;
    let unwritten = |x: &Buffer<i32>| -> Outcome<Option<i64>> {
        let reports = run(sum, Launch::new(1, 40), (x, &mut stream.upload(&[0])?))?;
        Ok(reports.first().and_then(|it| Some(it.memory.as_ref()?.index)))
    };
    let (mut x, mut y): (Buffer<i32>, Buffer<i32>) =
        unsafe { (stream.uninit(40)?, stream.zeros(40)?) };
    assert_eq!(unwritten(&x)?, Some(0));
    assert_eq!(run(set, Launch::new(1, 13), (&mut x,))?, []);
    assert_eq!(unwritten(&x)?, Some(13));
    stream.fill(x.slice_mut(13..21)?, -1)?;
    assert_eq!(unwritten(&x)?, Some(21));
    stream.copy(&[7; 18], x.slice_mut(21..39)?)?;
    assert_eq!(unwritten(&x)?, Some(39));
    assert_eq!(run(pass, Launch::new(1, 40), (&x, &mut y))?, []);
    assert_eq!(unwritten(&y)?, Some(39));
    stream.copy(&[7], x.slice_mut(39..)?)?;
    assert_eq!(unwritten(&x)?, None);
    Ok(())
}

fn an_overrun_into_another_argument_is_reported_and_not_made() -> Outcome {
    let source = "__global__ void fill(int* a, int* b, int n) { for (int* p = a; p < a + n; ++p) *p = b[1]; }";
    let (kernel, stream) = (DEVICE.compile(source)?.kernel("fill")?, DEVICE.stream()?);
    let mut both = stream.upload(&[0, 0, 1, 2])?;
    let (a, b) = both.split_at_mut(2)?;
    let reports = run(&kernel, Launch::new(1, 1), (a, b, 3))?;
    assert!(
        reports[0].message.contains("out of bounds, at offset 8 of argument 0 (a[2])"),
        "{}",
        reports[0]
    );
    Ok(())
}

fn an_image_is_reported_with_the_lines_that_it_names() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a kernel.py");
    std::fs::write(&path, "def put(p):\r\n    store(p, id)\r\nput(out)\r\n")?;
    let text = |locations: &str| {
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 out) {{\n\
             .reg .b32 %r; .reg .b64 %p; ld.param.u64 %p, [out]; mov.u32 %r, %tid.x; {locations}\n\
             st.global.u32 [%p], %r;\nret; }}\n.file 1 \"{}\"\n",
            path.display()
        )
    };
    let inlined = ".loc 1 3 1\n.loc 1 2 5, function_name $L__info, inlined_at 1 3 1";
    for (locations, expected) in [
        (
            inlined,
            &[
                (path.to_str().unwrap(), 2, "    store(p, id)"),
                (path.to_str().unwrap(), 3, "put(out)"),
            ][..],
        ),
        ("", &[("<PTX>", 6, "st.global.u32 [%p], %r;")]),
    ] {
        let kernel =
            unsafe { DEVICE.load(&Image::new(text(locations).into_bytes())?) }?.kernel("k")?;
        let reports = run(&kernel, Launch::new(1, 2), (&mut DEVICE.stream()?.upload(&[0])?,))?;
        let lines = reports[0].events[0]
            .lines
            .iter()
            .map(|it| (&*it.file, it.line, it.text.as_deref().unwrap()));
        assert_eq!(Vec::from_iter(lines), expected);
    }
    Ok(())
}

fn a_grid_barrier_orders_a_few_blocks_or_all_that_fit() -> Outcome {
    let source = "#include <cooperative_groups.h>
        __global__ void turn(int* x, int second) {
          auto grid = cooperative_groups::this_grid();
          int i = grid.thread_rank();
          for (int step = 0; step < 3; ++step) {
            int next = x[(i + 70) % grid.size()];
            grid.sync();
            x[i] = next + 1;
            if (second) grid.sync();
          }
        }";
    let kernel = DEVICE.compile(source)?.kernel("turn")?;
    for (blocks, threads) in [(8, 64), (kernel.resident_blocks(1024, 0)?, 1024)] {
        for (second, expected) in [(1, None), (0, Some(ReportKind::Race))] {
            let mut x = DEVICE.stream()?.zeros::<i32, 1>((blocks * threads) as usize)?;
            let launch = Launch::new(blocks, threads).cooperative();
            let reports = run(&kernel, launch, (&mut x, second))?;
            assert_eq!(reports.first().map(|it| it.kind), expected, "{reports:?}");
        }
    }
    Ok(())
}

fn a_launch_that_is_stopped_has_only_its_findings() -> Outcome {
    let source = r#"__global__ void stuck(int traps) {
          if (traps) __trap();
          if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");
          else asm volatile("bar.sync 2, 64;");
        }"#;
    let kernel = DEVICE.compile(source)?.kernel("stuck")?;
    for (traps, expected) in [(0, ReportKind::Barrier), (1, ReportKind::Failure)] {
        let reports = run(&kernel, Launch::new(3, 64), (traps,))?;
        assert_eq!(Vec::from_iter(reports.iter().map(|it| it.kind)), [expected]);
    }
    Ok(())
}

fn a_named_barrier_orders_only_the_warps_that_come() -> Outcome {
    let source = r#"__global__ void reuse(int* y, int count) {
          __shared__ int tile[32];
          int i = threadIdx.x;
          if (i < 32) tile[i] = i;
          __syncthreads();
          y[i] = tile[i % 32];
          if (i < count) asm volatile("bar.sync 1, %0;" :: "r"(count) : "memory");
          if (i < 32) tile[i] = 0;
        }"#;
    let kernel = DEVICE.compile(source)?.kernel("reuse")?;
    for (count, expected) in [(96, None), (64, Some(ReportKind::Race))] {
        let mut y = DEVICE.stream()?.zeros::<i32, 1>(96)?;
        let reports = run(&kernel, Launch::new(1, 96), (&mut y, count))?;
        assert_eq!(reports.first().map(|it| it.kind), expected, "{reports:?}");
    }
    Ok(())
}

fn variables_and_the_heap_have_races_too() -> Outcome {
    let source = "__device__ int2 totals[2][2];
        __global__ void clash() {
          __shared__ int* block;
          if (threadIdx.x == 0) block = (int*)malloc(8);
          __syncthreads();
          totals[1][0].y = threadIdx.x;
          block[1] = threadIdx.x;
        }";
    let reports = run(&DEVICE.compile(source)?.kernel("clash")?, Launch::new(1, 2), ())?;
    let elements = Vec::from_iter(reports.iter().filter_map(|it| it.message.split(':').next()));
    assert_eq!(
        elements,
        ["a race on totals[2] (in global memory)", "a race on element 1 of a block from malloc"]
    );
    Ok(())
}

fn a_copy_may_end_with_a_byte_of_the_poison() -> Outcome {
    let source = "__global__ void sum(const unsigned char* x, int* total) { atomicAdd(total, x[threadIdx.x]); }";
    let (sum, stream) = (DEVICE.compile(source)?.kernel("sum")?, DEVICE.stream()?);
    let mut x: Buffer<u8> = unsafe { stream.uninit(16) }?;
    stream.copy(&[1, 2, 3, 4, 0xa5], x.slice_mut(..5)?)?;
    for (threads, count) in [(5, 0), (6, 1)] {
        assert_eq!(
            run(&sum, Launch::new(1, threads), (&x, &mut stream.upload(&[0])?))?.len(),
            count
        );
    }
    Ok(())
}

fn rows_of_any_width_race_exactly_where_they_store_different_bytes() -> Outcome {
    let source = "template <class T> __device__ void put(char* to, const char* from, unsigned mask, int start) {
          int lane = threadIdx.x % 32;
          if (mask >> lane & 1) ((T*)to)[start + lane] = ((const T*)from)[start + lane];
        }
        template <class A, class B, bool IsShared> __global__ void rows(
            char* y, const char* a, const char* b, unsigned m, int i, unsigned n, int j) {
          __shared__ __align__(16) char tile[1024];
          if (threadIdx.x < 32) put<A>(IsShared ? tile : y, a, m, i);
          else put<B>(IsShared ? tile : y, b, n, j);
          __syncthreads();
          if (IsShared) y[threadIdx.x] = tile[16 * threadIdx.x];
        }";
    let (module, mut random) = (DEVICE.compile(source)?, fastrand::Rng::with_seed(1));
    let shapes = [
        ("int, int, true", [4, 4]),
        ("int, char, false", [4, 1]),
        ("short, int4, false", [2, 16]),
        ("long long, int, true", [8, 4]),
    ];
    let kernels = module.kernels(shapes.map(|it| format!("rows<{}>", it.0)))?;
    for (kernel, (name, sizes)) in kernels.iter().zip(shapes).cycle().take(200) {
        let odd = random.usize(128..512);
        let [(m, i), (n, j)] = sizes.map(|size| {
            let mask = [u32::MAX, 0x7ffe_7ffe, random.u32(..)][random.usize(..3)];
            (mask, (odd / size).saturating_sub(random.usize(..34)))
        });
        let has_odd = |mask: u32, start: usize, size: usize| {
            mask.unbounded_shr((odd / size - start) as u32) & 1 == 1
        };
        let mut bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(1024));
        let stream = DEVICE.stream()?;
        let (mut y, a) = (stream.upload(&bytes)?, stream.upload(&bytes)?);
        bytes[odd] ^= 1;
        let arguments = (&mut y, &a, &stream.upload(&bytes)?, m, i as i32, n, j as i32);
        assert_eq!(
            run(kernel, Launch::new(1, 64), arguments)?
                .iter()
                .any(|it| it.kind == ReportKind::Race),
            has_odd(m, i, sizes[0]) && has_odd(n, j, sizes[1]),
            "{name}: byte {odd}, {m:#x} from {i}, {n:#x} from {j}"
        );
    }
    Ok(())
}
