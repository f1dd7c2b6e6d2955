//! Tests of the whole analysis, on small pieces of IR.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A loop that carries four registers, beside two that are made before it and used after.
const LOOP: &str = "BB0
/* logical preds: / linear preds: / kind: uniform, top-level, */
\t s2: %1:s[0-1],  v1: %2:v[0] = p_startpgm
\t// 0x10 t:1:0
\t v2: %3 = global_load_dwordx2 %2, %1 storage:buffer
\t// 0x14 t:2:0
\t v4: %4 = p_create_vector 0, 0, 0, 0
\tp_branch
BB1
/* logical preds: BB0, BB1, / linear preds: BB0, BB1, / kind: loop-header, */
\t v4: %5 = p_phi (kill)%4, (kill)%7
\t v1: (kill)%8 = p_phi %2, %2
\t// 0x20 t:3:0
\t v4: %6 = scratch_load_dwordx4 (kill)%2 storage:scratch semantics:private
\t// 0x24 t:4:0
\t v4: (precise)%7 = v_made_up (kill)%5, -|(kill)%6|
\tp_cbranch_z %0:exec
BB3
/* logical preds: BB1, / linear preds: BB1, / kind: loop-exit, */
\t// (null):0:0
\tglobal_store_dwordx4 (kill)%3, (kill)%7
\t// 0x30 t:5:0
\ts_endpgm
";

/// Analyses IR whose marks name lines 1 to 9 of the file `t`.
fn read(blocks: &str) -> Result<Pressure, AcoError> {
    let place = |line| Place { file: Some("a.comp".into()), line: Some(line), function: None };
    let table = LineTable { name: "t".into(), places: (1..=9).map(place).collect(), ..LineTable::default() };
    analyse(&format!("After Spilling:\nACO shader stage: SW (CS), HW (COMPUTE_SHADER)\n{blocks}"), &[table])
}

/// The peak of one block that starts with `%1` and `%2`, of one and four registers.
fn peak(code: &str) -> u32 {
    let start = "BB0\n/* logical preds: / linear preds: / kind: */\n\t v1: %1,  v4: %2 = p_startpgm\n";
    read(&format!("{start}{code}")).unwrap().peak.unwrap().live
}

#[test]
fn a_line_keeps_the_text_of_the_instructions_that_it_counts() {
    let lines = read(LOOP).unwrap().lines;
    assert_eq!(lines[2].ir, ["v4: (precise)%7 = v_made_up (kill)%5, -|(kill)%6|", "p_cbranch_z %0:exec"]);
    assert!(lines.iter().all(|line| line.ir.len() == line.instructions as usize));
}

#[test]
fn what_a_loop_carries_goes_with_the_line_that_updates_it() {
    let Pressure { peak, held, lines } = read(LOOP).unwrap();
    assert_eq!(peak.map(|peak| (peak.live, peak.place.line)), Some((11, Some(3))));
    let held: Vec<_> = held.iter().map(|holder| (holder.place.line, holder.registers)).collect();
    assert_eq!(held, [(Some(3), 4), (Some(4), 4), (Some(1), 2), (None, 1)]);
    let lines: Vec<_> = lines
        .iter()
        .map(|line| (line.place.line.unwrap(), line.live, line.instructions, line.scratch))
        .collect();
    assert_eq!(lines, [(1, 3, 1, 0), (3, 11, 1, 1), (4, 11, 2, 0), (5, 6, 2, 0)]);
}

#[test]
fn an_instruction_takes_what_it_needs_only_while_it_runs() {
    assert_eq!(peak("\t v4: %3 = v_a (kill)%2\n\tuse %1, %3"), 5);
    assert_eq!(peak("\t v4: %3 = v_a (lateKill)%2\n\tuse %1, %3"), 9, "an operand that dies late");
    assert_eq!(peak("\t v3: (kill)%3 = v_a %2\n\tuse %1, %2"), 8, "a result that is never used");
    assert_eq!(peak("\t v1: %3 = v_fmac_f32 (kill)%2, 0, %1\n\tuse %1, %3"), 6, "a copy to add to");
    assert_eq!(
        peak("\t v1: %3 = image_load 0, 0,  v1: undef, (%1, %1) 2d\n\tuse %1, %2, %3"),
        7,
        "a repeated coordinate"
    );
    assert_eq!(peak("\t v6b: %3 = v_a %1\n\tuse %1, %2, %3"), 7, "six bytes");
    assert_eq!(
        peak(
            "\tp_parallelcopy\n\t    v1: %3 = %1\n\t    s1: %4 = 0\n\t    v4: %5 = %2\n\tuse %1, %2, %3, %5"
        ),
        10
    );
}

#[test]
fn what_is_not_understood_is_refused() {
    for (old, new, why) in [
        (" v2: %3", " q2: %3", "q2: %3"),
        ("(kill)%3", "(kill)%33", "never defines %33"),
        ("%6 = scratch", "%4 = scratch", "%4 = scratch"),
        ("preds: BB1, / linear", "preds: BB2, / linear", "no block BB2"),
        ("t:3:0", "t:30:0", "a line, 30,"),
        ("\tp_branch", "goto BB1", "goto BB1"),
    ] {
        let error = read(&LOOP.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    assert!(
        analyse("After RA:\n", &[])
            .unwrap_err()
            .to_string()
            .contains("before scheduling")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_text_is_refused_or_adds_up(at in 0..LOOP.len(), length in 0..12usize, new in "[0-9%vsB,:=() \t\n]{0,3}") {
        let text = format!("{}{new}{}", &LOOP[..at], &LOOP[(at + length).min(LOOP.len())..]);
        if let Ok(Pressure { peak, held, .. }) = read(&text) {
            prop_assert_eq!(held.iter().map(|holder| holder.registers).sum::<u32>(), peak.unwrap().live);
        }
    }

    /// Each value has a size in registers, and a lifetime: its one use is that many instructions after its definition.
    #[test]
    fn the_peak_of_straight_code_is_its_most_overlapping_lives(
        values in prop::collection::vec((1..5u32, 1..9usize), 1..30),
    ) {
        let (sizes, lifetimes): (Vec<u32>, Vec<usize>) = values.into_iter().unzip();
        let count = sizes.len();
        let last_use = |value: usize| value + lifetimes[value];

        let mut code = String::new();
        for step in 0..count + 9 {
            let used = (0..count).filter(|&value| last_use(value) == step);
            let operands: Vec<String> = used.map(|value| format!("%{}", value + 3)).collect();
            let result = sizes.get(step).map(|size| format!(" v{size}: %{} = ", step + 3)).unwrap_or_default();
            // Each instruction has a block of its own, since a value must stay live across blocks too.
            code += &format!("BB{}\n/* logical preds: BB{step}, / linear preds: / kind: */\n", step + 1);
            code += &format!("\t{result}v_a {}\n", operands.join(", "));
        }

        let live_registers = |step: usize| {
            let live = (0..count).filter(|&value| value <= step && step < last_use(value));
            live.map(|value| sizes[value]).sum()
        };
        prop_assert_eq!(peak(&code), (0..count).map(live_registers).fold(5, u32::max));
    }
}
