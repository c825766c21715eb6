//! The parsers, on what the vendors' tools made of `tests/images/kernels.cu` and on damage to it.

use std::sync::LazyLock;

use offhand_core::ErrorKind;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Code, Holds, Target, read};

const GFX: &str = "gfx1100 gfx942:xnack+ gfx942:xnack-";
/// Each file, and the targets in it.
const FILES: [(&str, &str); 10] = [
    ("compute_75.ptx", "compute_75"),
    ("sm_90.cubin", "sm_90"),
    ("sm_90a.cubin", "sm_90a"),
    ("plain.fatbin", "compute_75 sm_80"),
    ("lz4.fatbin", "compute_75 sm_90"),
    ("zstd.fatbin", "compute_75 sm_90a"),
    ("gfx942.hsaco", "gfx942"),
    ("plain.hipfb", GFX),
    ("version2.hipfb", GFX),
    ("version3.hipfb", GFX),
];
const HEAD: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

static IMAGES: LazyLock<[Vec<u8>; 10]> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/images");
    FILES.map(|(file, _)| std::fs::read(format!("{folder}/{file}")).unwrap())
});

fn slots(code: &Code, kernel: &str) -> Vec<(usize, Holds)> {
    let entry = code.kernels.iter().find(|entry| entry.symbol == kernel).unwrap();
    entry.slots.iter().map(|slot| (slot.bytes, slot.holds)).collect()
}

#[track_caller]
fn refusal(image: impl AsRef<[u8]>) -> String {
    let error = read(image.as_ref()).err().expect("it was accepted");
    assert_eq!(error.kind(), ErrorKind::InvalidImage);
    error.to_string()
}

#[test]
fn a_string_of_clangs_is_not_a_variable() {
    let ptx = format!("{HEAD} .global .b8 _$_str1[2] = {{107, 0}}; .global .u32 total;");
    let variables = super::variables(ptx.as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(variables.iter().map(|it| &it.symbol)), ["total"]);
}

#[test]
fn every_format_gives_the_same_kernels_and_variables() {
    for ((file, expected), image) in FILES.iter().zip(&*IMAGES) {
        let codes = read(image).unwrap_or_else(|error| panic!("{file}: {error}"));
        let mut targets = Vec::from_iter(codes.iter().map(|code| code.target.to_string()));
        targets.sort();
        assert_eq!(targets.join(" "), *expected, "{file}");
        for code in &codes {
            let sizes = |kernel| Vec::from_iter(slots(code, kernel).iter().map(|slot| slot.0));
            assert_eq!(code.kernels.len(), 7, "{file}");
            assert_eq!(sizes("sum"), [1, 16, 2, 8, 8, 8], "{file}");
            assert_eq!(sizes("count"), [], "{file}");
            assert_eq!(sizes("_Z5scaleIfEvPT_S0_"), [8, 4], "{file}");

            let is_amd = matches!(code.target, Target::Amd(_));
            let mut found =
                Vec::from_iter(code.variables.iter().map(|v| (&*v.symbol, v.is_writable)));
            found.sort();
            let expected =
                [("_ZN6totals8launchesE", true), ("built_for", true), ("weights", is_amd)];
            assert_eq!(found, expected, "{file}");
        }
    }
}

#[test]
fn each_format_tells_what_it_can_of_types() {
    use Holds::*;
    let saxpy = |file: usize| slots(&read(&IMAGES[file]).unwrap()[0], "saxpy");
    assert_eq!(saxpy(0), [(4, Float), (8, Integer), (8, Integer), (4, Integer)]);
    assert_eq!(saxpy(1), [(4, Anything), (8, Anything), (8, Anything), (4, Anything)]);
    assert_eq!(saxpy(6), [(4, Value), (8, Pointer), (8, Pointer), (4, Value)]);
}

#[test]
fn ptx_may_be_laid_out_in_any_way() {
    let text = "\u{feff}/* .entry no() { */ .version 8.0\r\n.target texmode_unified, sm_90a\r\n\
        .file 1 \"a {.cu\", 7, 9\r\n.extern .func (.param .b32 r) f(.param .b64 p);\
        .global .u64 table[2] = {generic(a), 0}; .entry declared(); // }\r\n\
        .entry k(.param .u64 .ptr .global .align 16 p, .param .align 8 .b8 s[0x18])\
        .reqntid 32, 2 .pragma \"nounroll\"; { { ret; } }\0\0";
    let code = read(text.as_bytes()).unwrap().remove(0);
    assert_eq!((code.target.to_string(), code.kernels.len()), ("compute_90a".into(), 1));
    assert_eq!(slots(&code, "k"), [(8, Holds::Pointer), (24, Holds::Anything)]);
    assert_eq!(code.kernels[0].required_block, Some([32, 2, 1]));
    assert_eq!(Vec::from_iter(code.variables.iter().map(|it| &*it.symbol)), ["table"]);
    assert!(code.bytes.starts_with(b"/*") && code.bytes.ends_with(b"}\0"));
}

