//! The geometry of a draw: its vertex and index buffers, and how many vertices and instances it draws.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use serde::Deserialize;

use super::PassAssembler;
use super::store::DataKind;
use crate::Result;
use crate::data::{BenchArray, ElementType};
use crate::plan::draw::{Attribute, DrawCount, VertexStream};
use crate::plan::reflection::{Locations, Scalar, locations};
use crate::plan::{Numeric, ResourceView, Stage, TexelFormat};
use crate::toml_file::file::{SpannedValue, optional_items, part_of};

/// What a pass draws.
pub struct Geometry {
    /// The layout of each vertex buffer.
    pub streams: Vec<VertexStream>,
    /// The vertex buffers, in the order of `streams`.
    pub buffers: Vec<ResourceView>,
    /// The index buffer, and the bytes in one index.
    pub indices: Option<(ResourceView, u32)>,
    pub count: DrawCount,
}

/// An entry of `vertex_buffers`. A name alone stands for a table with only `buffer`.
#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a name, or a table such as { buffer = \"mesh\", attributes = [0, 1] }"
)]
struct VertexBufferEntry {
    buffer: String,
    stride: Option<toml::Value>,
    #[serde(default)]
    per_instance: bool,
    attributes: Option<Vec<toml::Value>>,
}

/// An entry of a vertex buffer's `attributes`. A number alone stands for a table with only `location`.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a location, or a table such as { location = 1, format = \"rg16float\" }"
)]
struct AttributeEntry {
    location: u32,
    format: Option<TexelFormat>,
    offset: Option<u32>,
}

impl AttributeEntry {
    fn at(location: u32) -> Self {
        Self { location, format: None, offset: None }
    }
}

/// The part of a buffer that `indices` names.
struct IndexBufferView {
    view: ResourceView,
    array: Rc<BenchArray>,
}

impl IndexBufferView {
    fn index_bytes(&self) -> u32 {
        self.array.element.bytes(1) as u32
    }

    /// The elements of the buffer that the view covers.
    fn elements(&self) -> Range<usize> {
        let element = self.array.element;
        element.count(self.view.span.start as usize)..element.count(self.view.span.end as usize)
    }
}

