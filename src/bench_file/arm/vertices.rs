//! What a pass draws: its vertex and index buffers, and how many of each.

use std::rc::Rc;

use serde::Deserialize;

use super::PassAssembler;
use crate::Result;
use crate::data::{BenchArray, ElementType};
use crate::plan::draw::{Attribute, DrawCount, Topology, VertexStream};
use crate::plan::reflection::{Locations, Scalar, locations};
use crate::plan::{Numeric, ResourceView, Stage, TexelFormat};
use crate::toml_file::file::{SpannedValue, items, part_of};

pub struct Geometry {
    pub streams: Vec<VertexStream>,
    pub buffers: Vec<ResourceView>,
    pub indices: Option<(ResourceView, u32)>,
    pub count: DrawCount,
}

/// An entry of `vertex_buffers`. A name alone stands for one with only `buffer`.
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

/// An entry of its `attributes`. A number stands for one with only `location`.
#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a location, or a table such as { location = 1, format = \"rg16float\" }"
)]
struct AttributeEntry {
    location: u32,
    format: Option<TexelFormat>,
    offset: Option<u32>,
}

impl PassAssembler<'_, '_, '_> {
    pub fn geometry(&mut self) -> Result<Geometry> {
        let scope = self.scope;
        let pass = self.pass;
        let (streams, buffers) = self.streams()?;
        let indices = pass.indices.as_ref().map(|name| self.indices(name)).transpose()?;
        let counts = |per_instance| {
            let chosen = streams
                .iter()
                .zip(&buffers)
                .filter(|(stream, _)| stream.per_instance == per_instance);
            chosen.filter_map(|(stream, view)| held(stream, view)).min()
        };
        let vertices = counts(false);
        let instances = counts(true);
        let count = match &pass.indirect {
            _ if !pass.has_geometry() => DrawCount::Direct { vertices: 3, instances: 1 },
            Some(name) => DrawCount::Indirect(self.arguments(name, 4 + u64::from(indices.is_some()))?.0),
            None => {
                let listed = indices.as_ref().map(|(view, array)| index_range(view, array).len() as u64);
                if pass.vertices.is_none() && listed.or(vertices).is_none() {
                    return Err(scope
                        .error(&pass.shader, "no buffer tells how many vertices to draw; add `vertices`"));
                }
                let drawn = self.count(&pass.vertices, listed.or(vertices))?;
                if let Some(((view, array), most)) = indices.as_ref().zip(vertices) {
                    self.check_indices(view, array, drawn, most)?;
                }
                DrawCount::Direct { vertices: drawn, instances: self.count(&pass.instances, instances)? }
            }
        };
        Ok(Geometry {
            streams,
            buffers,
            indices: indices.map(|(view, array)| (view, index_bytes(&array))),
            count,
        })
    }

    /// The number that was given, which the buffers must hold; or else all that they hold, or 1.
    fn count(&self, given: &Option<SpannedValue>, held: Option<u64>) -> Result<u32> {
        let place = given.as_ref().unwrap_or(&self.pass.shader);
        let count = given
            .as_ref()
            .map_or(Ok(held.unwrap_or(1).clamp(1, u32::MAX.into()) as u32), |value| {
                self.scope.small(value, 1)
            })?;
        match held.filter(|&held| held < count.into()) {
            Some(held) => Err(self.scope.unfit(
                place,
                format!("it draws {count}, but its buffers hold {held}; draw fewer, or raise their `count`"),
            )),
            None => Ok(count),
        }
    }

    fn indices(&mut self, name: &SpannedValue) -> Result<(ResourceView, Rc<BenchArray>)> {
        let (view, array) = self.view(name, false)?;
        if !matches!(array.element, ElementType::Plain(Numeric::Uint | Numeric::Sint, 16 | 32)) {
            return Err(self
                .scope
                .error(name, format!("{name} cannot hold indices; make it u16 or u32")));
        }
        self.check_written(name, &view, "`indices`").map(|()| (view, array))
    }

    /// Refuses known indices that lead past the vertices.
    fn check_indices(
        &self,
        view: &ResourceView,
        array: &BenchArray,
        drawn: u32,
        vertices: u64,
    ) -> Result<()> {
        let Some(place) = self.pass.indices.as_ref().filter(|_| !self.store.is_written(view)) else {
            return Ok(());
        };
        let unsigned = ElementType::Plain(Numeric::Uint, 8 * index_bytes(array));
        let restart = self
            .pass
            .topology
            .is_some_and(Topology::restarts)
            .then(|| unsigned.bounds()[1].real());
        let mut indices = index_range(view, array)
            .take(drawn as usize)
            .map(|at| unsigned.get(&array.contents, at));
        indices.find(|&index| index >= vertices as f64 && Some(index) != restart).map_or(Ok(()), |index| {
            Err(self.scope.unfit(place, format!("{place} has the index {index}, but there are {vertices} vertices; give it a `range`, or add vertices")))
        })
    }

    /// A buffer that lists no attributes takes the next location, and the last such takes all that are left.
    fn streams(&mut self) -> Result<(Vec<VertexStream>, Vec<ResourceView>)> {
        let scope = self.scope;
        let pass = self.pass;
        let inputs = self
            .stage(Stage::Vertex)
            .map(|vertex| locations(&vertex.inputs))
            .unwrap_or_default();
        let place = pass.vertex_buffers.as_ref().unwrap_or(&pass.shader);
        let read = |item: SpannedValue| {
            item.get_ref().as_str().map_or_else(
                || scope.typed(&item),
                |name| Ok(VertexBufferEntry { buffer: name.into(), ..VertexBufferEntry::default() }),
            )
        };
        let listed = pass
            .vertex_buffers
            .iter()
            .flat_map(items)
            .map(read)
            .collect::<Result<Vec<_>>>()?;
        let placed = |item: &toml::Value| match item {
            toml::Value::Integer(_) => Ok(AttributeEntry {
                location: scope.small(&part_of(place, item.clone()), 0)?,
                ..AttributeEntry::default()
            }),
            _ => scope.typed(&part_of(place, item.clone())),
        };
        let mut lists = listed
            .iter()
            .map(|one| one.attributes.iter().flatten().map(placed).collect())
            .collect::<Result<Vec<Vec<_>>>>()?;
        let taken: Vec<_> = lists.iter().flatten().map(|one| one.location).collect();
        let mut free = inputs
            .keys()
            .filter(|location| !taken.contains(location))
            .map(|&location| AttributeEntry { location, ..AttributeEntry::default() });
        let open: Vec<_> = (0..listed.len()).filter(|&index| listed[index].attributes.is_none()).collect();
        for &index in &open {
            lists[index].extend(free.by_ref().take(if Some(&index) == open.last() { usize::MAX } else { 1 }));
        }
        if let Some(AttributeEntry { location, .. }) = free.next() {
            return Err(scope.error(place, format!("the vertex shader reads location {location}, which no buffer has; add one to `vertex_buffers`")));
        } else if lists.iter().any(Vec::is_empty)
            || std::collections::HashSet::<_>::from_iter(&taken).len() < taken.len()
        {
            return Err(scope.error(
                place,
                "a vertex buffer has no location of its own; remove it, or change its `attributes`",
            ));
        }
        listed
            .iter()
            .zip(lists)
            .map(|(listed, placed)| self.stream(place, listed, placed, &inputs))
            .collect()
    }

    /// Attributes without an offset follow one another with no gaps, and so do vertices without a stride.
    fn stream(
        &mut self,
        place: &SpannedValue,
        listed: &VertexBufferEntry,
        placed: Vec<AttributeEntry>,
        inputs: &Locations,
    ) -> Result<(VertexStream, ResourceView)> {
        let scope = self.scope;
        let name = &listed.buffer;
        let (view, array) = self.view(&part_of(place, name.as_str()), false)?;
        self.check_written(place, &view, "the vertex shader")?;
        let mut attributes = Vec::new();
        let mut end = 0u32;
        let mut widest = 0;
        for AttributeEntry { location, format, offset } in placed {
            let input = inputs.get(&location);
            let format = format.or(array.format).or_else(|| implied_format(array.element, *input?));
            let Some(format) =
                format.filter(|format| input.is_none_or(|(scalar, _)| format.numeric.suits(*scalar)))
            else {
                let reads = input.map_or("nothing".into(), |(scalar, count)| format!("{count} of {scalar}"));
                let problem = format!("location {location} takes {reads}, which `{name}` does not hold");
                return Err(scope
                    .error(place, format!("{problem}; change its type, or give the attribute a `format`")));
            };
            let offset = offset.unwrap_or(end);
            end = offset.saturating_add(format.texel_bytes as u32);
            widest = end.max(widest);
            attributes.push(Attribute { location, format, offset });
        }
        let stride = listed
            .stride
            .as_ref()
            .map_or(Ok(widest), |stride| scope.small(&part_of(place, stride.clone()), 0))?;
        let is_aligned = |one: &Attribute| {
            let unit = ElementType::of(one.format).unit().0.min(4) as u64;
            [view.span.start + u64::from(one.offset), stride.into()]
                .iter()
                .all(|bytes| bytes.is_multiple_of(unit))
        };
        if let Some(Attribute { location, .. }) = attributes.iter().find(|one| !is_aligned(one)) {
            return Err(scope.unfit(place, format!("location {location} is not aligned in `{name}`; give it an `offset`, or the buffer a `stride`")));
        }
        Ok((VertexStream { stride, per_instance: listed.per_instance, attributes }, view))
    }
}

/// As many of a buffer's elements as the shader reads. Plain bytes are what the shader takes them for.
fn implied_format(element: ElementType, (scalar, count): (Scalar, u32)) -> Option<TexelFormat> {
    match if element == ElementType::Bytes { scalar.into() } else { element } {
        ElementType::Plain(numeric, bits) => TexelFormat::plain(numeric, bits, count as usize),
        _ => None,
    }
}

/// How many vertices a buffer holds, unless all are the same one.
fn held(stream: &VertexStream, view: &ResourceView) -> Option<u64> {
    let end = stream
        .attributes
        .iter()
        .map(|one| u64::from(one.offset) + one.format.texel_bytes)
        .max()?;
    view.length()
        .checked_sub(end)
        .map_or(Some(0), |rest| Some(rest.checked_div(stream.stride.into())? + 1))
}

fn index_bytes(array: &BenchArray) -> u32 {
    array.element.bytes(1) as u32
}

/// The places in its buffer of a view's indices.
fn index_range(view: &ResourceView, array: &BenchArray) -> std::ops::Range<usize> {
    let [start, end] = [view.span.start, view.span.end].map(|byte| array.element.count(byte as usize));
    start..end
}
