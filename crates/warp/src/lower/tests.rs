//! Refusals, limits and damaged text. What instructions compute is in the conformance suite.

use offhand_core::Result;

use crate::ptx::Module;
use crate::{SharedMemory, Target, Variables, Vectors};

const HEAD: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// It has most kinds of statement and operand.
const SAMPLE: &str = include_str!("sample.ptx");

/// Does all that a host does with a module.
fn compile(text: &str, block: Option<[u32; 3]>) -> Result<()> {
    let module = Module::parse(text)?;
    let variables = Variables::of(&module)?;
    if variables.bytes() < 1 << 20 {
        variables.initialize(&module, &mut vec![0; variables.bytes()])?;
    }
    let target = Target { vectors: Vectors::Avx2, has_vector_math: true };
    module.kernels().try_for_each(|it| crate::compile(&module, &it.name, block, target).map(drop))
}

fn kernel(body: &str) -> String {
    format!(
        "{HEAD}.entry k(.param .u32 n) {{ .reg .b32 %r<9>; .reg .b64 %d; .reg .pred %p;\n{body} }}"
    )
}

#[test]
fn a_refusal_names_the_instruction_and_its_line() {
    let error =
        compile(&(kernel(".loc 1 7 0\nnew.b32 %r1;") + ".file 1 \"a.cu\""), None).unwrap_err();
    let expected = "line 6 (a.cu:7): new.b32 cannot run on the CPU: the instruction is not known";
    assert_eq!(error.message(), expected);
    for (body, cause) in [
        ("add.new.s32 %r1, %r2, 1;", ".new is not known"),
        ("add.s32 %r1, %r2;", "too few operands"),
        ("add.s32 %r1, %r2, 1, 2;", "too many operands"),
        ("add.s32 %r1, %r9, 1;", "%r9 is not known"),
        ("add.s64 %d, %r1, 1;", "32 bits where it needs 64"),
        ("add.s32 %r1, %p, 1;", "1 bits where it needs 32"),
        ("ld.v2.u32 {%r1}, [%d];", "1 of 2 elements"),
        ("ld.param.u32 %r1, [n+1];", "outside n"),
        ("ld.param.u32 %r1, [n+-4];", "outside n"),
        ("{ x: } bra x;", "x is not a label"),
        ("call f;", "f is not a function"),
        ("tex.1d.v4.s32.s32 {%r1, %r2, %r3, %r4}, [%d, {%r1}];", "not known"),
        (".local .b8 a[4000000000];", "a ends past the limit of 524288 bytes"),
        (".shared .b64 a[4000000000][4000000000];", "a ends past the limit"),
        (".param .b8 a[4000000000]; st.param.b8 [a], 0;", "a has over 65536 bytes"),
    ] {
        let error = compile(&kernel(body), None).unwrap_err().to_string();
        assert!(error.contains("line 5") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_directive_that_would_change_the_result_is_not_passed_over() {
    let clustered = |blocks| format!("{HEAD}.entry k() .reqnctapercluster {blocks} {{}}");
    for (text, cause) in [
        (kernel("ld.shared.u32 %r1, [s];") + ".shared .u32 s = 5;", "cannot have an initializer"),
        (clustered("1, 2"), "line 4: k needs clusters"),
        (kernel("# if 0\nexit;\n#endif\n"), "line 5: the PTX needs C's preprocessor"),
    ] {
        let error = compile(&text, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    compile(&clustered("1, 1, 1"), None).unwrap();
    compile(&kernel("#line 7\n# 8 \"if.ptx\"\n/*\n#if 0\n*/"), None).unwrap();
}

#[test]
fn a_register_costs_nothing_until_it_is_used() {
    let module =
        Module::parse(&kernel(".reg .b32 %x<4000000000>; mov.b32 %x3999999999, 1;")).unwrap();
    assert!(super::lower(&module, "k").unwrap()[0].types.len() < 10);
}

#[test]
fn a_kernel_has_only_the_shared_variables_that_it_reaches() {
    let text = format!(
        "{HEAD}.shared .b8 used[3]; .shared .b8 unused[100]; .extern .shared .align 64 .b8 more[];
        .func f() {{ .shared .b32 own[2]; st.shared.b8 [used], 0; st.shared.b8 [more], 0; }}
        .entry k() {{ call f; }} .entry none() {{}}"
    );
    let of = |name| SharedMemory::of(&Module::parse(&text).unwrap(), name).unwrap();
    assert_eq!(of("k"), SharedMemory { static_bytes: 12, dynamic_offset: 64 });
    assert_eq!(of("none"), SharedMemory { static_bytes: 0, dynamic_offset: 0 });
}

/// Most changes put one word in the place of another like it, so that the text gets past the parser.
fn mutate(words: &[&str], rng: &mut fastrand::Rng) -> String {
    const ODD: &str = "0 1 -1 7 33 64 65536 4294967295 9223372036854775807 0f7FC00000 1.5 _ b8 b128 \
        pred f16 v8 { } [ ] ( ) ; , . @ ! | < > \" /* é";
    let (odd, mut changed) = (Vec::from_iter(ODD.split(' ')), words.to_vec());
    let kind = |at: usize| {
        let first = words[at].chars().next().unwrap_or(' ');
        (words[at.max(1) - 1] == ".", first == '%', first.is_numeric(), first.is_alphabetic())
    };
    for _ in 0..rng.u32(1..4) {
        let at = rng.usize(..words.len());
        let (line, other) =
            (words[at..].iter().take_while(|it| **it != "\n").count(), rng.usize(..words.len()));
        match rng.u32(..10) {
            0 => changed[at] = odd[rng.usize(..odd.len())],
            1 if kind(at).2 => changed[at] = odd[rng.usize(..11)],
            2 if words[at.max(1) - 1] == "\n" => changed[at..at + line].fill(""),
            _ if words[at].starts_with(|it: char| it.is_alphanumeric() || it == '%') => {
                let mut others = (other..words.len()).chain(0..other);
                changed[at] = words[others.find(|other| kind(*other) == kind(at)).unwrap_or(at)];
            }
            _ => {}
        }
    }
    changed.concat()
}

/// `OFFHAND_FUZZ_ROUNDS` makes it run for longer.
#[test]
fn damaged_text_never_panics() {
    compile(SAMPLE, None).unwrap();
    let (mut words, mut rest) = (Vec::new(), SAMPLE);
    while !rest.is_empty() {
        let end = rest.find(|it: char| !it.is_alphanumeric() && !"%_".contains(it));
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()).max(1));
        words.push(word);
    }
    let rounds = std::env::var("OFFHAND_FUZZ_ROUNDS").map_or(1500, |it| it.parse().unwrap());
    let (mut outcomes, mut panics) = ([0; 2], Vec::new());
    for seed in 0..rounds {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (text, block) = (mutate(&words, rng), [None, Some([48, 2, 1])][rng.usize(..2)]);
        if text == SAMPLE {
            continue;
        }
        match std::panic::catch_unwind(|| compile(&text, block)) {
            Ok(result) => outcomes[usize::from(result.is_ok())] += 1,
            Err(_) => {
                let changed = text.lines().filter(|line| !SAMPLE.contains(line));
                panics.push(format!("seed {seed}: {:?}", Vec::from_iter(changed)));
            }
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
    assert!(
        outcomes.iter().all(|count| *count > rounds / 20),
        "{outcomes:?} were refused and taken"
    );
    for end in (0..SAMPLE.len()).step_by(7) {
        _ = Module::parse(&SAMPLE[..end]);
    }
}
