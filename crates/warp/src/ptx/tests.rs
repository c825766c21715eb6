use super::*;

const HEAD: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn instructions(module: &Module) -> Result<Vec<Instruction<'_>>> {
    let only = |statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    };
    Ok(module.body(module.kernel("k").unwrap())?.into_iter().filter_map(only).collect())
}

fn kernel(body: &str) -> Module {
    Module::parse(&format!("{HEAD}.entry k() {{ {body} }}")).unwrap()
}

#[test]
fn declarations_may_be_laid_out_in_any_way() {
    let module = Module::parse(
        "\u{feff}/* .entry no() { */ .version 8.0\r\n.target texmode_unified, sm_90a\r\n\
        .file 1 \"a {.cu\", 7, 9\r\n.extern .func (.param .b32 r) f(.param .b64 p) .noreturn;\
        .global .attribute(.managed) .u64 table[2] = {generic(a), 0}, other; .entry declared(); // }\r\n\
        .global .samplerref s = { filter_mode = nearest }; .func g() {} .func h(); .alias h, g;\
        .entry k(.param .u64 .ptr .global .align 16 p, .param .align 8 .b8 s[0x18])\
        .reqntid 32, 2 .pragma \"nounroll\"; .explicitcluster .maxntid 64 { { ret; } }\
        .section .debug_info { .b32 .debug_abbrev $L__x: .b8 1 }\0\0",
    )
    .unwrap();
    assert_eq!(module.targets, ["texmode_unified", "sm_90a"]);
    assert_eq!((module.file(1), module.symbol("h")), (Some("a {.cu"), module.symbol("g")));
    assert_eq!(Vec::from_iter(module.variables.iter().map(Variable::bytes)), [16, 8, 8]);
    let [kernel] = Vec::from_iter(module.kernels())[..] else { panic!("not one kernel") };
    let parameters = kernel.parameters.iter().map(|it| (it.bytes(), it.alignment, it.is_pointer));
    assert_eq!(Vec::from_iter(parameters), [(8, 8, true), (24, 8, false)]);
    assert_eq!((kernel.required_block, kernel.largest_block), (Some([32, 2, 1]), Some([64, 1, 1])));
}

#[test]
fn any_instruction_is_read() {
    use Operand::*;
    let module = kernel(
        ".loc 1 7 3, function_name $L__s+4, inlined_at 1 2 3\n\
        @!%p new.L2::128B.1d a|b, {%tid.x, _}, [c+-4], [t, {x}], -v.b0, e[1], f+8;\n\
        p: .callprototype (.param .b32 _) _ (); call.uni (r), f, ();",
    );
    let [first, call] = &instructions(&module).unwrap()[..] else { panic!("not two") };
    assert_eq!((first.to_string(), first.line), ("new.L2::128B.1d".into(), 5));
    assert_eq!(first.guard, Some(Not("%p")));
    assert_eq!(first.location, Some(Location { file: 1, line: 7, column: 3 }));
    let expected = [
        Pair("a", "b"),
        Vector(vec![Part("%tid", "x"), Name("_")]),
        Address(Some("c"), -4),
        Coordinates("t", vec![Vector(vec![Name("x")])]),
        Negative(Part("v", "b0").into()),
        Element("e", 1),
        Offset("f", 8),
    ];
    assert_eq!(first.operands, expected);
    assert_eq!(call.operands, [List(vec![Name("r")]), Name("f"), List(vec![])]);
}

#[test]
fn constant_expressions_are_evaluated() {
    use Constant::*;
    for (text, value) in [
        ("1 + 2 * 3 << 1", Signed(14)),
        ("-7 / 2 - 010 - 0b11", Signed(-14)),
        ("-1 >> 70 | 0xE", Signed(-1)),
        ("-1 < 1U ? 5 : WARP_SZ % 5", Unsigned(2)),
        ("(.s64)~0 >= 0 || !1", Signed(0)),
        ("-9223372036854775808", Unsigned(1 << 63)),
        ("1.5e+1 - .5", Double(14.5)),
        ("-0f3F800000", Single(0xbf80_0000)),
        ("0d3FF000000000000E-0d3FF000000000000E", Double(0.0)),
    ] {
        let module = kernel(&format!("a {text};"));
        assert_eq!(
            instructions(&module).unwrap()[0].operands,
            [Operand::Constant(value)],
            "{text}"
        );
    }
}

#[test]
fn an_odd_body_fails_only_when_it_is_read() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    for (body, cause) in [
        ("\nadd.s32 a b;".into(), "line 5: \"b\" stands where \";\" should, in add.s32"),
        ("a 1 / 0;".into(), "/ has no value"),
        ("a 99999999999999999999;".into(), "where a number should"),
        ("é".into(), "the character 'é'"),
        (deep("{", "}"), "nested over 128 deep"),
        (format!("a {};", deep("(", ")")), "nested over 128 deep"),
        (format!("a {};", deep("-", "")), "nested over 128 deep"),
        (format!("a {};", deep("1?", ":1")), "nested over 128 deep"),
    ] {
        let error = instructions(&kernel(&body)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    for (text, cause) in [
        (".entry k() { ret;", "line 4: it is truncated"),
        (".entry k() /*", "truncated in a comment"),
        (".entry k() {}\0 .entry l() {}", "NUL"),
        (".entry k(.param .pred p) {}", "declaration of k"),
        (".entry k() {} .entry k() {}", "k is defined twice"),
        (".global .align 3 .b8 a;", "3 is not an alignment"),
        (".address_size 32", "not of 64 bits"),
        ("junk .entry k() {}", "\"junk\""),
    ] {
        let error = Module::parse(&format!("{HEAD}{text}")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
