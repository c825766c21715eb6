//! The tensor-core instructions. Elements are small whole numbers, so every sum is exact.

use offhand::Launch;

use super::exact::Format;
use super::{kernel, load, low, run};
use crate::harness::Outcome;

/// The bytes that each matrix has to itself in the kernel's data.
const ROOM: usize = 4096;

fn bits_of(kind: &str) -> usize {
    if kind.starts_with('e') { 8 } else { super::width(kind) as usize }
}

fn encode(kind: &str, value: i64) -> u64 {
    match kind {
        "tf32" => encode("f32", value),
        "e4m3" => Format { exponent: 4, fraction: 3 }.encode("rn", value as f64),
        "f16" | "bf16" | "f32" | "f64" | "e5m2" => Format::named(kind).encode("rn", value as f64),
        _ => low(bits_of(kind) as u32, value as u64),
    }
}

/// The factors A and B, and the sums C and D, as rows of numbers.
fn matrices([m, n, k]: [usize; 3], kind: &str) -> [Vec<Vec<i64>>; 4] {
    let mut rng = fastrand::Rng::with_seed(3);
    let range = match kind {
        "b1" => 0..2,
        "u4" => 0..16,
        "u8" => 0..256,
        _ => -4..5,
    };
    let mut random = |rows, columns| {
        Vec::from_iter(
            (0..rows).map(|_| Vec::from_iter((0..columns).map(|_| rng.i64(range.clone())))),
        )
    };
    let (a, b, c) = (random(m, k), random(k, n), random(m, n));
    let sum = |row: usize, column: usize| {
        (0..k).fold(c[row][column], |sum, at| sum + a[row][at] * b[at][column])
    };
    let d = (0..m).map(|row| (0..n).map(|column| sum(row, column)).collect()).collect();
    [a, b, c, d]
}

/// Sets element `at` of a matrix's room.
fn put(room: &mut [u8], kind: &str, at: usize, value: i64) {
    for bit in 0..bits_of(kind) {
        let place = at * bits_of(kind) + bit;
        room[place / 8] |= ((encode(kind, value) >> bit & 1) as u8) << (place % 8);
    }
}

/// `{m0, m1}`, and its declaration.
fn registers(letter: char, kind: &str, count: usize) -> (String, String) {
    let names = Vec::from_iter((0..count).map(|at| format!("%{letter}{at}"))).join(", ");
    (format!("{{{names}}}"), format!(".reg .b{} %{letter}<{count}>;", bits_of(kind).max(32)))
}

/// Runs each kernel with the first three rooms of its data, and expects the fourth.
fn check(
    device: &offhand::Device,
    capability: u32,
    cases: Vec<(String, String, Vec<u8>)>,
) -> Outcome {
    // One kernel does them all, since each costs a run of the compiler.
    let bodies = cases
        .iter()
        .map(|(_, body, _)| format!("{{ {body} }} add.u64 data, data, {};\n", 4 * ROOM));
    let module = load(device, capability, &kernel("k", &String::from_iter(bodies)))?;
    let given =
        Vec::from_iter(cases.iter().flat_map(|it| [&it.2[..3 * ROOM], &[0; ROOM]].concat()));
    let found = run(&module, "k", Launch::new(1, 32), &given)?;
    let wrong = cases.iter().zip(found.chunks(4 * ROOM)).filter(|(case, found)| case.2 != *found);
    let wrong = Vec::from_iter(wrong.map(|(case, _)| &case.0));
    anyhow::ensure!(wrong.is_empty(), "{wrong:#?} are wrong");
    Ok(())
}

