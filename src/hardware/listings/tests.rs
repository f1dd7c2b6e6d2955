use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::hardware::machine_code::find_program;
use crate::hardware::machine_code::tests::{MIXED_SIZE, mixed_cache};
use crate::plan::Stage;

/// For each dialect, a listing with `{}` where one more line goes.
const AMD: &str = "BB0:\n{}\n\ts_endpgm ; bf810000";
const ACO: &str = "After Spilling:\nACO shader stage: compute_cs\n{}";
const NAK: &str = "{}\n} -> [1]";
const IR3: &str = "Native code for a shader:\n{}\n; CL prog 1/1: 5 cat0, 1 cat1";
const NVIDIA: &str = "/*0000*/ NOP ;\n{}";

fn changed_lines(old: &str, new: &str) -> usize {
    align(old, new).iter().filter(|pair| pair.has_changed).count()
}

fn differs(frame: &str, old: &str, new: &str) -> bool {
    changed_lines(&frame.replace("{}", old), &frame.replace("{}", new)) > 0
}

#[test]
fn names_addresses_and_encodings_are_no_changes() {
    for (frame, old, new) in [
        (AMD, "v_add_f32 v1, -v2, |s3| ; 0602", "v_add_f32 v10,  -v22, |s4|  ; 06ff"),
        (AMD, "s_load_b128 s[4:7], s[0:1], 0x10", "s_load_b128 s[8:11], s[2:3], 0x10"),
        (AMD, "s_branch BB3\nBB3:", "s_branch BB12\nBB12:"),
        (AMD, "v_mov_b16 v1.l, v2.h", "v_mov_b16 v1.h, v2.l"),
        (AMD, "s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 0x1a4", "s_getpc_b64 s[2:3]\ns_add_u32 s2, s2, 0x200"),
        (ACO, "v1: %5:v[0] = v_mov_b32 (kill)%4", "v1: %50:v[2] = v_mov_b32 %49"),
        (ACO, "BB1\n/* logical preds: BB0, */", "BB2\n/* logical preds: BB0, BB1, */"),
        (NAK, "r1 = ld.b32 [r2..4], p0 // delay=2 wr:0", "r7 = ld.b32 [r8..10], p1 // delay=2 wr:1"),
        (NAK, "block 1 L5 [0] -> {\n@!p0 bra pT L4", "block 2 L9 [0, 1] -> {\n@!p3 bra pT L11"),
        (
            IR3,
            "l28:\nadd.u r1.x, (r)c1.x, hr0.w\nbr p0.x, #l28",
            "l9:\nadd.u r2.y, (r)c2.w, hr1.x\nbr p0.y, #l9",
        ),
        (NVIDIA, "/*0010*/ @!P0 BRA 0x1b0 ;", "/*0040*/ @!P2 BRA 0x2c0 ;"),
        (NVIDIA, "/*0010*/ BSSY B0, `(.L_x_1) ;\n.L_x_1:", "/*0010*/ BSSY B1, `(.L_x_7) ;\n.L_x_7:"),
        (NVIDIA, "/*0010*/ LDG.E R4, [R3.U32+UR4] ; /* 0x01 */", "/*0020*/ LDG.E R5, [R9.reuse.U32+UR6] ;"),
    ] {
        assert!(!differs(frame, old, new), "{old} | {new}");
    }
}

#[test]
fn opcodes_constants_widths_and_kinds_of_register_are_changes() {
    for (frame, old, new) in [
        (AMD, "v_add_f32 v1, v2, v3", "v_add_f16 v1, v2, v3"),
        (AMD, "v_add_f32 v1, v2, v3", "v_add_f32 v1, s2, v3"),
        (AMD, "s_add_u32 s0, s0, 0x1a4", "s_add_u32 s0, s0, 0x200"),
        (AMD, "image_load v[0:3], v[4:5]", "image_load v[0:2], v[4:5]"),
        (AMD, "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        (ACO, "v1: %5 = p_create_vector %4", "v2: %5 = p_create_vector %4"),
        (NAK, "r1 = ld.b32 [r2..4]", "r1 = ld.b64 [r2..4]"),
        (NAK, "r1 = ldc c[0x1][0x10]", "r1 = ldc c[0x1][0x14]"),
        (IR3, "mov r1.x, r0.x", "mov hr1.x, r0.x"),
        (IR3, "(rpt1)nop", "(rpt4)nop"),
        (NVIDIA, "/*0010*/ MOV R1, 0x10 ;", "/*0010*/ MOV R1, 0x20 ;"),
        (NVIDIA, "/*0010*/ @P0 EXIT ;", "/*0010*/ @!P0 EXIT ;"),
        ("{}", "mov r1", "mov r2"),
    ] {
        assert!(differs(frame, old, new), "{old} | {new}");
    }
}

#[test]
fn one_instruction_less_in_nvidias_own_code_is_one_change() {
    let program = find_program(&mixed_cache(), Stage::Compute, MIXED_SIZE).unwrap();
    let old = crate::nvdisasm::disassemble(&program.bytes).unwrap();
    // The new listing has other registers, and other addresses, both at the lines' starts and in the branches.
    let renamed = old.replace(" R1", " R21").replace("BRA 0x", "BRA 0x1").replace("/*01", "/*11");
    assert!(old.contains("BRA 0x") && old.contains(" R1"));
    let new: Vec<&str> = renamed.lines().filter(|line| !line.contains("MUFU")).collect();

    let pairs = align(&old, &new.join("\n"));
    let changed: Vec<&LinePair> = pairs.iter().filter(|pair| pair.has_changed).collect();
    assert_eq!((pairs.len(), changed.len()), (184, 1));
    assert!(changed[0].new.is_none() && changed[0].old.as_ref().unwrap().text.contains("MUFU"));
}

#[test]
fn radvs_apology_is_no_listing() {
    let apology = "Shader disassembly is not supported in the current configuration.\n";
    assert!(!is_code_listing("Assembly", apology) && !is_code_listing("NIR Shader(s)", "shader"));
    assert!(is_code_listing("NAK assembly", "block") && is_code_listing("ACO IR", "BB0"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_two_listings_keep_all_their_lines_in_order(
        frame in prop::sample::select(vec![AMD, ACO, NAK, IR3, NVIDIA, "{}"]),
        bodies in [r"([vsrR%\[\]:.;/*é 0-9]{0,12}\n){0,12}"; 2],
    ) {
        let [old, new] = bodies.map(|body| frame.replace("{}", &body));
        prop_assert_eq!(changed_lines(&old, &old), 0);

        let pairs = align(&old, &new);
        let numbers = |text: &str| -> Vec<usize> { read_listing(text).iter().map(|line| line.number).collect() };
        let old_numbers: Vec<usize> = pairs.iter().filter_map(|pair| Some(pair.old.as_ref()?.number)).collect();
        let new_numbers: Vec<usize> = pairs.iter().filter_map(|pair| Some(pair.new.as_ref()?.number)).collect();
        prop_assert_eq!(old_numbers, numbers(&old));
        prop_assert_eq!(new_numbers, numbers(&new));
    }
}