#[test]
fn a_refusal_names_its_cause() {
    for (body, cause) in [
        (".entry k() { ret;", "truncated"),
        (".entry k() {}\0 .entry l() {}", "NUL"),
        (".entry k(.param .b8 s[4000000000]) {}", "the limit is 32764"),
        (".entry k(.param .pred p) {}", "declaration of k"),
        (".entry k(.param .u32 .ptr p) {}", "not of 64 bits"),
        (".entry k() .reqntid 0 {}", "empty block"),
        ("junk .entry k() {}", "\"junk\""),
        ("", "no kernel"),
    ] {
        let text = refusal(format!("{HEAD}{body}"));
        assert!(text.contains(cause), "{text}");
    }
    assert!(refusal("").contains("0 bytes are not PTX"));
    assert!(refusal("__global__ void k() {}").contains("not PTX"));
    let mut for_a_cpu = IMAGES[6].clone();
    for_a_cpu[18..20].copy_from_slice(&object::elf::EM_X86_64.to_le_bytes());
    assert!(refusal(for_a_cpu).contains("not a GPU"));
    let mut headless = IMAGES[3].clone();
    let version = headless.windows(8).position(|word| word == b".version").unwrap();
    headless[version + 1] = b'x';
    assert!(refusal(headless).contains("start with .version"));
    let mut bomb = IMAGES[9].clone();
    bomb[16..24].copy_from_slice(&(1u64 << 40).to_le_bytes());
    assert!(refusal(bomb).contains("decompress to 1099511627776"));
}

#[test]
fn a_binary_image_that_lacks_its_last_byte_is_refused() {
    IMAGES[1..].iter().for_each(|image| _ = refusal(&image[..image.len() - 1]));
}

/// Damage that is accepted must leave something that a driver can be given.
fn survives(image: &[u8]) {
    match read(image) {
        Ok(codes) => codes.iter().for_each(|code| assert!(read(&code.bytes).is_ok())),
        Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidImage),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_truncated_binary_image_is_refused(file in 1..FILES.len(), end: Index) {
        refusal(&IMAGES[file][..end.index(IMAGES[file].len())]);
    }

    #[test]
    fn truncated_ptx_is_refused_or_has_only_whole_kernels(end: Index) {
        let whole = read(&IMAGES[0]).unwrap().remove(0);
        let part = &IMAGES[0][..end.index(IMAGES[0].len())];
        if let Ok(codes) = read(part) {
            prop_assert!(whole.kernels.starts_with(&codes[0].kernels));
            let count = |mark| part.iter().filter(|&&byte| byte == mark).count();
            prop_assert_eq!(count(b'{'), count(b'}'));
        }
    }

    #[test]
    fn junk_behind_any_magic_is_refused(
        file in 1..FILES.len(),
        kept in 0..24usize,
        junk in prop::collection::vec(any::<u8>(), 0..400),
    ) {
        refusal([&IMAGES[file][..kept], &junk].concat());
    }

    #[test]
    fn damage_never_panics(
        file in 0..FILES.len(),
        // Headers are at the two ends.
        edits in prop::collection::vec((any::<Index>(), 0..3, prop_oneof![Just(0xff), any::<u8>()]), 1..6),
    ) {
        let mut image = IMAGES[file].clone();
        let length = image.len();
        for (at, part, byte) in edits {
            image[[at.index(length), at.index(160), length - 1 - at.index(1500)][part as usize]] = byte;
        }
        survives(&image);
    }

    #[test]
    fn any_run_of_ptx_words_is_survived(
        body in r#"(\.entry |\.param |\.b8 |\.u64 |\.ptr |\.global |\.reqntid |\.file |k |0x8 |/\*|[(){}\[\],;="é]){0,24}"#,
    ) {
        survives(format!("{HEAD}{body}").as_bytes());
    }
}
