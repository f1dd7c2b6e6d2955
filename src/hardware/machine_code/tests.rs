//! The reader on real caches, which an H100 with driver 580.178.04 wrote, and on damaged copies of them.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::cache::{entry_values, read_program, unpack};
use super::opcodes::{access_of, class_of};
use super::*;
use crate::plan::Stage;
use crate::results::AccessDirection::{Load, Store};
use crate::results::{InstructionClass, Pipeline};

/// The driver's `Binary Size` for `mixed.comp`.
pub const MIXED_SIZE: u64 = 2944;
/// The driver's `Binary Size` for `surface.vert`, and also for `surface.frag`.
pub const SURFACE_SIZE: u64 = 640;
/// Where the first entry of a cache starts.
pub const FIRST_ENTRY: usize = 36;

/// The cache of `tests/inputs/nvidia/mixed.comp`.
pub fn mixed_cache() -> Vec<u8> {
    include_bytes!("../../../tests/inputs/nvidia/mixed.cache").to_vec()
}

/// The cache of `surface.vert` linked with `surface.frag`, from `tests/inputs/stats/stages/`.
pub fn surface_cache() -> Vec<u8> {
    include_bytes!("../../../tests/inputs/nvidia/surface.cache").to_vec()
}

fn unpacked_mixed() -> Vec<u8> {
    unpack(entry_values(&mixed_cache()).unwrap()[0]).unwrap()
}

fn overwritten(mut bytes: Vec<u8>, offset: usize, new: &[u8]) -> Vec<u8> {
    bytes[offset..][..new.len()].copy_from_slice(new);
    bytes
}

fn error_of(cache: &[u8]) -> CacheError {
    find_program(cache, Stage::Compute, MIXED_SIZE).unwrap_err()
}

#[test]
fn a_compute_program_is_as_long_as_the_driver_says() {
    let program = find_program(&mixed_cache(), Stage::Compute, MIXED_SIZE).unwrap();
    assert_eq!(program.code_bytes, MIXED_SIZE);
    assert!(program.bytes.starts_with(b"NVuc"));

    let error = find_program(&mixed_cache(), Stage::Compute, 3072).unwrap_err();
    assert_eq!(error, CacheError::SizeDiffers { found: MIXED_SIZE, reported: 3072 });
}

#[test]
fn each_graphics_stage_has_its_own_program() {
    let vertex = find_program(&surface_cache(), Stage::Vertex, SURFACE_SIZE).unwrap();
    let fragment = find_program(&surface_cache(), Stage::Fragment, SURFACE_SIZE).unwrap();
    assert_ne!(vertex.bytes, fragment.bytes);
    // The driver's figure includes a header of 128 bytes.
    assert_eq!(vertex.code_bytes, 512);
    assert_eq!(error_of(&surface_cache()), CacheError::NotOneProgram { stage: Stage::Compute, count: 0 });
}

#[test]
fn an_unknown_cache_is_refused() {
    let error_with = |offset, new: &[u8]| error_of(&overwritten(mixed_cache(), offset, new));
    assert_eq!(error_with(8, &[0x02, 0x10]), CacheError::UnknownHeader);
    assert_eq!(error_with(FIRST_ENTRY + 8, b"_NVDICT_"), CacheError::Dictionary);
    assert_eq!(error_with(FIRST_ENTRY + 20, b"CPKW"), CacheError::MissingMark("CPKV"));
    // The next three change the stated length, zstd's magic number, and the flag by which a frame names a dictionary.
    assert_eq!(error_with(96, &[0x7B]), CacheError::NotZstd);
    assert_eq!(error_with(100, b"LZ4 "), CacheError::NotZstd);
    assert_eq!(error_with(104, &[0x61]), CacheError::Dictionary);
    assert_eq!(error_of(&[mixed_cache(), vec![0; 3]].concat()), CacheError::TrailingBytes(3));
}

#[test]
fn an_unknown_program_is_refused() {
    let error_with =
        |offset, new: &[u8]| read_program(&overwritten(unpacked_mixed(), offset, new)).unwrap_err();
    assert_eq!(error_with(0, b"NVVMVKRT"), CacheError::MissingMark("NVDANVVM"));
    assert_eq!(error_with(8, b"\x7FELF"), CacheError::MissingMark("NVuc"));
    assert_eq!(error_with(12, &[2]), CacheError::UnknownVersion(2));
    // The second section is the code. These change its type, and move it past the program's end.
    assert_eq!(error_with(72, &[0x7F]), CacheError::NoCode);
    assert_eq!(error_with(80, &[0xFF, 0xFF]), CacheError::CutOff);
}

#[test]
fn a_cache_that_is_cut_off_anywhere_is_refused() {
    let cache = surface_cache();
    for length in 0..cache.len() {
        let error = find_program(&cache[..length], Stage::Vertex, SURFACE_SIZE).unwrap_err();
        assert_eq!(error, CacheError::CutOff, "at {length} bytes");
    }
}

/// Flips bits of some of the first `reach` bytes.
fn damaged(mut bytes: Vec<u8>, reach: usize, flips: &[(Index, u8)]) -> Vec<u8> {
    let reach = reach.min(bytes.len());
    for (index, bits) in flips {
        bytes[index.index(reach)] ^= bits;
    }
    bytes
}

