//! The 16-bit and 8-bit formats.

use offhand::{Device, Launch, Scalar, Type};

use super::rounding::{Exact, Format, MODES, whole};
use super::{Table, compile, identical, run, triples};
use crate::harness::Outcome;

const HALF: Format = Format { fraction_bits: 10, exponent_bits: 5, largest: 65504.0 };
const BFLOAT: Format =
    Format { fraction_bits: 7, exponent_bits: 8, largest: 3.389_531_389_251_535_5e38 };
const E4M3: Format = Format { fraction_bits: 3, exponent_bits: 4, largest: 448.0 };
const E5M2: Format = Format { fraction_bits: 2, exponent_bits: 5, largest: 57344.0 };

/// `#` in an expression stands for `name`.
fn check(device: &Device, format: Format, name: &str, head: &str) -> Outcome {
    let mut table = Table::<[u16; 3], f64>::new();
    let mut add = |text: &str, expected: Box<dyn Fn(f64, f64, f64) -> f64>| {
        table.add(text.replace('#', name), move |bits: [u16; 3]| {
            let [a, b, c] = bits.map(|bits| format.value(bits.into()));
            expected(a, b, c)
        });
    };
    macro_rules! rows {
        (|$a:ident, $b:ident, $c:ident| $($text:expr => $value:expr,)*) => {
            $(add(&$text, Box::new(move |$a, $b, $c| { _ = ($a, $b, $c); f64::from($value) }));)*
        };
    }
    let near = move |value: f64| format.round("rn", value);
    let sum = move |a: f64, b: f64| format.round("rn", Exact::sum(a, b));
    let ordered = |a: f64, b: f64| if a.total_cmp(&b).is_le() { (a, b) } else { (b, a) };
    let extremes = move |a: f64, b: f64| {
        if a.is_nan() {
            (b, b)
        } else if b.is_nan() {
            (a, a)
        } else {
            ordered(a, b)
        }
    };
    rows! { |a, b, c|
        "__#2float(a)" => a,
        "a + b" => sum(a, b),
        "a - b" => sum(a, -b),
        "a * b" => near(a * b),
        "a / b" => near(a / b),
        "-a" => -a,
        "(t = a, t *= 3.0f)" => near(a * 3.0),
        "(t = a, ++t)" => sum(a, 1.0),
        // A GPU may fuse a plain product with a sum.
        "__hadd(__hmul_rn(a, H(3.0f)), b)" => sum(near(a * 3.0), b),
        "(shared = a, t = shared)" => a,
        "__hfma(a, b, c)" => sum(a * b, c),
        "__hfma_relu(a, b, c) + H(0)" => if sum(a * b, c) <= 0.0 { 0.0 } else { sum(a * b, c) },
        "__habs(a)" => a.abs(),
        "hsqrt(a)" => near(a.sqrt()),
        "hrint(a)" => a.round_ties_even(),
        "__hmin(a, b)" => extremes(a, b).0,
        "__hmax(a, b)" => extremes(a, b).1,
        "__hmax_nan(a, b)" => if a.is_nan() || b.is_nan() { f64::NAN } else { extremes(a, b).1 },
        "__hmul_sat(a, b) + H(0)" => if a * b > 0.0 { near(a * b).min(1.0) } else { 0.0 },
        "(a < b) + 2 * (a == b) + 4 * (a != b)" => u8::from(a < b) + 2 * u8::from(a == b) + 4 * u8::from(a != b),
        "__hne(a, b) + 2 * __hgeu(a, b)" => u8::from(a.partial_cmp(&b).is_some_and(|it| it.is_ne())) + 2 * u8::from(a.partial_cmp(&b).is_none_or(|it| it.is_ge())),
        "__hisinf(a) + 2 * __hisnan(a)" => if a.is_infinite() { a.signum() } else { 2.0 * f64::from(a.is_nan()) },
        "int(a)" => a as i32,
        "bool(a)" => a != 0.0,
        "__double2#(double(float(a)) * float(b) * (1 + 0x1p-40))" => near(a * b * (1.0 + 2f64.powi(-40))),
        "(p + q).y" => sum(b, c),
        "__low2float(__hmul2(p, q))" => near(a * b),
        "__high2#(__hfma2(p, q, __lowhigh2highlow(p)))" => sum(b * c, a),
        "__#22float2(__floats2#2_rn(float(a) / 3, float(b) / 3)).y" => near(f64::from(b as f32 / 3.0)),
        "__lows2#2(p, __high2#2(q)).y" => c,
        "__hlt2_mask(p, q)" => 0xffff * u32::from(a < b) + 0xffff_0000 * u32::from(b < c),
        "p == q" => a == b && b == c,
        "__ldg((const H*)in)" => a,
        "__shfl_xor_sync(~0u, __shfl_xor_sync(~0u, p, 1), 1).y" => b,
    }
    for mode in MODES {
        let integer = move |b: f64| i128::from(b as i32) * 0x8000_0001;
        rows! { |a, b, c|
            format!("__float2#_{mode}(float(a) * 1.0009f)") => format.round(mode, f64::from(a as f32 * 1.0009)),
            format!("__#2short_{mode}(a)") => whole(mode, a) as i16,
            format!("__int2#_{mode}(__#2int_rz(a) | 5)") => format.round(mode, f64::from(a as i32 | 5)),
            format!("__ll2#_{mode}(int(b) * 0x80000001ll)") => format.round(mode, integer(b)),
        }
    }
    // The approximate functions may be one step off, so each row says whether it is that close.
    for function in ["exp", "log", "sin", "rsqrt", "tanh"] {
        let close = format!(
            "fabsf(float(h{function}(m)) / {function}f(m) - 1) <= 1.0f / {}",
            1 << format.fraction_bits
        );
        add(&close, Box::new(|_, _, _| 1.0));
    }

    let setup =
        "H a = ((H*)in)[0], b = ((H*)in)[1], c = ((H*)in)[2], t, m = 1.5f + in[0] % 64 / 64.0f;
                 H2 p = {a, b}, q(b, c); volatile H shared;";
    let infinity = ((1 << format.exponent_bits) - 1) << format.fraction_bits;
    let one = infinity >> 1 & infinity;
    let sizes =
        [0, 1, 1 << format.fraction_bits, one, one + 1, infinity - 1, infinity, infinity + 1];
    let edges: Vec<u16> = sizes.iter().flat_map(|&bits| [bits, bits | 0x8000]).collect();
    let mut inputs = triples(&edges, 2048, |rng| rng.u16(..));
    let nearby = |rng: &mut fastrand::Rng| one - 2000 + rng.u16(..4000) + (rng.u16(..2) << 15);
    inputs.extend(triples(&[], 2048, nearby));
    let head = format!(
        "{head} typedef unsigned short In; struct Out {{
        double value;
        template <class T> explicit Out(T x) : value(x) {{}}
        explicit Out(H x) : value(float(x)) {{}}
    }};"
    );
    table.check(device, (&head, setup), &inputs, identical)
}

