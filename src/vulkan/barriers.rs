//! Derives the barriers and image layout transitions that a sequence of passes needs, from what each pass reads and
//! writes.

use std::collections::{BTreeMap, HashMap, HashSet};

use ash::vk::{AccessFlags, ImageLayout, PipelineStageFlags};

use super::image::RESTING;
use super::loaded_plan::BoundPass;
use crate::plan::{Access, Pass, PassKind, ResourceId, ResourceView};

/// Passes that run one after another, with the barriers between them.
///
/// Each part of an image enters the sequence in the layout of its first use, as it would in a renderer's next
/// frame. So only the transitions between passes count towards their time.
pub struct PassSequence {
    pub passes: Vec<BoundPass>,
    /// For each pass, `Some` if it needs a barrier before it, with the layout transitions that go into that barrier.
    pub waits: Vec<Option<Vec<Transition>>>,
    /// The transitions from the resting layout, before the first pass.
    pub enter: Vec<Transition>,
    /// The transitions back to the resting layout, after the last pass.
    pub leave: Vec<Transition>,
    pub scope: BarrierScope,
}

/// A part of an image, with its old layout and its new.
pub type Transition = (ResourceView, [ImageLayout; 2]);

/// The stages and accesses that a sequence's passes use. Its barriers cover no more than these.
#[derive(Clone, Copy, Default)]
pub struct BarrierScope {
    pub stages: PipelineStageFlags,
    /// The source access mask of a barrier.
    pub writes: AccessFlags,
    /// The destination access mask, which has both the reads and the writes.
    pub accesses: AccessFlags,
}

/// One layer of one mip level of an image. Consecutive layers of a level sort next to each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Subresource {
    resource: ResourceId,
    mip: u32,
    layer: u32,
}

impl PassSequence {
    /// `bound` has a [`BoundPass`] for each of `passes`.
    pub fn new(passes: &[Pass], bound: Vec<BoundPass>) -> Self {
        let mut entering = BTreeMap::new();
        let mut current = BTreeMap::new();
        let mut changes = Vec::new();
        for pass in &bound {
            let mut changed = BTreeMap::new();
            for (view, layout) in pass.layouts() {
                for part in view.parts() {
                    let part = Subresource {
                        resource: part.resource,
                        mip: part.mips().start,
                        layer: part.layers.start,
                    };
                    entering.entry(part).or_insert([RESTING, layout]);
                    if let Some(old) = current.insert(part, layout)
                        && old != layout
                    {
                        changed.insert(part, [old, layout]);
                    }
                }
            }
            changes.push(transitions(changed));
        }

        let leaving = current.into_iter().map(|(part, layout)| (part, [layout, RESTING]));
        let scope = scope(passes, &bound);
        let waits = waits(passes, changes);
        Self { passes: bound, waits, enter: transitions(entering), leave: transitions(leaving), scope }
    }
}

/// Makes one transition for each run of consecutive layers that have the same old and new layout. `parts` are
/// sorted.
fn transitions(parts: impl IntoIterator<Item = (Subresource, [ImageLayout; 2])>) -> Vec<Transition> {
    let mut runs = Vec::<Transition>::new();
    for (Subresource { resource, mip, layer }, layouts) in parts {
        let [old, new] = layouts;
        if old == new {
            continue;
        }
        if let Some((run, run_layouts)) = runs.last_mut()
            && run.resource == resource
            && run.mips().start == mip
            && run.layers.end == layer
            && *run_layouts == layouts
        {
            run.layers.end += 1;
        } else {
            let view =
                ResourceView { resource, span: mip.into()..(mip + 1).into(), layers: layer..layer + 1 };
            runs.push((view, layouts));
        }
    }
    runs
}

