//! The resources of one arm's plan: which it has, which parts have been written, and how they are restored.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use toml::Spanned;

use crate::Result;
use crate::bench_file::reader::DataReader;
use crate::bench_file::reference::{ResourceRef, SliceExpression};
use crate::bench_file::schema::{ArmSchema, BenchScope};
use crate::data::{BenchArray, Fill};
use crate::plan::{Access, Draft, Image, Init, Limits, Pass, ResourceId, ResourceShape, ResourceView, Step};
use crate::suggestion::suggest;
use crate::toml_file::file::part_of;

pub struct ResourceStore<'a, 'r> {
    pub plan: Draft,
    /// The arm's, which no pass's index is in.
    scope: BenchScope<'a>,
    reader: &'a mut DataReader<'r>,
    shared: &'a [Rc<BenchArray>],
    arrays: BTreeMap<ResourceId, Rc<BenchArray>>,
    /// The resources that stand for one name in every pass.
    ids: HashMap<String, ResourceId>,
    written: HashMap<ResourceId, Vec<ResourceView>>,
}

impl<'a, 'r> ResourceStore<'a, 'r> {
    pub fn new(scope: BenchScope<'a>, reader: &'a mut DataReader<'r>, shared: &'a [Rc<BenchArray>]) -> Self {
        let (plan, arrays, ids, written) = Default::default();
        Self { plan, scope, reader, shared, arrays, ids, written }
    }