impl PassAssembler<'_, '_, '_> {
    pub fn geometry(&mut self) -> Result<Geometry> {
        let pass = self.pass;
        let (mut streams, buffers) = self.vertex_buffers()?;
        let indices = self.index_buffer()?;

        // An attribute that the shader does not read is never fetched. It only tells how many there are to draw.
        let inputs = self.vertex_inputs();
        let is_read = |attribute: &Attribute| inputs.contains_key(&attribute.location);
        for stream in &mut streams {
            let count = if stream.per_instance { &pass.instances } else { &pass.vertices };
            if count.is_some() {
                stream.attributes.retain(is_read);
            }
        }

        let count = if !pass.has_geometry() {
            // One triangle covers the target.
            DrawCount::ONE_TRIANGLE
        } else if let Some(name) = &pass.indirect {
            let words = if indices.is_some() { 5 } else { 4 };
            let (arguments, _) = self.indirect_arguments(name, words)?;
            DrawCount::Indirect(arguments)
        } else {
            self.direct_count(&streams, &buffers, indices.as_ref())?
        };

        for stream in &mut streams {
            stream.attributes.retain(is_read);
        }
        let indices = indices.map(|indices| (indices.view.clone(), indices.index_bytes()));
        Ok(Geometry { streams, buffers, indices, count })
    }

    /// The counts of a draw that is not indirect, checked against what its buffers hold.
    fn direct_count(
        &self,
        streams: &[VertexStream],
        buffers: &[ResourceView],
        indices: Option<&IndexBufferView>,
    ) -> Result<DrawCount> {
        let pass = self.pass;
        let least_capacity = |per_instance: bool| {
            let chosen = streams
                .iter()
                .zip(buffers)
                .filter(|(stream, _)| stream.per_instance == per_instance);
            chosen.filter_map(|(stream, view)| capacity(stream, view)).min()
        };
        let vertex_capacity = least_capacity(false);
        let vertex_offset = self.vertex_offset()?;
        let first_instance = pass
            .first_instance
            .as_ref()
            .map_or(Ok(0), |value| self.scope.u32_at_least(value, 0))?;

        // In an indexed draw, `vertices` counts indices.
        let (skipped, drawable) = match indices {
            Some(indices) => (0, Some(indices.elements().len() as u64)),
            None => (vertex_offset.unsigned_abs(), vertex_capacity),
        };
        if pass.vertices.is_none() && drawable.is_none() {
            return Err(self
                .scope
                .error(&pass.shader, "no buffer tells how many vertices to draw; add `vertices`"));
        }
        let vertices = self.checked_count(pass.vertices.as_ref(), skipped, drawable)?;
        if let (Some(indices), Some(vertex_capacity)) = (indices, vertex_capacity) {
            self.check_indices(indices, vertices, vertex_offset, vertex_capacity)?;
        }

        let instances =
            self.checked_count(pass.instances.as_ref(), first_instance.into(), least_capacity(true))?;
        Ok(DrawCount::Direct { vertices, instances, vertex_offset, first_instance })
    }

    /// Evaluates `first_vertex` or `base_vertex`, of which a pass has at most one.
    fn vertex_offset(&self) -> Result<i64> {
        if let Some(value) = &self.pass.first_vertex {
            return Ok(self.scope.u32_at_least(value, 0)?.into());
        }
        let Some(value) = &self.pass.base_vertex else { return Ok(0) };
        match self.scope.integers(value, i32::MIN.into())?[..] {
            [base] if base <= i32::MAX.into() => Ok(base),
            _ => Err(self.scope.error(value, "give one signed number of 32 bits")),
        }
    }

    /// Evaluates `vertices` or `instances`, which after the `skipped` ones may not exceed the buffers' `capacity`. The
    /// default is all that are left, or 1 if there is no capacity.
    fn checked_count(
        &self,
        given: Option<&SpannedValue>,
        skipped: u64,
        capacity: Option<u64>,
    ) -> Result<u32> {
        let count = match given {
            Some(value) => self.scope.u32_at_least(value, 1)?,
            None => capacity.map_or(1, |all| all.saturating_sub(skipped)).clamp(1, u32::MAX.into()) as u32,
        };
        if let Some(capacity) = capacity
            && capacity < skipped + u64::from(count)
        {
            let place = given.unwrap_or(&self.pass.shader);
            let after = if skipped > 0 { format!(" after the first {skipped}") } else { String::new() };
            let problem = format!("it draws {count}{after}, but its buffers hold {capacity}");
            return Err(self
                .scope
                .misfit(place, format!("{problem}; draw fewer, or raise their `count`")));
        }
        Ok(count)
    }

    /// What the vertex shader reads at each location.
    fn vertex_inputs(&self) -> Locations {
        self.reflection(Stage::Vertex)
            .map(|vertex| locations(&vertex.inputs))
            .unwrap_or_default()
    }

    fn index_buffer(&mut self) -> Result<Option<IndexBufferView>> {
        let Some(name) = &self.pass.indices else { return Ok(None) };
        let (view, array) = self.view(name, DataKind::Buffer)?;
        if !matches!(array.element, ElementType::Plain(Numeric::Uint | Numeric::Sint, 16 | 32)) {
            return Err(self
                .scope
                .error(name, format!("{name} cannot hold indices; make it u16 or u32")));
        }
        self.check_initialised(name, &view, "`indices`")?;
        Ok(Some(IndexBufferView { view, array }))
    }

    /// Refuses any of the first `drawn` indices that names no vertex once `base` is added. Indices that an earlier
    /// pass writes are not known, and are not checked.
    fn check_indices(&self, indices: &IndexBufferView, drawn: u32, base: i64, vertices: u64) -> Result<()> {
        let Some(place) = &self.pass.indices else { return Ok(()) };
        if self.store.is_written(&indices.view) {
            return Ok(());
        }

        let unsigned = ElementType::Plain(Numeric::Uint, 8 * indices.index_bytes());
        let [_, restart_index] = unsigned.bounds();
        let has_restart = self.pass.restarts_primitives();
        for element in indices.elements().take(drawn as usize) {
            let index = unsigned.get(&indices.array.contents, element);
            let is_restart = has_restart && index == restart_index.real();
            if !(0.0..vertices as f64).contains(&(index + base as f64)) && !is_restart {
                let with_base =
                    if base == 0 { String::new() } else { format!(" with a `base_vertex` of {base}") };
                let problem =
                    format!("{place} has the index {index}{with_base}, but there are {vertices} vertices");
                return Err(self
                    .scope
                    .misfit(place, format!("{problem}; give it a `range`, or add vertices")));
            }
        }
        Ok(())
    }

    /// The layout and the view of each entry of `vertex_buffers`.
    fn vertex_buffers(&mut self) -> Result<(Vec<VertexStream>, Vec<ResourceView>)> {
        let pass = self.pass;
        let place = pass.vertex_buffers.as_ref().unwrap_or(&pass.shader);
        let inputs = self.vertex_inputs();

        let mut entries = Vec::new();
        for item in optional_items(pass.vertex_buffers.as_ref()) {
            entries.push(match item.get_ref().as_str() {
                Some(name) => VertexBufferEntry { buffer: name.into(), ..VertexBufferEntry::default() },
                None => self.scope.deserialize(&item)?,
            });
        }
        let attribute_lists = self.assign_locations(place, &entries, &inputs)?;

        let mut streams = Vec::new();
        let mut views = Vec::new();
        for (entry, attributes) in entries.iter().zip(attribute_lists) {
            let (stream, view) = self.vertex_buffer(place, entry, attributes, &inputs)?;
            streams.push(stream);
            views.push(view);
        }
        Ok((streams, views))
    }

    /// The attributes of each vertex buffer. A buffer that lists none takes the next of the shader's `inputs` that
    /// no buffer lists, and the last such buffer takes all that are left.
    fn assign_locations(
        &self,
        place: &SpannedValue,
        entries: &[VertexBufferEntry],
        inputs: &Locations,
    ) -> Result<Vec<Vec<AttributeEntry>>> {
        let mut lists = Vec::new();
        for entry in entries {
            let listed = entry.attributes.as_deref().unwrap_or_default();
            let attributes: Result<Vec<_>> =
                listed.iter().map(|item| self.read_attribute(place, item)).collect();
            lists.push(attributes?);
        }
        let listed_count: usize = lists.iter().map(Vec::len).sum();
        let listed: HashSet<u32> = lists.iter().flatten().map(|attribute| attribute.location).collect();

        let mut unlisted = inputs.keys().copied().filter(|location| !listed.contains(location));
        let last_without_list = entries.iter().rposition(|entry| entry.attributes.is_none());
        for (index, entry) in entries.iter().enumerate() {
            if entry.attributes.is_none() {
                let count = if Some(index) == last_without_list { usize::MAX } else { 1 };
                lists[index].extend(unlisted.by_ref().take(count).map(AttributeEntry::at));
            }
        }

        if let Some(location) = unlisted.next() {
            let problem = format!("the vertex shader reads location {location}, which no buffer has");
            return Err(self.scope.error(place, format!("{problem}; add one to `vertex_buffers`")));
        }
        let is_any_listed_twice = listed.len() < listed_count;
        let is_any_left_empty = entries
            .iter()
            .zip(&lists)
            .any(|(entry, list)| entry.attributes.is_none() && list.is_empty());
        if is_any_left_empty || is_any_listed_twice {
            let problem = "a vertex buffer has no location of its own; remove it, or change its `attributes`";
            return Err(self.scope.error(place, problem));
        }
        Ok(lists)
    }

    fn read_attribute(&self, place: &SpannedValue, item: &toml::Value) -> Result<AttributeEntry> {
        let value = part_of(place, item.clone());
        if item.is_integer() {
            return Ok(AttributeEntry::at(self.scope.u32_at_least(&value, 0)?));
        }
        self.scope.deserialize(&value)
    }

    /// The layout and the view of one vertex buffer. Attributes without an offset are tightly packed, and so are
    /// vertices without a stride.
    fn vertex_buffer(
        &mut self,
        place: &SpannedValue,
        entry: &VertexBufferEntry,
        attribute_entries: Vec<AttributeEntry>,
        inputs: &Locations,
    ) -> Result<(VertexStream, ResourceView)> {
        let scope = self.scope;
        let name = &entry.buffer;
        let (view, array) = self.view(&part_of(place, name.as_str()), DataKind::Buffer)?;
        self.check_initialised(place, &view, "the vertex shader")?;

        let mut attributes = Vec::new();
        let mut next_offset = 0u32;
        let mut packed_stride = 0;
        for AttributeEntry { location, format, offset } in attribute_entries {
            let input = inputs.get(&location).copied();
            let Some(format) = attribute_format(format, &array, input) else {
                let reads = match input {
                    Some((scalar, count)) => format!("{count} of {scalar}"),
                    None => "nothing".into(),
                };
                let problem = format!("location {location} takes {reads}, which `{name}` does not hold");
                return Err(scope.error(
                    place,
                    format!("{problem}; change its type, or give the attribute an uncompressed `format`"),
                ));
            };
            let offset = offset.unwrap_or(next_offset);
            next_offset = offset.saturating_add(format.texel_bytes as u32);
            packed_stride = packed_stride.max(next_offset);
            attributes.push(Attribute { location, format, offset });
        }

        let stride = match &entry.stride {
            Some(stride) => scope.u32_at_least(&part_of(place, stride.clone()), 0)?,
            None => packed_stride,
        };
        for attribute in attributes.iter().filter(|attribute| inputs.contains_key(&attribute.location)) {
            let alignment = ElementType::of(attribute.format).unit_bytes().min(4) as u64;
            let start = view.span.start + u64::from(attribute.offset);
            if !start.is_multiple_of(alignment) || !u64::from(stride).is_multiple_of(alignment) {
                let problem = format!("location {} is not aligned in `{name}`", attribute.location);
                return Err(
                    scope.misfit(place, format!("{problem}; give it an `offset`, or the buffer a `stride`"))
                );
            }
        }
        Ok((VertexStream { stride, per_instance: entry.per_instance, attributes }, view))
    }
}

