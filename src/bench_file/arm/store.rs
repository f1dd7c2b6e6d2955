//! The resources of one arm's plan: which it uses, which parts have been written, and how they are restored between
//! samples.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use toml::Spanned;

use crate::Result;
use crate::bench_file::reader::DataReader;
use crate::bench_file::resource_ref::{ResourceRef, SliceExpression};
use crate::bench_file::schema::{ArmSchema, BenchScope};
use crate::data::{BenchArray, Fill};
use crate::plan::{
    Access, Contents, Draft, Image, Init, Limits, Pass, ResourceId, ResourceShape, ResourceView, Step,
};
use crate::suggestion::suggest;
use crate::toml_file::file::part_of;

/// Whether a name is looked up in `[buffers]` or in `[images]`.
#[derive(Clone, Copy)]
pub enum DataKind {
    Buffer,
    Image,
}

/// An arm's plan while it is being built. A resource is added when a pass first uses it.
pub struct ResourceStore<'a, 'r> {
    pub plan: Draft,
    /// The arm's own scope, without the index of any `repeat`. Scratch space is sized in it.
    scope: BenchScope<'a>,
    reader: &'a mut DataReader<'r>,
    /// The inputs and outputs, which every arm of the case has.
    shared: &'a [Rc<BenchArray>],
    /// The buffers and images in the plan.
    arrays: BTreeMap<ResourceId, Rc<BenchArray>>,
    /// The buffers, images and samplers in the plan, by name. A uniform block is added anew for each pass.
    ids: HashMap<String, ResourceId>,
    /// The parts of each resource that the passes so far write.
    written: HashMap<ResourceId, Vec<ResourceView>>,
}

impl<'a, 'r> ResourceStore<'a, 'r> {
    pub fn new(scope: BenchScope<'a>, reader: &'a mut DataReader<'r>, shared: &'a [Rc<BenchArray>]) -> Self {
        Self {
            plan: Draft::default(),
            scope,
            reader,
            shared,
            arrays: BTreeMap::new(),
            ids: HashMap::new(),
            written: HashMap::new(),
        }
    }