    pub fn limits(&self) -> &'r Limits {
        self.reader.limits
    }

    /// The sampler of that name, which the caller knows to be declared.
    pub fn sampler(&mut self, name: &str) -> ResourceId {
        let shape = ResourceShape::Sampler(self.scope.file.schema.samplers[name]);
        *self
            .ids
            .entry(name.into())
            .or_insert_with(|| self.plan.add(name, shape, Init::Zero))
    }

    /// The part of a buffer or image that a reference names. Its bounds are worked out in `scope`.
    pub fn view<T>(
        &mut self,
        scope: BenchScope,
        place: &Spanned<T>,
        reference: &ResourceRef,
        is_image: bool,
    ) -> Result<(ResourceView, Rc<BenchArray>)> {
        let name = reference.name;
        let schema = &self.scope.file.schema;
        let (kind, declared) = if is_image { ("image", &schema.images) } else { ("buffer", &schema.buffers) };
        let Some((key, data)) = declared.get_key_value(name) else {
            let known = suggest(name, declared.keys().map(|name| name.get_ref().as_str()));
            return Err(scope.error(place, format!("unknown {kind} `{name}`; {known}")));
        };
        if !self.ids.contains_key(name) {
            let shared = self.shared.iter().find(|array| array.name == name).cloned();
            let array = shared.map_or_else(|| self.reader.array(self.scope, key, data).map(Rc::new), Ok)?;
            let init = if matches!(array.fill, Fill::Poison) { Init::Poison } else { Init::Zero };
            let id = self.plan.add(name, array.shape, init);
            self.ids.insert(name.into(), id);
            self.arrays.insert(id, array);
        }
        let mut view = self.plan.whole(self.ids[name]);
        let array = Rc::clone(&self.arrays[&self.ids[name]]);
        let part = |slice, length, unit| range(scope, place, slice, length, &format!("{unit} of `{name}`"));
        match (array.shape.image(), &reference.slices[..]) {
            (Some(_), []) => {}
            (None, []) => view.span.end = array.element.bytes(array.count) as u64,
            (Some(image), &[mips, ref layers @ ..]) if layers.len() < 2 => {
                view.span = part(mips, image.mips.into(), "levels")?;
                if let Some(&layers) = layers.first() {
                    let layers = part(layers, image.layers.into(), "layers")?;
                    view.layers = layers.start as u32..layers.end as u32;
                }
            }
            (None, &[slice @ SliceExpression::Between(..)]) => {
                let length = array.count / array.channels();
                let width = array.element.bytes(array.channels()) as u64;
                let Range { start, end } = part(slice, length as u64, "elements")?;
                view.span = start * width..end * width;
            }
            _ => {
                let forms = if is_image {
                    format!("{name}[LEVELS] or {name}[LEVELS, LAYERS]")
                } else {
                    format!("{name}[START:END]")
                };
                return Err(scope.error(place, format!("that is no part of `{name}`; write {forms}")));
            }
        }
        Ok((view, array))
    }

    /// The image that a view is of, so that what a pass does with it can be added.
    pub fn image(&mut self, view: &ResourceView) -> &mut Image {
        let ResourceShape::Image(image) = &mut self.plan.resources[view.resource.0].shape else {
            unreachable!("it was looked up among the images")
        };
        image
    }

    pub fn is_written(&self, view: &ResourceView) -> bool {
        self.written
            .get(&view.resource)
            .is_some_and(|parts| parts.iter().any(|part| part.overlaps(view)))
    }

    pub fn is_blank(&self, view: &ResourceView) -> bool {
        matches!(self.plan.resource(view.resource).init, Init::Poison) && !self.is_written(view)
    }

    pub fn push(&mut self, pass: Pass) {
        for (view, _) in pass.uses().into_iter().filter(|(_, access)| *access == Access::Write) {
            self.written.entry(view.resource).or_default().push(view);
        }
        self.plan.timed.push(pass);
    }

    pub fn finish(mut self, arm: &ArmSchema) -> Result<Draft> {
        for BenchArray { name, .. } in
            self.shared.iter().map(Rc::as_ref).filter(|array| array.check.is_some())
        {
            let Some(&id) = self.ids.get(name).filter(|id| self.written.contains_key(id)) else {
                let problem = format!("arm `{}` never writes the output `{name}`", arm.name);
                return Err(self.scope.error(&arm.name, format!("{problem}; bind it where a shader writes")));
            };
            let is_depth = self
                .plan
                .resource(id)
                .shape
                .image()
                .is_some_and(|image| image.format.is_depth());
            // Depth cannot hold poison, but a draw writes or clears all of each part that it has.
            if let Some(part) = is_depth
                .then(|| self.plan.whole(id).parts().find(|part| self.is_blank(part)))
                .flatten()
            {
                let problem = format!(
                    "arm `{}` never draws into {name}[{}, {}]",
                    arm.name, part.span.start, part.layers.start
                );
                return Err(self
                    .scope
                    .error(&arm.name, format!("{problem}; if that is meant, give `{name}` a `fill`")));
            }
            self.plan.read_back(id);
        }
        self.add_contents();
        self.limits()
            .check_memory(self.plan.bytes())
            .map_err(|error| self.scope.unfit(&arm.name, error))?;
        self.plan
            .validate(self.limits())
            .map_err(|error| self.scope.error(&arm.name, error))?;
        Ok(self.plan)
    }

    /// Gives each array its contents. One that the arm may change is restored before every sample.
    fn add_contents(&mut self) {
        for (&id, array) in &self.arrays {
            match (&array.fill, self.written.contains_key(&id)) {
                (Fill::Poison, _) | (Fill::Zero, false) => {}
                (Fill::Zero, true) => self.plan.reset.push(Step::Fill { target: id, word: 0 }),
                (_, false) => self.plan.resources[id.0].init = Init::Data(array.contents.clone()),
                (_, true) => {
                    let name = format!("{} (original)", array.name);
                    let shape = ResourceShape::Buffer { bytes: array.shape.bytes() };
                    let original = self.plan.add(&name, shape, Init::Data(array.contents.clone()));
                    self.plan.reset.push(Step::Copy { from: original, to: id });
                }
            }
        }
    }
}

/// The part that a slice takes of so many things, which `what` names.
fn range<T>(
    scope: BenchScope,
    place: &Spanned<T>,
    slice: SliceExpression,
    length: u64,
    what: &str,
) -> Result<Range<u64>> {
    let bound = |text: &str, default| {
        if text.is_empty() { Ok(default) } else { scope.whole(&part_of(place, text), 0) }
    };
    let range = match slice {
        SliceExpression::One(index) => bound(index, length).map(|index| index..index + 1)?,
        SliceExpression::Between(start, end) => bound(start, 0)?..bound(end, length)?,
    };
    if range.is_empty() || range.end > length {
        let problem = format!("{}:{} is no part of the {length} {what}", range.start, range.end);
        return Err(scope.unfit(place, format!("{problem}; count from 0, and leave out the end")));
    }
    Ok(range)
}