/// Each lane has 64 bytes of each room, for its registers.
fn mma([m, n, k]: [usize; 3], kind: &str, sum: &str) -> (String, String, Vec<u8>) {
    let end = if kind == "b1" { ".and.popc" } else { "" };
    let name = format!("mma.sync.aligned.m{m}n{n}k{k}.row.col.{sum}.{kind}.{kind}.{sum}{end}");
    let (mut data, mut body, mut operands) =
        (vec![0; 4 * ROOM], "mad.wide.u32 t64, lane, 64, data;".to_string(), Vec::new());
    let mut stores = String::new();
    for (index, matrix) in matrices([m, n, k], kind).iter().enumerate() {
        let (kind, letter) = (if index < 2 { kind } else { sum }, ['a', 'b', 'c', 'd'][index]);
        let (count, bytes) = (matrix.len() * matrix[0].len() / 32, bits_of(kind).max(32) / 8);
        let run = if index < 2 { bytes * 8 / bits_of(kind) } else { 2 };
        for (lane, at) in (0..32).flat_map(|lane| (0..count).map(move |at| (lane, at))) {
            let (tile, along) = (at / run, lane % 4 * run + at % run);
            let value = match letter {
                'b' => matrix[tile * 4 * run + along][lane / 4],
                _ => matrix[tile % (m / 8) * 8 + lane / 4][tile / (m / 8) * 4 * run + along],
            };
            put(&mut data[index * ROOM + lane * 64..], kind, at, value);
        }
        let count = count * bits_of(kind) / 8 / bytes;
        let (list, declaration) = registers(letter, kind, count);
        body += &declaration;
        for at in 0..count {
            let (register, address, bits) =
                (format!("%{letter}{at}"), index * ROOM + at * bytes, bytes * 8);
            match letter {
                'd' => stores += &format!("st.b{bits} [t64+{address}], {register};"),
                _ => body += &format!("ld.b{bits} {register}, [t64+{address}];"),
            }
        }
        operands.push(list);
    }
    operands.rotate_right(1);
    (name.clone(), format!("{body} {name} {}; {stores}", operands.join(", ")), data)
}

/// `layouts` has those of A, B, C and D.
fn wmma(
    [m, n, k]: [usize; 3],
    kind: &str,
    sum: &str,
    layouts: [&str; 4],
) -> (String, String, Vec<u8>) {
    let (shape, mut data, mut body) = (format!("m{m}n{n}k{k}"), vec![0; 4 * ROOM], String::new());
    let mut lists = Vec::new();
    for (index, matrix) in matrices([m, n, k], kind).iter().enumerate() {
        let (element, letter, layout) =
            (if index < 2 { kind } else { sum }, ['a', 'b', 'c', 'd'][index], layouts[index]);
        let (rows, columns, bits) = (matrix.len(), matrix[0].len(), bits_of(element));
        // A has the default stride, and the others a gap after each line.
        let stride =
            if layout == "row" { columns } else { rows } + if index == 0 { 0 } else { 128 / bits };
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
        {
            let at = if layout == "row" { row * stride + column } else { column * stride + row };
            put(&mut data[index * ROOM..], element, at, matrix[row][column]);
        }
        let count =
            if index < 2 && kind == "f16" { 8 } else { rows * columns * bits / 32 / bits.max(32) };
        let (list, declaration) = registers(letter, element, count);
        let (form, stride) = (
            format!("{letter}.sync.aligned.{layout}.{shape}.{element}"),
            if index == 0 { String::new() } else { format!(", {stride}") },
        );
        body += &format!("{declaration} add.u64 t64, data, {};", index * ROOM);
        if letter == 'd' {
            let types = if kind == "f16" {
                format!("{sum}.{sum}")
            } else {
                format!("{sum}.{kind}.{kind}.{sum}")
            };
            let op = if kind == "b1" { ".and.popc" } else { "" };
            body += &format!(
                "wmma.mma{op}.sync.aligned.{}.{}.{shape}.{types} {list}, {};",
                layouts[0],
                layouts[1],
                lists.join(", ")
            );
            body += &format!("wmma.store.{form} [t64], {list}{stride};");
        } else {
            body += &format!("wmma.load.{form} {list}, [t64]{stride};");
        }
        lists.push(list);
    }
    (format!("wmma {shape} {kind} {sum} {layouts:?}"), body, data)
}

