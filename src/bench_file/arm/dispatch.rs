//! The number of workgroups that a pass starts: the keys `threads`, `groups` and `indirect`.

use std::rc::Rc;

use super::PassAssembler;
use super::store::DataKind;
use crate::Result;
use crate::data::BenchArray;
use crate::plan::{DispatchSize, PassKind, ResourceView};
use crate::toml_file::file::{SpannedName, SpannedValue, part_of};

impl PassAssembler<'_, '_, '_> {
    /// The pass's dispatch, checked against the device's limits. Threads are rounded up to whole workgroups.
    pub fn dispatch(&mut self) -> Result<PassKind> {
        let scope = self.scope;
        let pass = self.pass;
        let reflection = &self.stages[0].reflection;
        if reflection.default_workgroup_size && reflection.workgroup_size == [1; 3] {
            self.store.warn(format!(
                "{} has workgroups of 1 thread, since the constant that gives their size is not set; set it in the \
                 pass's `constants`",
                pass.shader
            ));
        }

        if let Some(name) = &pass.indirect {
            return self.indirect_dispatch(name);
        }
        // `per_group` is how many of what the key counts make one workgroup.
        let (value, per_group) = match &pass.threads {
            Some(threads) => (threads, reflection.workgroup_size),
            None => (pass.groups.as_ref().expect("a pass's keys are checked as it is read"), [1; 3]),
        };
        let counts = self.dispatch_counts(value)?;
        if !(1..=3).contains(&counts.len()) {
            return Err(scope.error(value, "give one number, or a list of up to three"));
        }

        let mut groups = [1; 3];
        for (axis, count) in counts.into_iter().enumerate() {
            let axis_name = ["x", "y", "z"][axis];
            let width = u64::from(per_group[axis].max(1));
            let needed = count.div_ceil(width);
            let most = self.store.limits().groups[axis];
            if needed > most.into() {
                let problem = format!("{needed} workgroups in {axis_name}, but this device allows {most}");
                return Err(
                    scope.misfit(value, format!("{problem}; use a smaller size or spread it over more axes"))
                );
            }
            groups[axis] = needed as u32;

            let threads = needed * width;
            if threads > count && self.surplus_threads.is_none() {
                let shader = &pass.shader;
                *self.surplus_threads =
                    Some(format!("{shader} runs {threads} threads in {axis_name}, rounded up from {count}"));
            }
        }
        Ok(PassKind::Dispatch(DispatchSize::Groups(groups)))
    }

    /// Evaluates `threads` or `groups`. The value is numbers, or names an image's level: then the counts are the
    /// level's sides, followed by its number of layers.
    fn dispatch_counts(&mut self, value: &SpannedValue) -> Result<Vec<u64>> {
        let scope = self.scope;
        if scope.image_named_by(value).is_none() {
            return scope.u64_list(value, 1);
        }

        let (view, _) = self.view(value, DataKind::Image)?;
        let image = self.store.image(&view);
        let size = image.size_of(view.mips().start);
        let mut counts: Vec<u64> = size[..image.dimensions].iter().map(|&side| side.into()).collect();
        if counts.len() < 3 {
            counts.push(view.layers.len() as u64);
        }
        Ok(counts)
    }

    fn indirect_dispatch(&mut self, name: &SpannedName) -> Result<PassKind> {
        let (view, array) = self.indirect_arguments(name, 3)?;
        let limits = self.store.limits().groups;
        let groups = self.known_words(&view, &array);
        if groups.into_iter().zip(limits).any(|(count, most)| count > most) {
            let problem =
                format!("`{name}` asks for more workgroups than this device's {limits:?}; use fewer");
            return Err(self.scope.misfit(name, problem));
        }
        Ok(PassKind::IndirectDispatch { buffer: view.resource, offset: view.span.start })
    }

    /// The view of the `words` 32-bit arguments at `indirect` and `indirect_offset`, and the array that holds them.
    pub fn indirect_arguments(
        &mut self,
        name: &SpannedName,
        words: u64,
    ) -> Result<(ResourceView, Rc<BenchArray>)> {
        let scope = self.scope;
        let (buffer, array) = self.view(&part_of(name, name.get_ref().as_str()), DataKind::Buffer)?;
        let mut offset = buffer.span.start;
        if let Some(indirect_offset) = &self.pass.indirect_offset {
            offset += scope.u64_at_least(indirect_offset, 0)?;
        }

        let view = ResourceView::bytes(buffer.resource, offset..offset.saturating_add(4 * words));
        if !offset.is_multiple_of(4) || view.span.end > buffer.span.end {
            let problem = format!("`{name}` has no {words} aligned words at byte {offset}");
            return Err(scope.misfit(name, format!("{problem}; change its `count` or `indirect_offset`")));
        }
        if !array.element.is_integer() {
            return Err(scope.error(name, format!("`{name}` must hold counts; make it u32")));
        }
        self.check_initialised(name, &view, "`indirect`")?;
        Ok((view, array))
    }

    /// The words that a view holds when this pass starts. None are known if an earlier pass writes the view.
    fn known_words(&self, view: &ResourceView, array: &BenchArray) -> Vec<u32> {
        if self.store.is_written(view) {
            return Vec::new();
        }
        let bytes = array.contents.get(view.span.start as usize..).unwrap_or_default();
        let (words, _) = bytes.as_chunks();
        words
            .iter()
            .take(view.length() as usize / 4)
            .map(|word| u32::from_le_bytes(*word))
            .collect()
    }
}
