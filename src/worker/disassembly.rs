//! Lists NVIDIA's machine code for a row of statistics: takes the program out of the pipeline's cache, has `nvdisasm`
//! list it, and counts its instructions.

use crate::hardware::machine_code::{self, CacheError, ListingError};
use crate::nvdisasm::{self, DisassemblerError};
use crate::plan::Executable;
use crate::results::{InstructionMix, Pipeline};

/// Why a row has no listing.
#[derive(Debug, thiserror::Error)]
enum NoListing {
    #[error(
        "cannot read the pipeline cache of {driver}: {cause}; vkarms knows the cache of driver 580, and lists no \
         machine code from any other format"
    )]
    Cache { driver: String, cause: CacheError },
    #[error(
        "{driver} gives no stage or no `Binary Size` to check its machine code by, so that is not listed"
    )]
    NoStatistics { driver: String },
    #[error(transparent)]
    Disassembler(#[from] DisassemblerError),
    #[error("cannot read what nvdisasm printed: {0}")]
    Listing(#[from] ListingError),
}

/// Returns the listing of a row's executable, and adds the counts of its instructions to the row. `cache` holds the
/// row's pipeline and no other.
///
/// A failure costs only the listing, and its cause goes into the row.
pub fn list(row: &mut Pipeline, cache: &[u8], executable: &Executable) -> Option<String> {
    match list_and_count(row, cache, executable) {
        Ok((listing, mix)) => {
            row.instructions = Some(mix.total());
            row.instruction_mix = Some(mix);
            Some(listing)
        }
        // The disassembler is optional, so a run without it has not failed.
        Err(NoListing::Disassembler(error @ DisassemblerError::NotInstalled)) => {
            row.notes.push(error.to_string());
            None
        }
        Err(error) => {
            row.listing_error = Some(error.to_string());
            None
        }
    }
}

fn list_and_count(
    row: &Pipeline,
    cache: &[u8],
    executable: &Executable,
) -> Result<(String, InstructionMix), NoListing> {
    let driver = row.driver.clone().unwrap_or_default();
    let (&[stage], Some(binary_size)) = (&executable.stages[..], row.code_bytes) else {
        return Err(NoListing::NoStatistics { driver });
    };
    let program = machine_code::find_program(cache, stage, binary_size)
        .map_err(|cause| NoListing::Cache { driver, cause })?;
    let listing = nvdisasm::disassemble(&program.bytes)?;
    let mut mix = machine_code::count_instructions(&listing, program.code_bytes)?;
    mix.registers_in_shared = machine_code::registers_in_shared(row).unwrap_or(0);
    Ok((listing, mix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::machine_code::tests::*;
    use crate::plan::Stage;
    use crate::results::AccessDirection::{Load, Store};
    use crate::results::InstructionClass;

    fn listed(cache: &[u8], stage: Stage, binary_size: u64) -> (Pipeline, Option<String>) {
        let mut row = Pipeline {
            driver: Some("NVIDIA 580.178.04".into()),
            registers: Some(18),
            code_bytes: Some(binary_size),
            ..Pipeline::default()
        };
        let listing = list(&mut row, cache, &Executable { stages: vec![stage], ..Executable::default() });
        (row, listing)
    }

    #[test]
    fn a_real_cache_is_listed_and_counted() {
        let (row, listing) = listed(&mixed_cache(), Stage::Compute, MIXED_SIZE);
        assert_eq!(row.listing_error, None);
        assert!(listing.unwrap().contains("LDG.E.128.CONSTANT R4, [R3.U32+UR4], !P0"));

        // The code has room for 184 instructions, and the last 10 are padding.
        let mix = row.instruction_mix.unwrap();
        assert_eq!(row.instructions, Some(174));
        assert_eq!(mix.architecture, "SM90");
        assert_eq!(mix.count(InstructionClass::Other), 0);

        // `mixed.comp` has one square root, one barrier and one atomic.
        assert_eq!(mix.count(InstructionClass::Special), 1);
        assert_eq!(mix.count(InstructionClass::Barrier), 1);
        assert_eq!(mix.count(InstructionClass::Atomic), 1);

        // It loads one `vec4`, and the compiler has made 8 copies of the loop that fills the array.
        let widths = |memory, direction| -> Vec<(u32, u64)> {
            mix.accesses_to(memory, direction)
                .map(|accesses| (accesses.bytes, accesses.count))
                .collect()
        };
        assert_eq!(widths(InstructionClass::Global, Load), [(4, 10), (16, 1)]);
        assert_eq!(widths(InstructionClass::Global, Store), [(4, 1)]);
        assert_eq!(widths(InstructionClass::Shared, Load), [(4, 8)]);
        assert_eq!(widths(InstructionClass::Local, Store), [(4, 8)]);
        assert_eq!(widths(InstructionClass::Local, Load), [(4, 1)]);
        assert_eq!(mix.spills, 0);
    }

    #[test]
    fn stages_of_the_same_size_get_their_own_listings() {
        let (_, vertex) = listed(&surface_cache(), Stage::Vertex, SURFACE_SIZE);
        let (_, fragment) = listed(&surface_cache(), Stage::Fragment, SURFACE_SIZE);
        // Only a vertex shader stores attributes, and only a fragment shader interpolates them.
        assert!(vertex.unwrap().contains(" AST"));
        assert!(fragment.unwrap().contains(" IPA"));
    }

    #[test]
    fn an_unknown_cache_names_the_driver_and_costs_only_the_listing() {
        let mut cache = mixed_cache();
        cache[FIRST_ENTRY + 8..][..8].copy_from_slice(b"_NVDICT_");
        let (row, listing) = listed(&cache, Stage::Compute, MIXED_SIZE);
        assert_eq!(listing, None);
        assert_eq!(row.instructions, None);
        assert_eq!(row.registers, Some(18));

        let message = row.listing_error.unwrap();
        let expected =
            "cannot read the pipeline cache of NVIDIA 580.178.04: its entries are compressed against";
        assert!(message.starts_with(expected), "{message}");
    }
}
