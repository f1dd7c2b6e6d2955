//! The barriers and layouts that a run of passes needs, derived from what each reads and writes.

use std::collections::{BTreeMap, HashMap};

use ash::vk::{AccessFlags, ImageLayout, PipelineStageFlags as Stage};

use super::image::RESTING;
use super::program::BoundPass;
use crate::plan::{Access, Pass, PassKind, ResourceId, ResourceView};

/// Passes that follow one another.
///
/// Each part of an image enters in the layout of its first use, as it would in a renderer's next frame. So only
/// the changes between passes are in their time.
pub struct PassSequence {
    pub calls: Vec<BoundPass>,
    /// For each call that must wait for those before it, the layouts to change meanwhile.
    pub waits: Vec<Option<Vec<Transition>>>,
    /// From the resting layout, and back to it.
    pub enter: Vec<Transition>,
    pub leave: Vec<Transition>,
    pub scope: BarrierScope,
}

/// A part of an image, with its old layout and its new.
pub type Transition = (ResourceView, [ImageLayout; 2]);

/// The stages and accesses that the calls use, so that their barriers are no wider.
#[derive(Clone, Copy, Default)]
pub struct BarrierScope {
    pub stages: Stage,
    pub writes: AccessFlags,
    pub accesses: AccessFlags,
}

/// An image, a level and a layer.
type Subresource = (ResourceId, u32, u32);

impl PassSequence {
    pub fn new(passes: &[Pass], calls: Vec<BoundPass>) -> Self {
        let mut first = BTreeMap::new();
        let mut present = BTreeMap::new();
        let mut changes = Vec::new();
        for call in &calls {
            let mut changed = BTreeMap::new();
            for (view, layout) in call.layouts() {
                for part in view.parts().map(|part| (part.resource, part.mips().start, part.layers.start)) {
                    first.entry(part).or_insert([RESTING, layout]);
                    changed.extend(
                        present
                            .insert(part, layout)
                            .map(|old| (part, [old, layout]))
                            .filter(|(_, [old, new])| old != new),
                    );
                }
            }
            changes.push(transitions(changed));
        }
        let last = present.into_iter().map(|(part, layout)| (part, [layout, RESTING]));
        let scope = scope(passes, &calls);
        let waits = waits(passes, changes);
        Self { calls, waits, enter: transitions(first), leave: transitions(last), scope }
    }
}

/// One for each run of layers that change alike.
fn transitions(parts: impl IntoIterator<Item = (Subresource, [ImageLayout; 2])>) -> Vec<Transition> {
    let mut runs = Vec::<Transition>::new();
    for ((resource, mip, layer), layouts) in parts.into_iter().filter(|(_, [old, new])| old != new) {
        match runs.last_mut() {
            Some((run, its))
                if (run.resource, run.mips().start, run.layers.end, *its)
                    == (resource, mip, layer, layouts) =>
            {
                run.layers.end += 1;
            }
            _ => runs.push((
                ResourceView { resource, span: mip.into()..(mip + 1).into(), layers: layer..layer + 1 },
                layouts,
            )),
        }
    }
    runs
}

/// A pass waits if it changes a layout, or conflicts with one since the last barrier.
fn waits(passes: &[Pass], changes: Vec<Vec<Transition>>) -> Vec<Option<Vec<Transition>>> {
    let mut pending = HashMap::<(ResourceId, Access), Vec<ResourceView>>::new();
    let wait = |(pass, changes): (&Pass, Vec<Transition>)| {
        let meets = |view: &ResourceView, access| {
            pending
                .get(&(view.resource, access))
                .is_some_and(|earlier| earlier.iter().any(|other| view.overlaps(other)))
        };
        let conflicts = |(view, access): &(ResourceView, Access)| {
            meets(view, Access::Write) || *access == Access::Write && meets(view, Access::Read)
        };
        let waits = !changes.is_empty() || pass.uses().iter().any(conflicts);
        if waits {
            pending.clear();
        }
        for (view, access) in pass.uses() {
            pending.entry((view.resource, access)).or_default().push(view);
        }
        waits.then_some(changes)
    };
    passes.iter().zip(changes).map(wait).collect()
}

fn scope(passes: &[Pass], calls: &[BoundPass]) -> BarrierScope {
    use AccessFlags as Flags;
    let mut scope =
        BarrierScope { writes: Flags::SHADER_WRITE, accesses: Flags::SHADER_READ, ..BarrierScope::default() };
    for pass in passes {
        let (stages, reads, writes) = match pass.kind {
            PassKind::Dispatch(_) => (Stage::COMPUTE_SHADER, Flags::empty(), Flags::empty()),
            PassKind::IndirectDispatch { .. } => {
                (Stage::COMPUTE_SHADER | Stage::DRAW_INDIRECT, Flags::INDIRECT_COMMAND_READ, Flags::empty())
            }
            PassKind::Draw(_) => (
                Stage::ALL_GRAPHICS,
                Flags::INDIRECT_COMMAND_READ
                    | Flags::INDEX_READ
                    | Flags::VERTEX_ATTRIBUTE_READ
                    | Flags::COLOR_ATTACHMENT_READ
                    | Flags::DEPTH_STENCIL_ATTACHMENT_READ,
                Flags::COLOR_ATTACHMENT_WRITE | Flags::DEPTH_STENCIL_ATTACHMENT_WRITE,
            ),
        };
        scope = BarrierScope {
            stages: scope.stages | stages,
            writes: scope.writes | writes,
            accesses: scope.accesses | reads,
        };
    }
    let written = std::collections::HashSet::<_>::from_iter(passes.iter().flat_map(Pass::writes));
    if calls
        .iter()
        .flat_map(|call| &call.sets.uniforms)
        .any(|view| written.contains(&view.resource))
    {
        scope.accesses |= Flags::UNIFORM_READ;
    }
    BarrierScope { accesses: scope.accesses | scope.writes, ..scope }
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
