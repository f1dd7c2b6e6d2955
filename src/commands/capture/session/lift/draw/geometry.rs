//! The vertex buffers, indices and counts of a lifted draw.

use std::collections::BTreeMap;
use std::ops::Range;

use ash::vk;
use toml::{Table, Value};

use super::super::super::writing::table;
use super::super::buffers::{self, BufferUse, LiftedBuffer};
use super::super::planner::CopyPlanner;
use super::super::refusal::{DrawObstacle, LiftRefusal};
use super::super::shaders::LiftedStages;
use crate::layer::lifting::{BufferSpan, DrawArguments, DrawCounts, DrawDescription, IndexSpan};
use crate::layer::render_state::VertexBindingLayout;
use crate::plan::draw::Attribute;
use crate::plan::reflection::{Scalar, locations};
use crate::plan::{Numeric, Stage, TexelFormat};

/// Where a draw's geometry is in the readback buffer.
pub struct LiftedGeometry {
    /// The entries of the pass's `vertex_buffers`.
    vertex_buffers: Vec<Value>,
    indices: Option<CopiedIndices>,
    /// For an indirect draw, the place of its arguments.
    arguments: Option<Range<usize>>,
}

/// The copy of an index buffer. That of a direct draw starts at the draw's first index.
struct CopiedIndices {
    name: String,
    place: Range<usize>,
    index_bytes: usize,
}

/// The indices that a draw takes, as a buffer of the bench file.
pub struct DrawnIndices {
    pub name: String,
    /// `u16` or `u32`.
    pub element: Scalar,
    pub bytes: Vec<u8>,
}

/// A vertex buffer from which the vertex shader reads.
struct UsedBinding {
    layout: VertexBindingLayout,
    attributes: Vec<Attribute>,
}

impl LiftedGeometry {
    /// Plans the copies of a draw's geometry, and adds its vertex buffers to `lifted`.
    pub fn new(
        planner: &mut CopyPlanner,
        lifted: &mut Vec<LiftedBuffer>,
        stages: &LiftedStages,
        draw: &DrawDescription,
    ) -> Result<Self, LiftRefusal> {
        let bindings = used_bindings(stages, draw)?;
        let mut uses = Vec::new();
        for (&number, binding) in &bindings {
            let span = *draw.vertex_buffers.get(&number).ok_or(DrawObstacle::NoVertexBuffer(number))?;
            uses.push(binding.buffer_use(draw, span));
        }
        let references = buffers::join(planner, lifted, &uses)?;
        let entries = bindings.values().zip(references).map(|(binding, buffer)| binding.entry(buffer));

        let arguments = match draw.arguments {
            DrawArguments::Direct(_) => None,
            DrawArguments::Indirect(span) => Some(planner.copy_before(span)),
        };
        let indices = draw
            .indices
            .map(|indices| copy_indices(planner, indices, draw.arguments))
            .transpose()?;
        Ok(Self { vertex_buffers: entries.collect(), indices, arguments })
    }

    /// The draw's counts. Those of an indirect draw are read from the copies.
    pub fn counts(&self, draw: &DrawDescription, copied: &[u8]) -> Result<DrawCounts, DrawObstacle> {
        let words: Vec<u32> =
            bytemuck::pod_collect_to_vec(&copied[self.arguments.clone().unwrap_or_default()]);
        let counts = match (draw.arguments, &words[..]) {
            (DrawArguments::Direct(counts), _) => counts,
            (_, &[vertices, instances, first, base_vertex, first_instance]) => {
                DrawCounts { vertices, instances, first, base_vertex: base_vertex as i32, first_instance }
            }
            (_, &[vertices, instances, first, first_instance]) => {
                DrawCounts { vertices, instances, first, base_vertex: 0, first_instance }
            }
            _ => DrawCounts::default(),
        };
        if counts.vertices == 0 || counts.instances == 0 { Err(DrawObstacle::Empty) } else { Ok(counts) }
    }

    /// The indices that the draw takes. Indices of one byte are widened, since a bench file has none.
    pub fn indices(
        &self,
        draw: &DrawDescription,
        counts: DrawCounts,
        copied: &[u8],
    ) -> Result<Option<DrawnIndices>, DrawObstacle> {
        let Some(CopiedIndices { name, place, index_bytes }) = &self.indices else { return Ok(None) };
        let first = if self.arguments.is_some() { counts.first as usize } else { 0 };
        let drawn = first * index_bytes..(first + counts.vertices as usize) * index_bytes;
        let mut bytes = copied[place.clone()].get(drawn).ok_or(DrawObstacle::ShortOfIndices)?.to_vec();
        if *index_bytes == 1 {
            let widen = |index: u8| {
                if index == u8::MAX && draw.state.input.restarts { u16::MAX } else { index.into() }
            };
            bytes = bytes.into_iter().flat_map(|index| widen(index).to_le_bytes()).collect();
        }
        let element = Scalar::Unsigned(if *index_bytes == 4 { 32 } else { 16 });
        Ok(Some(DrawnIndices { name: name.clone(), element, bytes }))
    }