    pub fn limits(&self) -> &'r Limits {
        self.reader.limits
    }

    /// Adds a warning to those of the case.
    pub fn warn(&mut self, notice: String) {
        self.reader.notices.insert(notice);
    }

    /// The sampler of this name, which the file must declare.
    pub fn sampler(&mut self, name: &str) -> ResourceId {
        let shape = ResourceShape::Sampler(self.scope.file.schema.samplers[name]);
        *self
            .ids
            .entry(name.into())
            .or_insert_with(|| self.plan.add(name, shape, Init::Zero))
    }

    /// The part of a buffer or image that `resource` names, and the array that it is part of. The bounds of its
    /// slices are evaluated in `scope`.
    pub fn view<T>(
        &mut self,
        scope: BenchScope,
        place: &Spanned<T>,
        resource: &ResourceRef,
        kind: DataKind,
    ) -> Result<(ResourceView, Rc<BenchArray>)> {
        let name = resource.name;
        let id = self.find_or_add(place, name, kind)?;
        let array = Rc::clone(&self.arrays[&id]);
        let mut view = self.plan.whole_view(id);

        let range_of =
            |slice, length, unit| evaluate_slice(scope, place, slice, length, &format!("{unit} of `{name}`"));
        match (array.shape.image(), &resource.slices[..]) {
            (Some(_), []) => {}
            (Some(image), &[mips]) => view.span = range_of(mips, image.mips.into(), "levels")?,
            (Some(image), &[mips, layers]) => {
                view.span = range_of(mips, image.mips.into(), "levels")?;
                let layers = range_of(layers, image.layers.into(), "layers")?;
                view.layers = layers.start as u32..layers.end as u32;
            }
            // The view leaves out the padding of the buffer's last word.
            (None, []) => view.span.end = array.element.bytes(array.count) as u64,
            (None, &[slice @ SliceExpression::Between(..)]) => {
                let texels = array.count / array.channels();
                let texel_bytes = array.element.bytes(array.channels()) as u64;
                let Range { start, end } = range_of(slice, texels as u64, "elements")?;
                view.span = start * texel_bytes..end * texel_bytes;
            }
            _ => {
                let forms = match kind {
                    DataKind::Buffer => format!("{name}[START:END]"),
                    DataKind::Image => format!("{name}[LEVELS] or {name}[LEVELS, LAYERS]"),
                };
                return Err(scope.error(place, format!("`{name}` cannot be sliced that way; write {forms}")));
            }
        }
        Ok((view, array))
    }

    /// The id of a buffer or image, which is added to the plan on its first use.
    fn find_or_add<T>(&mut self, place: &Spanned<T>, name: &str, kind: DataKind) -> Result<ResourceId> {
        let schema = &self.scope.file.schema;
        let (noun, declared) = match kind {
            DataKind::Buffer => ("buffer", &schema.buffers),
            DataKind::Image => ("image", &schema.images),
        };
        let Some((key, data)) = declared.get_key_value(name) else {
            let suggestion = suggest(name, declared.keys().map(|name| name.get_ref().as_str()));
            return Err(self.scope.error(place, format!("unknown {noun} `{name}`; {suggestion}")));
        };
        if let Some(&id) = self.ids.get(name) {
            return Ok(id);
        }

        let array = match self.shared.iter().find(|array| array.name == name) {
            Some(shared) => Rc::clone(shared),
            None => Rc::new(self.reader.read_array(self.scope, key, data)?),
        };
        // `add_contents` gives the array any other contents, once it is known whether the arm writes it.
        let init = if matches!(array.fill, Fill::Poison) { Init::Poison } else { Init::Zero };
        let id = self.plan.add(name, array.shape, init);
        self.ids.insert(name.into(), id);
        self.arrays.insert(id, array);
        Ok(id)
    }

    /// The image that a view is of. It is mutable so that a pass can add to its usage.
    pub fn image(&mut self, view: &ResourceView) -> &mut Image {
        let ResourceShape::Image(image) = &mut self.plan.resources[view.resource.0].shape else {
            unreachable!("it was looked up among the images")
        };
        image
    }

    /// Whether an earlier pass writes any part of the view.
    pub fn is_written(&self, view: &ResourceView) -> bool {
        self.written
            .get(&view.resource)
            .is_some_and(|parts| parts.iter().any(|part| part.overlaps(view)))
    }

    /// Whether the view holds only poison: its resource has no fill, and no earlier pass writes any of it.
    pub fn is_uninitialised(&self, view: &ResourceView) -> bool {
        matches!(self.plan.resource(view.resource).init, Init::Poison) && !self.is_written(view)
    }

    /// Appends a pass to the plan, and notes what it writes.
    pub fn push_pass(&mut self, pass: Pass) {
        for (view, access) in pass.uses() {
            if access == Access::Write {
                self.written.entry(view.resource).or_default().push(view);
            }
        }
        self.plan.timed.push(pass);
    }

    /// Completes the plan with its readbacks and initial contents, and checks it against the device's limits.
    pub fn finish(mut self, arm: &ArmSchema) -> Result<Draft> {
        for output in self.shared.iter().filter(|array| array.check.is_some()) {
            let id = self.written_output(arm, output)?;
            self.plan.read_back(id);
        }
        self.add_contents();

        let limits = self.limits();
        limits
            .check_memory(self.plan.bytes())
            .map_err(|error| self.scope.misfit(&arm.name, error))?;
        self.plan.validate(limits).map_err(|error| self.scope.error(&arm.name, error))?;
        Ok(self.plan)
    }

    /// The id of an output, after checking that the arm writes it. Depth that is only tested will do if it has
    /// contents and an `expect`, which then says that it is to stay as it was.
    fn written_output(&self, arm: &ArmSchema, output: &BenchArray) -> Result<ResourceId> {
        let name = &output.name;
        let may_stay = !matches!(output.fill, Fill::Poison)
            && output.check.as_ref().is_some_and(|check| check.expected.is_some());
        let is_attached =
            |id| self.plan.resource(id).shape.image().is_some_and(|image| image.usage.attachment);
        let is_produced = |id: &&ResourceId| self.written.contains_key(id) || (may_stay && is_attached(**id));
        let Some(&id) = self.ids.get(name).filter(is_produced) else {
            let problem = format!("arm `{}` never writes the output `{name}`", arm.name);
            return Err(self.scope.error(&arm.name, format!("{problem}; bind it where a shader writes")));
        };

        // A depth image cannot hold poison, so a run would not show an unwritten part. But a draw writes or clears
        // all of the level and layer that it renders into, so the plan shows which parts are left out.
        let is_depth = self
            .plan
            .resource(id)
            .shape
            .image()
            .is_some_and(|image| image.format.is_depth());
        if is_depth
            && let Some(part) = self.plan.whole_view(id).parts().find(|part| self.is_uninitialised(part))
        {
            let mip = part.span.start;
            let layer = part.layers.start;
            let problem = format!("arm `{}` never draws into {name}[{mip}, {layer}]", arm.name);
            return Err(self
                .scope
                .error(&arm.name, format!("{problem}; if that is meant, give `{name}` a `fill`")));
        }
        Ok(id)
    }

    /// Gives each array its initial contents. An array that the arm writes is restored before every sample.
    fn add_contents(&mut self) {
        for (&id, array) in &self.arrays {
            let shape = self.plan.resource(id).shape;
            let with_stencil = shape.image().filter(|image| image.usage.stencil);
            // Moving a multisampled image loses its stencil, so a stencil is restored even if it is only tested.
            let is_restored = self.written.contains_key(&id) || with_stencil.is_some();
            let contents = match (with_stencil, &array.stencil, &array.fill) {
                (_, _, Fill::Poison) => continue,
                (Some(image), Some(stencil), _) => Some(append_stencil(&image, &array.contents, stencil)),
                (_, _, Fill::Zero) => None,
                _ => Some(array.contents.clone()),
            };
            match contents {
                None if is_restored => self.plan.reset.push(Step::Fill { target: id, word: 0 }),
                None => {}
                Some(contents) if is_restored => {
                    let name = format!("{} (original)", array.name);
                    let original = self.plan.add(
                        &name,
                        ResourceShape::Buffer { bytes: shape.bytes() },
                        Init::Data(contents),
                    );
                    self.plan.reset.push(Step::Copy { from: original, to: id });
                }
                Some(contents) => self.plan.resources[id.0].init = Init::Data(contents),
            }
        }
    }
}

/// The contents of an image with these depths and stencil values.
fn append_stencil(image: &Image, depths: &[u8], stencil: &[u8]) -> Contents {
    let mut bytes = depths.to_vec();
    bytes.resize(image.stencil_start() as usize, 0);
    bytes.extend(stencil);
    bytes.into()
}

/// Evaluates a slice of `length` things to a range that is not empty. `things` names them in a message.
fn evaluate_slice<T>(
    scope: BenchScope,
    place: &Spanned<T>,
    slice: SliceExpression,
    length: u64,
    things: &str,
) -> Result<Range<u64>> {
    let bound = |text: &str, default| {
        if text.is_empty() { Ok(default) } else { scope.u64_at_least(&part_of(place, text), 0) }
    };
    let range = match slice {
        SliceExpression::One(index) => {
            let index = bound(index, length)?;
            index..index + 1
        }
        SliceExpression::Between(start, end) => bound(start, 0)?..bound(end, length)?,
    };
    if range.is_empty() || range.end > length {
        let problem = format!("{}:{} is no part of the {length} {things}", range.start, range.end);
        return Err(scope.misfit(place, format!("{problem}; count from 0, and leave out the end")));
    }
    Ok(range)
}
