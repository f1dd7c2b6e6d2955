//! Turns one arm, at one point of the sweep, into a plan that is checked against the device.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::array::{Array, Fill, Reader};
use super::bindings::{self, Bound, label};
use super::block;
use super::file::{Name, suggest};
use super::interfaces::Interfaces;
use super::schema::{Address, Arm, Filter, Pass, Scope};
use crate::Result;
use crate::plan::reflection::{Descriptor, DescriptorKind, Reflection};
use crate::plan::{self, Access, Binding, Draft, Id, Init, PassKind, Recipe, Shape, Size, Slot, Step};

pub struct Blueprint {
    pub plan: Draft,
    /// The first pass that runs more threads than it asks for, as a likely cause of a wrong output.
    pub surplus: Option<String>,
}

pub struct Builder<'a, 'r> {
    scope: Scope<'a>,
    reader: &'a mut Reader<'r>,
    /// The arrays that every arm of the case shares.
    shared: &'a [Rc<Array>],
    plan: Draft,
    arrays: HashMap<String, (Id, Rc<Array>)>,
    written: HashSet<Id>,
    surplus: Option<String>,
}

impl<'a, 'r> Builder<'a, 'r> {
    pub fn new(scope: Scope<'a>, reader: &'a mut Reader<'r>, shared: &'a [Rc<Array>]) -> Self {
        let (plan, arrays, written, surplus) = Default::default();
        Self { scope, reader, shared, plan, arrays, written, surplus }
    }

    pub fn build(mut self, arm: &Arm, interfaces: &mut Interfaces) -> Result<Blueprint> {
        for pass in &arm.pass {
            let recipe = pass.recipe(self.scope)?;
            let reflection = interfaces.of(self.scope, pass, &recipe)?;
            let pass = self.pass(pass, recipe, &reflection)?;
            self.written.extend(pass.writes());
            self.plan.timed.push(pass);
        }
        for Array { name, .. } in self.shared.iter().map(Rc::as_ref).filter(|array| array.check.is_some()) {
            let Some(&(id, _)) = self.arrays.get(name).filter(|(id, _)| self.written.contains(id)) else {
                let problem = format!("arm `{}` never writes the output `{name}`", arm.name);
                return Err(self.scope.error(&arm.name, format!("{problem}; bind it where a shader writes")));
            };
            self.plan.read_back(id);
        }
        self.add_contents();
        self.plan.validate(self.reader.limits).map_err(|error| self.scope.error(&arm.name, error))?;
        Ok(Blueprint { plan: self.plan, surplus: self.surplus })
    }

    /// Gives each array its contents. One that the arm may change is restored before every sample.
    fn add_contents(&mut self) {
        let mut arrays: Vec<_> = self.arrays.values().cloned().collect();
        arrays.sort_by_key(|(id, _)| *id);
        for (id, array) in arrays {
            match (&array.fill, self.written.contains(&id)) {
                (Fill::Poison, _) | (Fill::Zero, false) => {}
                (Fill::Zero, true) => self.plan.reset.push(Step::Fill { target: id, word: 0 }),
                (_, false) => self.plan.resources[id.0].init = Init::Data(array.contents.clone()),
                (_, true) => {
                    let shape = Shape::Buffer { bytes: array.shape.bytes() };
                    let original = self.plan.add(
                        &format!("{} (original)", array.name),
                        shape,
                        Init::Data(array.contents.clone()),
                    );
                    self.plan.reset.push(Step::Copy { from: original, to: id });
                }
            }
        }
    }

    fn pass(&mut self, pass: &Pass, recipe: Recipe, reflection: &Reflection) -> Result<plan::Pass> {
        let bindings = bindings::of(self.scope, pass, reflection)?;
        Ok(plan::Pass {
            bindings: bindings.iter().map(|bound| self.binding(pass, bound)).collect::<Result<_>>()?,
            push_constants: self.push_constants(pass, reflection)?,
            kind: self.size(pass, reflection)?,
            phase: pass.phase.clone(),
            pipeline: self.plan.recipe(recipe),
        })
    }