cases! {
    fn half_arithmetic_and_conversions_round_correctly(device) {
        check(device, HALF, "half", "#include <cuda_fp16.h>\ntypedef half H; typedef __half2 H2;")?;
    }

    fn bfloat16_arithmetic_and_conversions_round_correctly(device) {
        check(device, BFLOAT, "bfloat16", "#include <cuda_bf16.h>\ntypedef nv_bfloat16 H; typedef __nv_bfloat162 H2;")?;
    }

    fn float8_values_convert_and_saturate(device) {
        let mut table = Table::<u32, f64>::new();
        for (name, format) in [("e4m3", E4M3), ("e5m2", E5M2)] {
            let stored = move |bits: u32| match HALF.value(bits) {
                nan if nan.is_nan() => nan,
                value => format.round("rn", value).clamp(-format.largest, format.largest),
            };
            table.add(format!("float(__nv_fp8_{name}(h))"), stored);
            table.add(format!("float2(__nv_fp8x2_{name}(float2{{0, h}})).y"), stored);
            table.add(format!("float(*(__nv_fp8_{name}*)in)"), move |bits| format.value(bits % 256));
        }
        let texts = ("#include <cuda_fp8.h>\ntypedef unsigned In; typedef double Out;", "__half h = __ushort_as_half(*in);");
        table.check(device, texts, &Vec::from_iter((0..1 << 16).step_by(7).chain((0..1 << 16).step_by(64))), identical)?;
    }

    fn narrow_types_add_atomically_and_are_known_as_parameters(device) {
        let source = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>
            __global__ void k(unsigned short* x) {
                atomicAdd((__half*)x + 1, 1.0f);
                atomicAdd((__half2*)x + 1, __floats2half2_rn(2, -1));
                atomicAdd((__nv_bfloat16*)x + 4, __float2bfloat16(1));
            }
            __global__ void typed(const half*, __nv_bfloat16, half2*) {}";
        let bits = run(device, source, Launch::new(4, 50), &[0u16; 6])?;
        let values: Vec<_> = bits.iter().zip(0..).map(|(&it, at)| [HALF, BFLOAT][at / 4].value(it.into())).collect();
        assert_eq!(values, [0.0, 200.0, 400.0, -200.0, 200.0, 0.0]);
        let elements: Vec<_> = compile(device, source, "typed")?.parameters().iter().map(|it| it.element).collect();
        assert_eq!(elements, [Type::Scalar(Scalar::F16), Type::Scalar(Scalar::Bf16), Type::Vector(Scalar::F16, 2)]);
    }
}
