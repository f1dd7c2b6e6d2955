//! Reads `pNext` chains, and edits a chain without writing to the program's memory.

use std::ffi::c_void;

use ash::vk::{self, TaggedStructure};

use super::abi::{DEVICE_INFO, LinkInfo};

/// Lists the `sType` and size of each of these structs of ash's, and of the loader's own struct in a device's
/// chain.
macro_rules! sizes {
    ($($name:ident),*) => {
        [$((vk::$name::STRUCTURE_TYPE, size_of::<vk::$name>()),)* (DEVICE_INFO, size_of::<LinkInfo>())]
    };
}

/// The structs whose sizes are known, so that they can be copied in order to edit a struct that follows them.
const SIZES: &[(vk::StructureType, usize)] = &sizes![
    PipelineRenderingCreateInfo,
    PipelineRobustnessCreateInfoEXT,
    PipelineCreationFeedbackCreateInfo,
    PipelineLibraryCreateInfoKHR,
    GraphicsPipelineLibraryCreateInfoEXT,
    PipelineFragmentShadingRateStateCreateInfoKHR,
    ExternalMemoryBufferCreateInfo,
    BufferOpaqueCaptureAddressCreateInfo,
    PhysicalDeviceFeatures2,
    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR,
    PhysicalDeviceVulkan11Features,
    PhysicalDeviceVulkan12Features,
    PhysicalDeviceVulkan13Features
];

/// Iterates over the structs of a chain.
pub unsafe fn links<'a>(first: *const c_void) -> impl Iterator<Item = *const vk::BaseInStructure<'a>> {
    let non_null = |pointer: *const vk::BaseInStructure<'a>| (!pointer.is_null()).then_some(pointer);
    std::iter::successors(non_null(first.cast()), move |&pointer| non_null((*pointer).p_next))
}

/// Finds the first struct of type `T` in a chain.
pub unsafe fn find<'a, T: TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    links(first)
        .find(|&link| (*link).s_type == T::STRUCTURE_TYPE)
        .map(|link| &*link.cast())
}

/// Owns copies of the first structs of a chain. The last copy points on to the rest of the program's chain.
///
/// Each copy is stored as `u64`s, which keeps it aligned.
#[derive(Default)]
pub struct ChainCopy(Vec<Box<[u64]>>);

impl ChainCopy {
    /// Copies the chain up to its `T`, edits the copy of `T`, and points `first` at the new chain, which lives as
    /// long as `self`.
    ///
    /// Returns false, and leaves `first` alone, if there is no `T` or a struct of unknown size comes before it.
    pub unsafe fn edit<T: TaggedStructure>(
        &mut self,
        first: &mut *const c_void,
        edit: impl FnOnce(&mut T),
    ) -> bool {
        let mut head = *first;
        let mut pointer_to_next = &raw mut head;
        for link in links(*first) {
            let is_wanted = (*link).s_type == T::STRUCTURE_TYPE;
            let listed = SIZES.iter().find(|(tag, _)| *tag == (*link).s_type);
            let bytes = match listed {
                Some(&(_, bytes)) => bytes,
                None if is_wanted => size_of::<T>(),
                None => break,
            };

            let storage = self.0.push_mut(vec![0; bytes.div_ceil(8)].into());
            let copy = storage.as_mut_ptr().cast::<u8>();
            copy.copy_from_nonoverlapping(link.cast(), bytes);
            *pointer_to_next = copy.cast();
            pointer_to_next = (&raw mut (*copy.cast::<vk::BaseInStructure>()).p_next).cast();
            if is_wanted {
                edit(&mut *copy.cast());
                *first = head;
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type ChainedFlags = vk::PipelineCreateFlags2CreateInfoKHR<'static>;

    #[test]
    fn an_edit_leaves_the_programs_chain_alone() {
        let flags = ChainedFlags::default();
        let p_next = (&raw const flags).cast();
        let known = vk::PipelineRenderingCreateInfo { p_next, view_mask: 5, ..Default::default() };
        let unknown = vk::ApplicationInfo { p_next, ..Default::default() };
        let mut copies = ChainCopy::default();
        let edit = |own: &mut ChainedFlags| own.flags = vk::PipelineCreateFlags2KHR::LIBRARY;
        let mut past_known = (&raw const known).cast();
        let mut past_unknown = (&raw const unknown).cast();
        // SAFETY: both chains are valid, and outlive their use.
        unsafe {
            assert!(copies.edit(&mut past_known, edit) && !copies.edit(&mut past_unknown, edit));
            assert!(!find::<ChainedFlags>(past_known).unwrap().flags.is_empty());
            assert_eq!(find::<vk::PipelineRenderingCreateInfo>(past_known).unwrap().view_mask, 5);
        }
        assert!(
            flags.flags.is_empty() && known.p_next == p_next && past_unknown == (&raw const unknown).cast()
        );
    }
}
