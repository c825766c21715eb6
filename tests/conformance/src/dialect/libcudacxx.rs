//! libcu++'s atomics, barriers, pipelines, complex numbers and tuples.

use std::fmt::Write;

use offhand::Launch;

use super::{Table, run};

const THREADS: i64 = 256;

type Complex = (f64, f64);

fn times((a, b): Complex, (c, d): Complex) -> Complex {
    (a * c - b * d, a * d + b * c)
}

cases! {
    fn atomic_references_take_every_threads_value(device) {
        let sum = (0..THREADS).map(|i| i - 100).sum::<i64>();
        // Each row has a type, a statement on the reference `a`, and the last value. All start as 0.
        let rows = [
            ("int", "a.fetch_add(v)", sum),
            ("long long", "a -= v * (1ll << 33)", -sum << 33),
            ("unsigned", "a++", THREADS),
            ("float", "a.fetch_sub(v, cuda::memory_order_relaxed)", -sum),
            ("double", "a.fetch_add(v, cuda::std::memory_order_acq_rel)", sum),
            ("int", "a.fetch_min(v)", -100),
            ("unsigned", "a.fetch_max(v)", u32::MAX.into()),
            ("long", "a.fetch_max(v)", 155),
            ("unsigned long long", "a |= 1ull << i % 40", (1 << 40) - 1),
            ("int", "for (T seen = a.load(); !a.compare_exchange_weak(seen, seen + 2);) {}", 2 * THREADS),
            ("int", "if (i == 9) a.store(a.exchange(4) + 3, cuda::memory_order_release)", 3),
        ];
        let mut source = "#include <cuda/atomic>\n__global__ void k(long long* x, bool is_over) {
            int i = blockIdx.x * blockDim.x + threadIdx.x, v = i - 100;".to_owned();
        for (at, (name, statement, _)) in rows.iter().enumerate() {
            let scope = ["device", "system"][at % 2];
            writeln!(source, "{{ typedef {name} T; cuda::atomic_ref<T, cuda::thread_scope_{scope}> a(*(T*)(x + {at}));
                if (is_over) x[{at}] = T(a); else {statement}; }}")?;
        }
        let (kernel, stream) = (super::compile(device, source + "}", "k")?, device.stream()?);
        let mut x = stream.zeros::<i64, 1>(rows.len())?;
        for (is_over, launch) in [(false, Launch::new(4, 64)), (true, Launch::new(1, 1))] {
            unsafe { stream.launch(&kernel, launch, (&mut x, is_over))? };
        }
        assert_eq!(stream.download(&x)?, rows.map(|row| row.2));
    }

    fn an_atomic_may_be_narrow_or_a_pointer_and_may_be_waited_on(device) {
        let source = "#include <cuda/atomic>\n#include <cuda/std/atomic>
            __device__ cuda::std::atomic<signed char> small{-100};
            __global__ void k(int* x) {
                __shared__ cuda::atomic<int*, cuda::thread_scope_block> next;
                __shared__ cuda::atomic<bool, cuda::thread_scope_block> is_ready;
                if (threadIdx.x == 0) next = x + 2, is_ready = false;
                __syncthreads();
                small += 3;
                if (threadIdx.x < 3) *next++ = 7;
                __syncthreads();
                if (threadIdx.x == 64) x[0] = small, is_ready.store(true, cuda::memory_order_release), is_ready.notify_all();
                if (threadIdx.x == 0) is_ready.wait(false, cuda::memory_order_acquire), x[1] = 2 * x[0];
            }";
        assert_eq!(run(device, source, Launch::new(1, 65), &[0; 6])?, [95, 190, 7, 7, 7, 0]);
    }

    fn the_nv_atomic_functions_are_there_with_any_compiler(device) {
        let source = "__global__ void k(unsigned long long* x) {
            __nv_atomic_fetch_add(x, 2ull, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
            auto seen = __nv_atomic_load_n(x + 1, __NV_ATOMIC_ACQUIRE);
            while (!__nv_atomic_compare_exchange_n(x + 1, &seen, seen + 3, false, __NV_ATOMIC_RELAXED, __NV_ATOMIC_RELAXED)) {}
        }";
        assert_eq!(run(device, source, Launch::new(2, 40), &[0u64; 2])?, [160, 240]);
    }

    fn a_barrier_has_phases_a_completion_and_threads_that_leave(device) {
        let source = "#include <cuda/barrier>
            struct Count { int* phases; __device__ void operator()() const { ++*phases; } };
            typedef cuda::barrier<cuda::thread_scope_block, Count> Counting;
            __global__ void k(int* x) {
                __shared__ cuda::barrier<cuda::thread_scope_block> gate;
                __shared__ alignas(Counting) char room[sizeof(Counting)];
                __shared__ int row[128];
                Counting& counting = *(Counting*)room;
                int i = threadIdx.x;
                if (i == 0) init(&gate, 128), init(&counting, 128, Count{x + 128});
                __syncthreads();
                for (int step = 0; step < 3; ++step) {
                    row[i] = x[i];
                    gate.wait(gate.arrive());
                    x[i] = row[(i + 33) % 128];
                    counting.arrive_and_wait();
                }
                if (i >= 64) return counting.arrive_and_drop();
                counting.arrive_and_wait(), counting.arrive_and_wait();
            }";
        let expected = Vec::from_iter((0..128).map(|at| (at + 99) % 128).chain([128 + 5]));
        assert_eq!(run(device, source, Launch::new(1, 128), &Vec::from_iter(0..129))?, expected);
    }

    fn a_pipeline_takes_copies_from_producers_to_consumers(device) {
        let source = "#include <cooperative_groups.h>\n#include <cuda/pipeline>
            __global__ void k(int* x) {
                __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
                __shared__ int stages[2][64], own[128];
                int i = threadIdx.x % 64, sum = 0;
                auto role = threadIdx.x < 64 ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
                auto pipe = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state, role);
                for (int step = 0; step < 5; ++step) {
                    if (threadIdx.x < 64) {
                        pipe.producer_acquire();
                        cuda::memcpy_async(&stages[step % 2][i], x + 64 * (step + 1) + i, cuda::aligned_size_t<4>(4), pipe);
                        pipe.producer_commit();
                    } else {
                        pipe.consumer_wait();
                        sum += stages[step % 2][63 - i];
                        pipe.consumer_release();
                    }
                }
                auto alone = cuda::make_pipeline();
                alone.producer_acquire();
                cuda::memcpy_async(own + threadIdx.x, x + 64, sizeof(int), alone);
                alone.producer_commit();
                cuda::pipeline_consumer_wait_prior<0>(alone);
                if (threadIdx.x >= 64) x[i] = sum + own[threadIdx.x];
            }";
        let x = run(device, source, Launch::new(1, 128), &Vec::from_iter(0..384))?;
        assert_eq!(x[..64], Vec::from_iter((0..64).map(|i| 64 + (1..=5).map(|step| 64 * step + 63 - i).sum::<i32>())));
    }

    fn complex_numbers_have_their_arithmetic_and_functions(device) {
        let mut table = Table::<[f64; 4], Complex>::new();
        let mut add = |text: &str, expected: fn(Complex, Complex) -> Complex| {
            table.add(text, move |[a, b, c, d]| expected((a, b), (c, d)));
        };
        add("z * w - 2.0", |z, w| (times(z, w).0 - 2.0, times(z, w).1));
        add("(t = z, t /= w, t *= w)", |z, _| z);
        add("C(1e308, 0) / C(-1e308, 1e308)", |_, _| (-0.5, -0.5));
        add("C(cuda::std::complex<float>(2e38f, 0) / cuda::std::complex<float>(2e38f, 2e38f))", |_, _| (0.5, -0.5));
        add("1.0 / z * z + conj(w)", |_, w| (1.0 + w.0, -w.1));
        add("C(abs(z), arg(z))", |z, _| (z.0.hypot(z.1), z.1.atan2(z.0)));
        add("C(norm(z), (z == w) + 2 * (z != 1.0))", |z, w| (z.0 * z.0 + z.1 * z.1, f64::from(z == w) + 2.0));
        add("exp(z)", |z, _| (z.0.exp() * z.1.cos(), z.0.exp() * z.1.sin()));
        add("exp(log(z))", |z, _| z);
        add("sqrt(z)", |z, _| {
            let (size, angle) = (z.0.hypot(z.1).sqrt(), z.1.atan2(z.0) / 2.0);
            (size * angle.cos(), size * angle.sin())
        });
        add("pow(z, 3.0)", |z, _| times(z, times(z, z)));
        add("sin(z)", |z, _| (z.0.sin() * z.1.cosh(), z.0.cos() * z.1.sinh()));
        add("cosh(z) + sinh(z) - exp(z) + tan(z) * cos(z) - sin(z) + tanh(z) * cosh(z) - sinh(z)", |_, _| (0.0, 0.0));
        add("C(cuda::std::complex<float>(0.5f, -2)) * cuda::std::polar(2.0, 0.0)", |_, _| (1.0, -4.0));
        let mut rng = fastrand::Rng::with_seed(3);
        let inputs = Vec::from_iter((0..200).map(|_| [(); 4].map(|()| rng.f64() * 6.0 - 3.0)));
        let head = "#include <cuda/std/complex>\ntypedef double In; typedef cuda::std::complex<double> C, Out;
            static_assert(alignof(C) == 16 && sizeof(cuda::std::complex<float>) == 8);";
        table.check(device, (head, "C z(in[0], in[1]), w(in[2], in[3]), t;"), &inputs, |found: [f64; 2], wanted| {
            (found[0] - wanted.0).hypot(found[1] - wanted.1) < 1e-11
        })?;
    }

    fn tuples_are_made_tied_and_taken_apart(device) {
        let source = "#include <thrust/complex.h>\n#include <thrust/tuple.h>
            __device__ thrust::tuple<int, double> halve(int x) { return thrust::make_tuple(x / 2, x % 2 * 0.5f); }
            __global__ void k(int* x) {
                double rest;
                thrust::tie(x[1], rest) = halve(x[0]);
                auto [whole, half] = halve(x[1]);
                thrust::tuple<int, int> pair(whole, 4 * half);
                thrust::get<1>(pair) += 10 * rest;
                x[2] = thrust::get<0>(pair), x[3] = thrust::get<1>(pair);
                x[0] = thrust::norm(thrust::complex<float>(3, 4)) + thrust::tuple_size<decltype(pair)>::value;
            }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[15, 0, 0, 0])?, [27, 7, 3, 7]);
    }
}
