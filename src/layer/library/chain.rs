//! Reading `pNext` chains, and changing one without writing to the program's memory.

use std::ffi::c_void;

use ash::vk::{self, TaggedStructure};

use super::abi::{DEVICE_INFO, LinkInfo};

macro_rules! sizes {
    ($($name:ident),*) => { [$((vk::$name::STRUCTURE_TYPE, size_of::<vk::$name>()),)* (DEVICE_INFO, size_of::<LinkInfo>())] };
}

/// The structs that can be copied, to get at one that comes after them.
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
    PhysicalDeviceVulkan11Features,
    PhysicalDeviceVulkan12Features,
    PhysicalDeviceVulkan13Features
];

pub unsafe fn links<'a>(first: *const c_void) -> impl Iterator<Item = *const vk::BaseInStructure<'a>> {
    let link = |pointer: *const vk::BaseInStructure<'a>| (!pointer.is_null()).then_some(pointer);
    std::iter::successors(link(first.cast()), move |&pointer| link((*pointer).p_next))
}

pub unsafe fn find<'a, T: TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    links(first)
        .find(|&link| (*link).s_type == T::STRUCTURE_TYPE)
        .map(|link| &*link.cast())
}

/// Copies of the first structs of a chain, which lead on to the rest. Words keep them aligned.
#[derive(Default)]
pub struct ChainCopy(Vec<Box<[u64]>>);

impl ChainCopy {
    /// Makes `first` lead to a chain whose `T` has been edited, which lasts as long as `self`.
    /// Says whether it could, which it cannot past a struct of unknown size.
    pub unsafe fn edit<T: TaggedStructure>(
        &mut self,
        first: &mut *const c_void,
        edit: impl FnOnce(&mut T),
    ) -> bool {
        let mut head = *first;
        let mut pointer_to_next = &raw mut head;
        for link in links(*first) {
            let is_wanted = (*link).s_type == T::STRUCTURE_TYPE;
            let known = SIZES.iter().find(|(tag, _)| *tag == (*link).s_type).map(|&(_, bytes)| bytes);
            let Some(bytes) = known.or(is_wanted.then_some(size_of::<T>())) else { break };
            let copy = self.0.push_mut(vec![0; bytes.div_ceil(8)].into()).as_mut_ptr().cast::<u8>();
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

    type Flags = vk::PipelineCreateFlags2CreateInfoKHR<'static>;

    #[test]
    fn an_edit_leaves_the_programs_chain_alone() {
        let flags = Flags::default();
        let p_next = (&raw const flags).cast();
        let known = vk::PipelineRenderingCreateInfo { p_next, view_mask: 5, ..Default::default() };
        let unknown = vk::ApplicationInfo { p_next, ..Default::default() };
        let mut copies = ChainCopy::default();
        let edit = |own: &mut Flags| own.flags = vk::PipelineCreateFlags2KHR::LIBRARY;
        let [mut past_known, mut past_unknown] = [(&raw const known).cast(), (&raw const unknown).cast()];
        // SAFETY: both chains are valid, and outlive their use.
        unsafe {
            assert!(copies.edit(&mut past_known, edit) && !copies.edit(&mut past_unknown, edit));
            assert!(!find::<Flags>(past_known).unwrap().flags.is_empty());
            assert_eq!(find::<vk::PipelineRenderingCreateInfo>(past_known).unwrap().view_mask, 5);
        }
        assert!(
            flags.flags.is_empty() && known.p_next == p_next && past_unknown == (&raw const unknown).cast()
        );
    }
}