/// Decides which passes need a barrier before them, given each pass's layout transitions.
///
/// A pass needs one if it has a transition, or if it conflicts with any pass since the last barrier.
fn waits(passes: &[Pass], changes: Vec<Vec<Transition>>) -> Vec<Option<Vec<Transition>>> {
    // What has been read and written since the last barrier.
    let mut pending = HashMap::<(ResourceId, Access), Vec<ResourceView>>::new();
    let mut waits = Vec::new();
    for (pass, changes) in passes.iter().zip(changes) {
        let overlaps_pending = |view: &ResourceView, access| {
            pending
                .get(&(view.resource, access))
                .is_some_and(|earlier| earlier.iter().any(|other| view.overlaps(other)))
        };
        let conflicts = |(view, access): &(ResourceView, Access)| {
            overlaps_pending(view, Access::Write)
                || (*access == Access::Write && overlaps_pending(view, Access::Read))
        };
        if !changes.is_empty() || pass.uses().iter().any(conflicts) {
            pending.clear();
            waits.push(Some(changes));
        } else {
            waits.push(None);
        }
        for (view, access) in pass.uses() {
            pending.entry((view.resource, access)).or_default().push(view);
        }
    }
    waits
}

/// The narrowest scope that covers all the passes.
fn scope(passes: &[Pass], bound: &[BoundPass]) -> BarrierScope {
    let mut stages = PipelineStageFlags::empty();
    let mut reads = AccessFlags::SHADER_READ;
    let mut writes = AccessFlags::SHADER_WRITE;
    for pass in passes {
        match pass.kind {
            PassKind::Dispatch(_) => stages |= PipelineStageFlags::COMPUTE_SHADER,
            PassKind::IndirectDispatch { .. } => {
                stages |= PipelineStageFlags::COMPUTE_SHADER | PipelineStageFlags::DRAW_INDIRECT;
                reads |= AccessFlags::INDIRECT_COMMAND_READ;
            }
            PassKind::Draw(_) => {
                stages |= PipelineStageFlags::ALL_GRAPHICS;
                reads |= AccessFlags::INDIRECT_COMMAND_READ
                    | AccessFlags::INDEX_READ
                    | AccessFlags::VERTEX_ATTRIBUTE_READ
                    | AccessFlags::COLOR_ATTACHMENT_READ
                    | AccessFlags::DEPTH_STENCIL_ATTACHMENT_READ;
                writes |= AccessFlags::COLOR_ATTACHMENT_WRITE | AccessFlags::DEPTH_STENCIL_ATTACHMENT_WRITE;
            }
        }
    }

    // Uniform reads matter only if a pass writes a buffer that is bound as a uniform block.
    let written: HashSet<_> = passes.iter().flat_map(Pass::writes).collect();
    let mut uniforms = bound.iter().flat_map(|pass| &pass.sets.uniforms);
    if uniforms.any(|view| written.contains(&view.resource)) {
        reads |= AccessFlags::UNIFORM_READ;
    }
    BarrierScope { stages, writes, accesses: reads | writes }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(passes: &[Pass]) -> Vec<bool> {
        waits(passes, vec![Vec::new(); passes.len()])
            .iter()
            .map(Option::is_some)
            .collect()
    }

    #[test]
    fn only_conflicting_dispatches_wait() {
        let mut plan = crate::plan::Draft::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| plan.scratch::<u32>(name, 4));
        plan.pass("first").read("in", a).write("out", b).groups([1; 3]);
        plan.pass("independent").read("in", a).write("out", c).groups([1; 3]);
        plan.pass("read after write").read("in", b).groups([1; 3]);
        plan.pass("already visible").read("in", c).groups([1; 3]);
        plan.pass("write after read").write("out", c).groups([1; 3]);
        plan.pass("write after write").write("out", c).groups([1; 3]);
        plan.pass("arguments").indirect(c, 0);
        assert_eq!(waiting(&plan.timed), [false, false, true, false, true, true, true]);
    }

    #[test]
    fn ranges_conflict_only_where_they_meet() {
        let mut plan = crate::plan::Draft::default();
        let whole = plan.scratch::<u32>("whole", 4);
        for span in [0..8, 8..16, 4..12] {
            plan.pass("part").write("out", whole).groups([1; 3]);
            plan.timed.last_mut().unwrap().bindings[0].view.span = span;
        }
        assert_eq!(waiting(&plan.timed), [false, false, true]);
    }
}