/// An attribute's format: the `given` one, or else its buffer's, or else the one that the shader implies. `input` is
/// the type and number of components that the shader reads there. `None` if there is no format that suits it.
fn attribute_format(
    given: Option<TexelFormat>,
    array: &BenchArray,
    input: Option<(Scalar, u32)>,
) -> Option<TexelFormat> {
    let stated = given.or(array.format);
    if stated.is_some_and(TexelFormat::is_compressed) {
        return None;
    }
    let Some((scalar, components)) = input else { return stated };
    let format = stated.or_else(|| implied_format(array.element, scalar, components))?;
    format.numeric.suits(scalar).then_some(format)
}

/// The format with as many of a buffer's elements as the shader reads. A buffer of `bytes` holds whatever type the
/// shader reads.
fn implied_format(element: ElementType, scalar: Scalar, components: u32) -> Option<TexelFormat> {
    let element = if element == ElementType::Bytes { scalar.into() } else { element };
    let ElementType::Plain(numeric, bits) = element else { return None };
    TexelFormat::plain(numeric, bits, components as usize)
}

/// The number of vertices that a buffer holds, of which the last needs no padding. `None` if any number will do: with a
/// stride of 0, or with no attribute that is read.
fn capacity(stream: &VertexStream, view: &ResourceView) -> Option<u64> {
    let first_vertex_end = stream.attributes.iter().map(Attribute::end).max()?;
    let Some(rest) = view.length().checked_sub(first_vertex_end) else { return Some(0) };
    Some(rest.checked_div(stream.stride.into())? + 1)
}
