//! cuRAND's device API, against the generators as their papers define them.

use std::f64::consts::TAU;

use super::{Table, equal};

const HEAD: &str = "#include <curand_kernel.h>\ntypedef unsigned long long In;";
/// A seed, a subsequence and an offset.
const STARTS: [[u64; 3]; 6] = [
    [0, 0, 0],
    [1234, 1, 0],
    [1234, 4095, 7],
    [0xfeed_0000_beef_0001, 0, 1_000_002],
    [5, 0x8000_0001_0000_0003, 0x4_0000_0001],
    [u64::MAX, u64::MAX, u64::MAX],
];

type Register = [u32; 5];

fn shifted([a, b, c, d, e]: Register) -> Register {
    let t = a ^ a >> 2;
    [b, c, d, e, e ^ e << 4 ^ t ^ t << 1]
}

/// `matrix` has the image of each bit.
fn apply(matrix: &[Register], register: Register) -> Register {
    let rows =
        matrix.iter().enumerate().filter(|(bit, _)| register[bit / 32] >> (bit % 32) & 1 == 1);
    rows.fold([0; 5], |sum, (_, row)| std::array::from_fn(|at| sum[at] ^ row[at]))
}

/// The first words after each start. It jumps by powers of the step's matrix.
fn xorwow() -> [[u32; 8]; 6] {
    let mut states = STARTS.map(|[seed, subsequence, offset]| {
        let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
        let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
        let add = u32::wrapping_add;
        let register = [
            add(123_456_789, low),
            362_436_069 ^ low,
            add(521_288_629, high),
            88_675_123 ^ high,
            add(5_783_321, low),
        ];
        let counter = add(add(6_615_241, add(low, high)), (offset as u32).wrapping_mul(362_437));
        (register, counter, subsequence, offset)
    });
    let unit = |bit: usize| std::array::from_fn(|at| u32::from(at == bit / 32) << (bit % 32));
    let mut matrix = Vec::from_iter((0..160).map(|bit| shifted(unit(bit))));
    for power in 0..67 + 64 {
        for (register, _, subsequence, offset) in &mut states {
            if (power < 64 && *offset >> power & 1 == 1)
                || (power >= 67 && *subsequence >> (power - 67) & 1 == 1)
            {
                *register = apply(&matrix, *register);
            }
        }
        matrix = matrix.iter().map(|row| apply(&matrix, *row)).collect();
    }
    states.map(|(mut register, mut counter, ..)| {
        [(); 8].map(|()| {
            (register, counter) = (shifted(register), counter.wrapping_add(362_437));
            register[4].wrapping_add(counter)
        })
    })
}

fn philox([seed, subsequence, offset]: [u64; 3]) -> [u32; 8] {
    std::array::from_fn(|at| {
        let index = u128::from(offset) + at as u128;
        let counter = (u128::from(subsequence) << 64).wrapping_add(index / 4);
        let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
        for round in 0..10u32 {
            let key = |half: u64, step: u32| (half as u32).wrapping_add(round.wrapping_mul(step));
            let (a, b) = (u64::from(words[0]) * 0xd251_1f53, u64::from(words[2]) * 0xcd9e_8d57);
            words = [
                (b >> 32) as u32 ^ words[1] ^ key(seed, 0x9e37_79b9),
                b as u32,
                (a >> 32) as u32 ^ words[3] ^ key(seed >> 32, 0xbb67_ae85),
                a as u32,
            ];
        }
        words[(index % 4) as usize]
    })
}

fn uniform(word: u32) -> f64 {
    (f64::from(word) + 0.5) / 2f64.powi(32)
}

fn fine_uniform(low: u32, high: u32) -> f64 {
    ((u64::from(low) ^ u64::from(high) << 21) as f64 + 0.5) / 2f64.powi(53)
}

fn normals(size: f64, turn: f64) -> [f64; 2] {
    [(TAU * turn).sin(), (TAU * turn).cos()].map(|it| it * (-2.0 * size.ln()).sqrt())
}

cases! {
    fn xorwow_and_philox_give_the_published_sequences(device) {
        // The first is Random123's known answer.
        assert_eq!(philox(STARTS[0])[..4], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        let (xorwow, mut table) = (xorwow(), Table::<[u64; 3], (f64, f64)>::new());
        for (name, words) in [("x", xorwow), ("p", STARTS.map(philox))] {
            // Each row starts from a copy of the first state.
            let mut add = |text: &str, tolerance: f64, expected: fn([u32; 8]) -> f64| {
                table.add(format!("({name} = first_{name}, {})", text.replace('#', &format!("&{name}"))), move |start| {
                    (expected(words[STARTS.iter().position(|it| *it == start).unwrap()]), tolerance)
                });
            };
            add("curand(#)", 0.0, |words| words[0].into());
            add("curand(#), skipahead(5ull, #), curand(#)", 0.0, |words| words[6].into());
            add("curand_uniform(#)", 1e-7, |words| uniform(words[0]));
            add("curand_normal(#)", 1e-4, |words| normals(uniform(words[0]), uniform(words[1]))[0]);
            add("curand_normal(#), curand_normal(#)", 1e-4, |words| normals(uniform(words[0]), uniform(words[1]))[1]);
            add("curand_log_normal(#, 1.0f, 0.25f)", 1e-3, |words| (1.0 + normals(uniform(words[0]), uniform(words[1]))[0] / 4.0).exp());
            add("curand_normal_double(#)", 1e-12, |[a, b, c, d, ..]| normals(fine_uniform(a, b), fine_uniform(c, d))[0]);
            if name == "x" {
                add("curand_uniform_double(#)", 2e-16, |words| fine_uniform(words[0], words[1]));
            } else {
                add("curand_uniform_double(#)", 0.0, |words| (f64::from(words[0]) + 1.0) / 2f64.powi(32));
                add("curand(#), curand4(#).w", 0.0, |words| words[4].into());
                add("curand4(#), curand_uniform4(#).y", 1e-7, |words| uniform(words[5]));
            }
        }
        let setup = "curandState x, first_x; curandStatePhilox4_32_10_t p, first_p;
            curand_init(in[0], in[1], in[2], &first_x), curand_init(in[0], in[1], in[2], &first_p);";
        let head = format!("{HEAD} typedef double Out;");
        table.check(device, (&head, setup), &STARTS, |found: f64, wanted| (found - wanted.0).abs() <= wanted.1)?;
    }

    fn sobols_first_dimension_reverses_a_gray_code(device) {
        let mut table = Table::<u64, u64>::new();
        let point = |index: u64| (index ^ index >> 1).reverse_bits();
        table.add("(curand(&plain), curand(&plain))", move |at| point(at + 1) >> 32);
        table.add("(curand(&scrambled), curand(&scrambled))", move |at| point(at + 1) ^ 77);
        let setup = "curandDirectionVectors32_t narrow; curandDirectionVectors64_t wide;
            for (int bit = 0; bit < 64; ++bit) narrow[bit % 32] = 1u << (31 - bit % 32), wide[bit] = 1ull << (63 - bit);
            curandStateSobol32 plain; curandStateScrambledSobol64 scrambled;
            curand_init(narrow, *in, &plain), curand_init(wide, 77, *in, &scrambled);";
        table.check(device, (&format!("{HEAD} typedef In Out;"), setup), &[0, 1, 6, 255, 0x7fff_ffff], equal)?;
    }
}