    /// The pass's keys for the geometry.
    pub fn keys(&self, counts: DrawCounts) -> Table {
        let mut keys = Table::new();
        if !self.vertex_buffers.is_empty() {
            keys.insert("vertex_buffers".into(), self.vertex_buffers.clone().into());
        }
        let mut offset = ("first_vertex", i64::from(counts.first));
        if let Some(indices) = &self.indices {
            keys.insert("indices".into(), indices.name.as_str().into());
            offset = ("base_vertex", counts.base_vertex.into());
        }
        keys.insert("vertices".into(), counts.vertices.into());
        keys.insert("instances".into(), counts.instances.into());
        for (key, value) in [offset, ("first_instance", counts.first_instance.into())] {
            if value != 0 {
                keys.insert(key.into(), value.into());
            }
        }
        keys
    }
}

/// The vertex buffers that have an attribute which the vertex shader reads, by binding number.
fn used_bindings(
    stages: &LiftedStages,
    draw: &DrawDescription,
) -> Result<BTreeMap<u32, UsedBinding>, DrawObstacle> {
    let vertex = stages.get(Stage::Vertex).ok_or(DrawObstacle::Feature("no vertex shader"))?;
    let input = &draw.state.input;
    let mut bindings = BTreeMap::new();
    for location in locations(&vertex.shader.module.reflection.inputs).into_keys() {
        let given = input.attributes.iter().find(|attribute| attribute.location == location);
        let given = given.ok_or(DrawObstacle::NoAttribute(location))?;
        let format = TexelFormat::from_vulkan(given.format)
            .ok_or(DrawObstacle::Format(vk::Format::from_raw(given.format)))?;
        let layout = *input
            .bindings
            .get(&given.binding)
            .ok_or(DrawObstacle::NoVertexBuffer(given.binding))?;
        if layout.instance_divisor.is_some_and(|divisor| divisor != 1) {
            return Err(DrawObstacle::Feature("an instance divisor"));
        }
        let binding = bindings
            .entry(given.binding)
            .or_insert(UsedBinding { layout, attributes: Vec::new() });
        binding.attributes.push(Attribute { location, format, offset: given.offset });
    }
    Ok(bindings)
}

impl UsedBinding {
    fn is_per_instance(&self) -> bool {
        self.layout.instance_divisor.is_some()
    }

    /// The part of the bound `span` that the draw can read. That ends with the span, unless the counts tell otherwise.
    fn buffer_use(&self, draw: &DrawDescription, mut span: BufferSpan) -> BufferUse {
        let elements = match draw.arguments {
            DrawArguments::Direct(counts) if self.is_per_instance() => {
                Some(u64::from(counts.first_instance) + u64::from(counts.instances))
            }
            DrawArguments::Direct(counts) if draw.indices.is_none() => {
                Some(u64::from(counts.first) + u64::from(counts.vertices))
            }
            _ => None,
        };
        if let Some(elements) = elements {
            let last_start = elements.saturating_sub(1) * u64::from(self.layout.stride);
            let last_length = self.attributes.iter().map(Attribute::end).max().unwrap_or(0);
            span.bytes = span.bytes.min(last_start + last_length);
        }

        let is_float = |attribute: &Attribute| {
            attribute.format.numeric == Numeric::Float && attribute.format.channels[0].bits == 32
        };
        BufferUse {
            name: if self.is_per_instance() { "instances" } else { "vertices" }.into(),
            span,
            skipped: 0,
            declared_bytes: 0,
            writes: false,
            scalar: self.attributes.iter().all(is_float).then_some(Scalar::Float(32)),
            members: None,
            format: None,
        }
    }

    /// Its entry in `vertex_buffers`. `buffer` is the text that refers to its data.
    fn entry(&self, buffer: String) -> Value {
        let attribute = |&Attribute { location, format, offset }: &Attribute| {
            table([
                ("location", location.into()),
                ("format", format.to_string().into()),
                ("offset", offset.into()),
            ])
        };
        let mut entry = table([("buffer", buffer.into()), ("stride", self.layout.stride.into())]);
        if self.is_per_instance() {
            entry.insert("per_instance".into(), true.into());
        }
        entry.insert("attributes".into(), self.attributes.iter().map(attribute).collect::<Vec<_>>().into());
        entry.into()
    }
}

fn copy_indices(
    planner: &mut CopyPlanner,
    indices: IndexSpan,
    arguments: DrawArguments,
) -> Result<CopiedIndices, DrawObstacle> {
    let IndexSpan { mut span, index_bytes } = indices;
    if let DrawArguments::Direct(counts) = arguments {
        let skipped = u64::from(counts.first) * index_bytes;
        let bytes = u64::from(counts.vertices) * index_bytes;
        if bytes == 0 {
            return Err(DrawObstacle::Empty);
        } else if skipped + bytes > span.bytes {
            return Err(DrawObstacle::ShortOfIndices);
        }
        span = BufferSpan {
            offset: span.offset + skipped,
            memory_offset: span.memory_offset + skipped,
            bytes,
            ..span
        };
    }
    let place = planner.copy_before(span);
    Ok(CopiedIndices { name: planner.take_name("indices"), place, index_bytes: index_bytes as usize })
}