    fn binding(&mut self, pass: &Pass, bound: &Bound) -> Result<Binding> {
        let (scope, descriptor, name) = (self.scope, bound.descriptors[0], bound.resource);
        let place = pass.bind.as_ref().unwrap_or(&pass.shader);
        let refuse =
            |problem| scope.error(place, format!("{} of {} {problem}", label(descriptor), pass.shader));
        let schema = &scope.file.schema;
        let (fits, needs) = match descriptor.kind {
            _ if descriptor.count != Some(1) => (false, "a single binding, not an array of them"),
            DescriptorKind::CombinedImageSampler => {
                let sampler = bound.sampler.is_some_and(|name| schema.samplers.contains_key(name));
                (sampler && schema.images.contains_key(name), "\"IMAGE + SAMPLER\"")
            }
            _ if bound.sampler.is_some() => (false, "one name, without `+`"),
            DescriptorKind::StorageBuffer => (schema.buffers.contains_key(name), "one of [buffers]"),
            DescriptorKind::UniformBuffer => {
                (schema.uniforms.contains_key(name) || schema.buffers.contains_key(name), "one of [uniforms]")
            }
            DescriptorKind::SampledImage | DescriptorKind::StorageImage => {
                (schema.images.contains_key(name), "one of [images]")
            }
            DescriptorKind::Sampler => (schema.samplers.contains_key(name), "one of [samplers]"),
            _ => (false, "a buffer, a 2D image or a sampler in the shader"),
        };
        if !fits {
            return Err(refuse(format!("cannot take `{name}`; use {needs}")));
        }
        let resource = match (schema.uniforms.get_key_value(name), &descriptor.block) {
            (Some((place, members)), Some(layout)) => {
                let what = format!("{} in {}", label(descriptor), pass.shader);
                self.fits_uniform(layout.min_bytes).map_err(refuse)?;
                let bytes = block::fill(scope, layout, members, &what, place)?;
                let shape = Shape::Buffer { bytes: bytes.len().max(1).next_multiple_of(16) as u64 };
                self.plan.add(name, shape, Init::Data(bytes.into()))
            }
            _ if descriptor.kind == DescriptorKind::Sampler => self.sampler(name),
            _ => self.array(name)?,
        };
        let writes = bound.descriptors.iter().any(|descriptor| descriptor.writable);
        for descriptor in &bound.descriptors {
            self.holds(descriptor, resource).map_err(refuse)?;
        }
        if !writes && self.is_blank(resource) {
            return Err(refuse(format!(
                "reads `{name}`, which no earlier pass writes; give it a `fill` or a `file`"
            )));
        }
        Ok(Binding {
            slot: Slot::Number { set: descriptor.set, binding: descriptor.binding },
            resource,
            sampler: bound.sampler.map(|name| self.sampler(name)),
            access: if writes { Access::Write } else { Access::Read },
        })
    }

    /// Whether a resource suits the type that the shader declares for it.
    fn holds(&self, descriptor: &Descriptor, resource: Id) -> Result<(), String> {
        let resource = self.plan.resource(resource);
        let (name, bytes) = (&resource.name, resource.shape.bytes());
        if let Some(needed) = descriptor.block.as_ref().map(|block| block.min_bytes).filter(|&n| n > bytes) {
            return Err(format!(
                "is declared as {needed} bytes, but `{name}` has only {bytes}; raise its `count`"
            ));
        }
        if let (Some(image), Shape::Image { format, .. }) = (&descriptor.image, resource.shape) {
            return bindings::takes(image, descriptor.kind, name, format);
        }
        if descriptor.kind == DescriptorKind::UniformBuffer { self.fits_uniform(bytes) } else { Ok(()) }
    }

    fn fits_uniform(&self, bytes: u64) -> Result<(), String> {
        let most = self.reader.limits.uniform_bytes;
        if bytes <= most {
            return Ok(());
        }
        Err(format!(
            "would be a uniform of {bytes} bytes, but this device allows {most}; use a storage buffer"
        ))
    }

    fn is_blank(&self, id: Id) -> bool {
        matches!(self.plan.resource(id).init, Init::Poison) && !self.written.contains(&id)
    }

    fn sampler(&mut self, name: &str) -> Id {
        let sampler = &self.scope.file.schema.samplers[name];
        let (linear, repeat) = (sampler.filter == Filter::Linear, sampler.address == Address::Repeat);
        self.plan.add(name, Shape::Sampler { linear, repeat }, Init::Zero)
    }

    /// The buffer or image of that name, which the caller knows to be declared.
    fn array(&mut self, name: &str) -> Result<Id> {
        if let Some((id, _)) = self.arrays.get(name) {
            return Ok(*id);
        }
        let array = match self.shared.iter().find(|array| array.name == name) {
            Some(array) => array.clone(),
            None => {
                let declared = self.scope.file.data().find(|(key, _)| key.get_ref() == name);
                let (name, data) = declared.expect("bindings are checked against the declared names");
                Rc::new(self.reader.array(self.scope, name, data)?)
            }
        };
        let init = if matches!(array.fill, Fill::Poison) { Init::Poison } else { Init::Zero };
        let id = self.plan.add(name, array.shape, init);
        self.arrays.insert(name.into(), (id, array));
        Ok(id)
    }

