//! What each of NVIDIA's opcodes does.
//!
//! An opcode that starts with an extra `U`, such as `UIADD3`, does the same as the opcode without it, but once for the
//! whole subgroup. Both have the same class.

use crate::results::AccessDirection;
use crate::results::InstructionClass::{self, *};

/// The opcodes of each class, without their modifiers.
const CLASSES: [(InstructionClass, &str); 15] = [
    (
        Integer,
        "BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IDP4A IMAD IMNMX IMUL IMUL32I ISCADD ISCADD32I ISETP LEA LOP LOP3 \
         LOP32I PLOP3 POPC PSETP SHF SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3",
    ),
    (
        Float,
        "DADD DFMA DMUL DSETP FADD FADD2 FADD32I FCHK FFMA FFMA2 FFMA32I FMNMX FMNMX3 FMUL FMUL2 FMUL32I FSET FSETP \
         FSWZADD HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I HSET2 HSETP2 VHMNMX",
    ),
    (Special, "F2F F2FP F2I F2IP FRND I2F I2FP I2I I2IP MUFU"),
    (Matrix, "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA MOVM OMMA QGMMA QMMA"),
    (Move, "CS2R CS2UR FSEL LEPC MOV MOV32I P2R P2UR PRMT R2P R2UR S2R S2UR SEL SGXT UP2UR UR2UP"),
    (Global, "LD LDG LDGSTS ST STG"),
    (Shared, "LDS LDSM STS STSM"),
    (Local, "LDL STL"),
    (Constant, "LDC LDCU"),
    (Atomic, "ATOM ATOMG ATOMS RED REDG SUATOM SURED"),
    (Image, "SULD SUQUERY SUST TEX TLD TLD4 TMML TXD TXQ"),
    (Attribute, "AL2P ALD AST IPA ISBERD ISBEWR LDTRAM OUT PIXLD"),
    (Subgroup, "CREDUX ELECT MATCH REDUX SHFL VOTE VOTEU"),
    (Barrier, "B2R BAR CCTL CGAERRBAR DEPBAR ERRBAR FENCE LDGDEPBAR MEMBAR R2B"),
    (
        Control,
        "BMOV BPT BRA BREAK BRX BRXU BSSY BSYNC CALL EXIT JMP JMX JMXU KILL NANOSLEEP NOP RET WARPSYNC YIELD",
    ),
];

/// The class of an instruction. `opcode` has its modifiers, as in `IMAD.MOV.U32`.
pub fn class_of(opcode: &str, operands: &str) -> InstructionClass {
    let (name, modifiers) = opcode.split_once('.').unwrap_or((opcode, ""));
    // The compiler spreads moves over idle units, by writing them as 0 × 0 + x.
    let multiplies_zeros = name == "HFMA2" && operands.contains("-RZ, RZ,");
    if multiplies_zeros || (name == "IMAD" && modifiers.starts_with("MOV")) {
        return Move;
    }
    class_of_name(name)
        .or_else(|| class_of_name(name.strip_prefix('U')?))
        .unwrap_or(Other)
}

fn class_of_name(name: &str) -> Option<InstructionClass> {
    let (class, _) = CLASSES.iter().find(|(_, names)| names.split(' ').any(|known| known == name))?;
    Some(*class)
}

/// The direction of a load or store, and the bytes that it moves for one thread. Returns `None` for any instruction
/// that is not in the class `Global`, `Shared` or `Local`.
pub fn access_of(opcode: &str) -> Option<(AccessDirection, u32)> {
    let mut parts = opcode.split('.');
    let name = parts.next()?;
    if !matches!(class_of_name(name)?, Global | Shared | Local) {
        return None;
    }
    let direction = if name.starts_with("LD") { AccessDirection::Load } else { AccessDirection::Store };

    // A load or store of matrices ends in how many there are, and each takes one register of every thread.
    let moves_matrices = name.ends_with("SM");
    let bytes = parts.find_map(|modifier| match modifier {
        "U8" | "S8" => Some(1),
        "U16" | "S16" => Some(2),
        "64" => Some(8),
        "128" => Some(16),
        "256" => Some(32),
        "2" if moves_matrices => Some(8),
        "4" if moves_matrices => Some(16),
        _ => None,
    });
    Some((direction, bytes.unwrap_or(4)))
}