/// Shared memory starts as 32 rows of 8 halves, and lane `l` brings the address of row `31 - l`.
fn tiles(name: &str, count: usize, is_transposed: bool) -> (String, String, Vec<u8>) {
    let name = format!("{name}.sync.aligned.m8n8{}", if is_transposed { ".trans" } else { "" });
    let mut data = vec![0; 4 * ROOM];
    (0..256).for_each(|at| put(&mut data, "u16", at, at as i64 + 0x7f80));
    for (tile, lane, half) in (0..count * 64).map(|at| (at / 64, at / 2 % 32, at % 2)) {
        let (line, along) = (lane / 4, lane % 4 * 2 + half);
        let (row, column) = if is_transposed { (along, line) } else { (line, along) };
        let (in_memory, in_registers) =
            ((31 - tile * 8 - row) * 8 + column, lane * 8 + tile * 2 + half);
        let (from, to) = match &name[..2] {
            "ld" => (in_memory, in_registers),
            "st" => (in_registers, in_memory),
            _ => ((row * 4 + column / 2) * 8 + column % 2, in_registers),
        };
        put(&mut data[3 * ROOM..], "u16", to, from as i64 + 0x7f80);
    }
    let (list, all) = (registers('r', "b32", count).0, "{%r0, %r1, %r2, %r3}");
    let (clear, zeros) = (format!("mov.v4.b32 {all}, {{0, 0, 0, 0}};"), "{0, 0, 0, 0}");
    let middle = match &name[..2] {
        "ld" => format!(
            "st.shared.v4.b32 [a32], {all}; {clear} bar.sync 0; {name}.x{count}.shared.b16 {list}, [b32];"
        ),
        "st" => format!(
            "st.shared.v4.b32 [a32], {zeros}; bar.sync 0; {name}.x{count}.shared.b16 [b32], {list};
            bar.sync 0; ld.shared.v4.b32 {all}, [a32];"
        ),
        _ => format!("{name}.b16 t32, %r0; mov.v4.b32 {all}, {{t32, 0, 0, 0}};"),
    };
    let body = format!(
        ".reg .b32 %r<4>; .shared .align 16 .b8 s[512]; mov.u32 t32, s; mad.lo.u32 a32, lane, 16, t32;
        sub.u32 b32, 31, lane; mad.lo.u32 b32, b32, 16, t32; mad.wide.u32 t64, lane, 16, data;
        ld.v4.b32 {all}, [t64]; {middle} st.v4.b32 [t64+{}], {all};",
        3 * ROOM
    );
    (format!("{name}.x{count}"), body, data)
}

cases! {
    fn mma_multiplies_fragments(device) {
        check(device, 80, vec![
            mma([16, 8, 8], "f16", "f16"),
            mma([16, 8, 16], "f16", "f32"),
            mma([16, 8, 16], "bf16", "f32"),
            mma([16, 8, 4], "tf32", "f32"),
            mma([16, 8, 8], "tf32", "f32"),
            mma([8, 8, 4], "f64", "f64"),
            mma([8, 8, 16], "u8", "s32"),
            mma([16, 8, 32], "s8", "s32"),
            mma([16, 8, 32], "s4", "s32"),
            mma([16, 8, 256], "b1", "s32"),
        ])?;
    }

    fn wmma_multiplies_matrices_in_memory(device) {
        let (plain, turned) = (["row", "col", "row", "row"], ["col", "row", "col", "col"]);
        check(device, 80, vec![
            wmma([16, 16, 16], "f16", "f32", plain),
            wmma([8, 32, 16], "f16", "f16", turned),
            wmma([32, 8, 16], "bf16", "f32", ["row", "row", "col", "row"]),
            wmma([16, 16, 8], "tf32", "f32", turned),
            wmma([16, 16, 16], "s8", "s32", turned),
            wmma([8, 8, 4], "f64", "f64", plain),
            wmma([8, 8, 32], "u4", "s32", plain),
            wmma([8, 8, 128], "b1", "s32", plain),
        ])?;
    }

    fn tiles_are_loaded_and_transposed(device) {
        let loads = [(1, false), (2, true), (4, false), (4, true)].map(|(count, turn)| tiles("ldmatrix", count, turn));
        check(device, 80, [&loads[..], &[tiles("movmatrix", 1, true)]].concat())?;
    }

    fn later_gpus_tiles_are_stored(device) {
        check(device, 90, vec![tiles("stmatrix", 4, false), tiles("stmatrix", 2, true), mma([16, 8, 8], "f64", "f64")])?;
    }
}