    fn push_constants(&self, pass: &Pass, reflection: &Reflection) -> Result<Vec<u8>> {
        let (scope, shader, most) = (self.scope, &pass.shader, self.reader.limits.push_constant_bytes);
        match (&reflection.push_constants, pass.push.first()) {
            (Some(layout), _) if layout.min_bytes > most.into() => {
                let problem = format!("{shader} has {} bytes of push constants", layout.min_bytes);
                Err(scope
                    .error(shader, format!("{problem}, but this device allows {most}; use a uniform block")))
            }
            (Some(layout), first) => {
                let place = first.map_or(shader, |(_, value)| value);
                block::fill(scope, layout, &pass.push, &format!("the `push` constants of {shader}"), place)
            }
            (None, Some((name, _))) => {
                Err(scope.error(name, format!("{shader} uses no push constants; remove `push`")))
            }
            (None, None) => Ok(Vec::new()),
        }
    }

    fn size(&mut self, pass: &Pass, reflection: &Reflection) -> Result<PassKind> {
        let scope = self.scope;
        let (value, workgroup) = match (&pass.threads, &pass.groups, &pass.indirect, &pass.indirect_offset) {
            (Some(threads), None, None, None) => (threads, reflection.workgroup_size),
            (None, Some(groups), None, None) => (groups, [1; 3]),
            (None, None, Some(name), offset) => {
                let offset = offset.as_ref().map_or(Ok(0), |offset| scope.whole(offset, 0))?;
                return self.indirect(name, offset);
            }
            _ => {
                return Err(scope
                    .error(&pass.shader, "give the pass exactly one of `threads`, `groups` and `indirect`"));
            }
        };
        let counts = scope.wholes(value, 1)?;
        if !(1..=3).contains(&counts.len()) {
            return Err(scope.error(value, "give one number, or a list of up to three"));
        }
        let mut groups = [1; 3];
        for (axis, count) in counts.into_iter().enumerate() {
            let (width, name) = (u64::from(workgroup[axis].max(1)), ["x", "y", "z"][axis]);
            let (needed, most) = (count.div_ceil(width), self.reader.limits.groups[axis]);
            if needed > most.into() {
                let problem = format!("{needed} workgroups in {name}, but this device allows {most}");
                return Err(
                    scope.error(value, format!("{problem}; use a smaller size or spread it over more axes"))
                );
            }
            if needed * width > count {
                self.surplus.get_or_insert_with(|| {
                    format!(
                        "{} runs {} threads in {name}, rounded up from {count}",
                        pass.shader,
                        needed * width
                    )
                });
            }
            groups[axis] = needed as u32;
        }
        Ok(PassKind::Dispatch(Size::Groups(groups)))
    }

    fn indirect(&mut self, name: &Name, offset: u64) -> Result<PassKind> {
        let (scope, buffers) = (self.scope, &self.scope.file.schema.buffers);
        if !buffers.contains_key(name) {
            let known = suggest(name.get_ref(), buffers.keys().map(|name| name.get_ref().as_str()));
            return Err(scope.error(name, format!("unknown buffer `{name}`; {known}")));
        }
        let buffer = self.array(name.get_ref())?;
        let array = &self.arrays[name.get_ref()].1;
        let problem = if !offset.is_multiple_of(4) || offset.saturating_add(12) > array.shape.bytes() {
            format!("has no three aligned words at byte {offset}; change its `count` or `indirect_offset`")
        } else if !array.element.is_integer() {
            "must hold numbers of workgroups; make it u32".into()
        } else if self.is_blank(buffer) {
            "is not written by an earlier pass; give it a `fill`".into()
        } else if !self.written.contains(&buffer) && !self.allows(&array.contents[offset as usize..]) {
            format!("asks for more workgroups than this device's {:?}; use fewer", self.reader.limits.groups)
        } else {
            return Ok(PassKind::IndirectDispatch { buffer, offset });
        };
        Err(scope.error(name, format!("`{name}` {problem}")))
    }

    fn allows(&self, arguments: &[u8]) -> bool {
        let groups = arguments.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        groups.zip(self.reader.limits.groups).all(|(groups, most)| groups <= most)
    }
}
