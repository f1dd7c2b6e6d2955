//! How many workgroups a pass starts.

use super::PassAssembler;
use crate::Result;
use crate::data::BenchArray;
use crate::plan::{DispatchSize, PassKind, ResourceView};
use crate::toml_file::file::{SpannedName, SpannedValue, part_of};

impl PassAssembler<'_, '_, '_> {
    pub fn dispatch(&mut self) -> Result<PassKind> {
        let scope = self.scope;
        let pass = self.pass;
        let (value, workgroup) = match (&pass.threads, &pass.groups, &pass.indirect) {
            (.., Some(name)) => return self.indirect_dispatch(name),
            (Some(threads), ..) => (threads, self.stages[0].reflection.workgroup_size),
            (None, groups, None) => {
                (groups.as_ref().expect("a pass's keys are checked as it is read"), [1; 3])
            }
        };
        let counts = self.counts(value)?;
        if !(1..=3).contains(&counts.len()) {
            return Err(scope.error(value, "give one number, or a list of up to three"));
        }
        let mut groups = [1; 3];
        for (axis, count) in counts.into_iter().enumerate() {
            let width = u64::from(workgroup[axis].max(1));
            let name = ["x", "y", "z"][axis];
            let needed = count.div_ceil(width);
            let most = self.store.limits().groups[axis];
            if needed > most.into() {
                let problem = format!("{needed} workgroups in {name}, but this device allows {most}");
                return Err(
                    scope.unfit(value, format!("{problem}; use a smaller size or spread it over more axes"))
                );
            }
            if needed * width > count {
                let surplus = || {
                    format!(
                        "{} runs {} threads in {name}, rounded up from {count}",
                        pass.shader,
                        needed * width
                    )
                };
                self.surplus.get_or_insert_with(surplus);
            }
            groups[axis] = needed as u32;
        }
        Ok(PassKind::Dispatch(DispatchSize::Groups(groups)))
    }

    /// Numbers, or the sides of an image's level with its layers after them.
    fn counts(&mut self, value: &SpannedValue) -> Result<Vec<u64>> {
        let name = value.get_ref().as_str().map(|text| self.scope.file.reference(text).name);
        if !name.is_some_and(|name| {
            self.scope.file.schema.images.contains_key(name) && !self.scope.point.contains_key(name)
        }) {
            return self.scope.wholes(value, 1);
        }
        let (view, _) = self.view(value, true)?;
        let image = self.store.image(&view);
        let sides = image.size_of(view.mips().start).into_iter().take(image.dimensions);
        Ok(sides.chain([view.layers.len() as u32]).take(3).map(Into::into).collect())
    }

    fn indirect_dispatch(&mut self, name: &SpannedName) -> Result<PassKind> {
        let (view, array) = self.arguments(name, 3)?;
        let most = self.store.limits().groups;
        let offset = view.span.start;
        let mut groups = self.known_words(&view, &array).into_iter().zip(most);
        if groups.any(|(groups, most)| groups > most) {
            return Err(self.scope.unfit(
                name,
                format!("`{name}` asks for more workgroups than this device's {most:?}; use fewer"),
            ));
        }
        Ok(PassKind::IndirectDispatch { buffer: view.resource, offset })
    }

    /// The words that `indirect` names.
    pub fn arguments(
        &mut self,
        name: &SpannedName,
        words: u64,
    ) -> Result<(ResourceView, std::rc::Rc<BenchArray>)> {
        let scope = self.scope;
        let (whole, array) = self.view(&part_of(name, name.get_ref().as_str()), false)?;
        let offset = whole.span.start
            + self
                .pass
                .indirect_offset
                .as_ref()
                .map_or(Ok(0), |offset| scope.whole(offset, 0))?;
        let view = ResourceView::bytes(whole.resource, offset..offset.saturating_add(4 * words));
        if !offset.is_multiple_of(4) || view.span.end > whole.span.end {
            let problem = format!("`{name}` has no {words} aligned words at byte {offset}");
            return Err(scope.unfit(name, format!("{problem}; change its `count` or `indirect_offset`")));
        } else if !array.element.is_integer() {
            return Err(scope.error(name, format!("`{name}` must hold counts; make it u32")));
        }
        self.check_written(name, &view, "`indirect`").map(|()| (view, array))
    }

    /// What a view holds when this pass starts, unless an earlier one writes it.
    fn known_words(&self, view: &ResourceView, array: &BenchArray) -> Vec<u32> {
        if self.store.is_written(view) {
            return Vec::new();
        }
        let bytes = array.contents.get(view.span.start as usize..).unwrap_or_default();
        bytes
            .as_chunks()
            .0
            .iter()
            .take(view.length() as usize / 4)
            .map(|word| u32::from_le_bytes(*word))
            .collect()
    }
}
