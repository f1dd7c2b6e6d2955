//! SPIR-V as raw words: its header, and its division into instructions. Nothing here needs the grammar.

use rspirv::spirv::{MAGIC_NUMBER, Op};

use crate::{Error, Result};

/// The length of a module's header.
pub const HEADER_WORDS: usize = 5;
/// The index of the header's word that names the module's generator, in its high half.
pub const GENERATOR: usize = 2;
/// The index of the header's word that holds the id bound, which is greater than every id.
pub const BOUND: usize = 3;

/// The error for a damaged module.
pub fn invalid_spirv(why: impl std::fmt::Display) -> Error {
    Error::Input(format!("not valid SPIR-V: {why}; compile it again, or see what spirv-val says"))
}

/// The words of a binary of either byte order, in the host's.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let read_word = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(invalid_spirv("it does not start with the magic number")),
    };
    if !rest.is_empty() {
        return Err(invalid_spirv("it is truncated in the middle of a word"));
    }
    Ok(chunks.iter().copied().map(read_word).collect())
}

/// The words of each instruction after the header.
pub fn instructions(words: &[u32]) -> Result<Vec<&[u32]>> {
    let mut rest = words
        .get(HEADER_WORDS..)
        .ok_or_else(|| invalid_spirv("it is truncated in its header"))?;
    let mut instructions = Vec::new();
    while let Some(first_word) = rest.first() {
        let length = (first_word >> 16) as usize;
        if length == 0 {
            return Err(invalid_spirv(format!(
                "word {} starts an empty instruction",
                words.len() - rest.len()
            )));
        }
        let instruction = rest.split_off(..length).ok_or_else(|| invalid_spirv("it is truncated"))?;
        instructions.push(instruction);
    }
    Ok(instructions)
}

/// A copy of the module with only the instructions that `keep` accepts. `keep` may also change their operands.
/// Instructions that rspirv does not know are always kept.
pub fn retain_instructions(words: &[u32], mut keep: impl FnMut(Op, &mut [u32]) -> bool) -> Result<Vec<u32>> {
    let instructions = instructions(words)?;
    let mut kept = words[..HEADER_WORDS].to_vec();
    for instruction in instructions {
        let start = kept.len();
        kept.extend(instruction);
        if let Some(op) = opcode(instruction)
            && !keep(op, &mut kept[start + 1..])
        {
            kept.truncate(start);
        }
    }
    Ok(kept)
}

/// An instruction's opcode, or `None` if rspirv does not know it.
pub fn opcode(instruction: &[u32]) -> Option<Op> {
    Op::from_u32(instruction[0] & 0xffff)
}

/// The bytes of the literal string with which these operands start, without its NUL.
pub fn literal_string(words: &[u32]) -> &[u8] {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