fn flips() -> impl Strategy<Value = Vec<(Index, u8)>> {
    prop::collection::vec((any::<Index>(), 1..=u8::MAX), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(580),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The frames have no checksum, so some damage cannot be told. The reader must then still give a whole program.
    #[test]
    fn damage_anywhere_gives_an_error_or_a_whole_program(
        flips in flips(),
        reach in prop::sample::select(&[128, 512, usize::MAX]),
    ) {
        if let Ok(program) = find_program(&damaged(mixed_cache(), reach, &flips), Stage::Compute, MIXED_SIZE) {
            prop_assert_eq!(program.code_bytes, MIXED_SIZE);
            prop_assert!(program.bytes.starts_with(b"NVuc"));
        }
    }

    #[test]
    fn damage_to_a_length_or_a_mark_gives_an_error(
        offset in prop_oneof![0..12usize, 32..36usize, 52..60usize, 96..104usize],
        bits in 1..=u8::MAX,
    ) {
        let mut cache = mixed_cache();
        cache[offset] ^= bits;
        prop_assert!(find_program(&cache, Stage::Compute, MIXED_SIZE).is_err());
    }

    #[test]
    fn damaged_sections_never_reach_outside_their_program(flips in flips()) {
        if let Ok(program) = read_program(&damaged(unpacked_mixed(), 400, &flips)) {
            prop_assert!(program.code_bytes <= program.bytes.len() as u64);
        }
    }
}

const LISTING: &str =
    "\t.headerflags\t@\"EF_CUDA_64BIT_ADDRESS EF_CUDA_SM86 EF_CUDA_VIRTUAL_SM(EF_CUDA_SM86)\"
        /*0000*/              @!P0 LDG.E.64.CONSTANT R4, [R3.U32+UR4], !P1 ;
        /*0010*/                   NOP ;
        /*0020*/                   EXIT ;
        /*0030*/                   BRA 0x30;
        /*0040*/                   NOP;
";

#[test]
fn padding_is_not_counted() {
    let mix = count_instructions(LISTING, 5 * 16).unwrap();
    assert_eq!(mix.architecture, "SM86");
    assert_eq!(mix.classes, [(InstructionClass::Global, 1), (InstructionClass::Control, 2)].into());
    assert_eq!(mix.accesses[0].bytes, 8);
}

#[test]
fn a_spill_is_told_from_an_array() {
    for (instruction, spills) in [
        ("STL [0x1b0], R9", 1),
        ("LDL.LU R51, [RZ]", 1),
        ("STL [R6+0x10], R7", 0),
        ("STL.128 [0x10], RZ", 0),
        ("LDS R2, [0x10]", 0),
    ] {
        let listing = LISTING.replacen("NOP", instruction, 1);
        assert_eq!(count_instructions(&listing, 5 * 16).unwrap().spills, spills, "{instruction}");
    }
}

#[test]
fn surplus_shared_memory_is_taken_for_spills_only_in_whole_registers() {
    let registers = |allocated, declared| {
        registers_in_shared(&Pipeline {
            threads: Some(1024),
            shared_bytes: Some(allocated),
            declared_shared_bytes: Some(declared),
            ..Pipeline::default()
        })
    };
    // These are `sort/radix` and `lbvh/build` on the H100.
    assert_eq!(registers(41088, 4224), Some(9));
    assert_eq!(registers(24672, 24576), None);
    assert_eq!(registers(0, 256), None);
}

#[test]
fn a_listing_must_fit_its_code() {
    assert_eq!(count_instructions(LISTING, 7 * 16).unwrap().count(InstructionClass::Other), 2);
    assert_eq!(count_instructions(LISTING, 64), Err(ListingError::WrongLength { listed: 5, code_bytes: 64 }));
    assert_eq!(count_instructions("", 64), Err(ListingError::NoArchitecture));
    assert_eq!(
        count_instructions(&LISTING.replace("SM86", "SM61"), 80),
        Err(ListingError::OldArchitecture(61))
    );
}

#[test]
fn an_instruction_is_classed_by_what_it_does() {
    for (opcode, operands, class) in [
        ("IMAD.SHL.U32", "R3, R1, 0x10, RZ", InstructionClass::Integer),
        ("IMAD.MOV.U32", "R9, RZ, RZ, 0x4", InstructionClass::Move),
        ("HFMA2.MMA", "R4, -RZ, RZ, 0, 0", InstructionClass::Move),
        ("HFMA2", "R4, R1, R2, R3", InstructionClass::Float),
        ("UIADD3", "UR4, UR4, 0x1, URZ", InstructionClass::Integer),
        ("ULDC.64", "UR4, c[0x0][0x30]", InstructionClass::Constant),
        ("REDUX.SUM", "UR4, R2", InstructionClass::Subgroup),
        ("REDG.E.ADD.STRONG.GPU", "[R2], R0", InstructionClass::Atomic),
        ("CSMTEST", "", InstructionClass::Other),
    ] {
        assert_eq!(class_of(opcode, operands), class, "{opcode}");
    }
}

#[test]
fn a_width_is_read_from_the_modifiers() {
    for (opcode, access) in [
        ("LDG.E.U16.STRONG.SM", Some((Load, 2))),
        ("LDS", Some((Load, 4))),
        ("STG.E.64.STRONG.SM", Some((Store, 8))),
        ("LDL.LU.128", Some((Load, 16))),
        ("LDSM.16.M88.4", Some((Load, 16))),
        ("ULDC.64", None),
        ("ATOMS.ADD", None),
    ] {
        assert_eq!(access_of(opcode), access, "{opcode}");
    }
}
