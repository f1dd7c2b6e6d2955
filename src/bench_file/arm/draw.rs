//! Assembles a draw from its targets and its geometry, and checks that its two stages agree.

use super::PassAssembler;
use crate::Result;
use crate::plan::draw::{Attachment, Draw, RasterState};
use crate::plan::reflection::{Scalar, Varying};
use crate::plan::{Language, Stage};
use crate::shader::compile;

impl PassAssembler<'_, '_, '_> {
    /// The pass's draw. This also gives the recipe its raster state.
    pub fn draw(&mut self) -> Result<Draw> {
        let pass = self.pass;
        let (targets, attachments): (Vec<_>, Vec<_>) =
            self.colour_targets()?.into_iter().map(Option::unzip).unzip();
        let (depth_test, depth) = self.depth_target()?.unzip();
        let size = self.pass_size(attachments.iter().chain([&depth]).flatten())?;
        let multisampling = self.multisampling(attachments.iter().chain([&depth]).flatten())?;
        self.check_fragment_inputs()?;
        let geometry = self.geometry()?;

        self.recipe.state.raster = Some(RasterState {
            covers: !pass.has_geometry(),
            streams: geometry.streams,
            topology: pass.topology.unwrap_or_default(),
            primitive_restart: pass.restarts_primitives(),
            polygon: pass.polygon.unwrap_or_default(),
            line_width: self.line_width()?,
            depth_bias: self.depth_bias()?,
            depth_clamp: pass.depth_clamp.unwrap_or(false),
            flat_from_last: pass.flat_from_last.unwrap_or(false),
            negative_z: pass.negative_z.unwrap_or(false),
            cull: pass.cull.unwrap_or_default(),
            front_face: pass.front_face.unwrap_or_default(),
            targets,
            depth: depth_test,
            multisampling,
        });

        let blend_constant = match &pass.blend_constant {
            Some(value) => self.colour(value)?,
            None => [0.0; 4],
        };
        Ok(Draw {
            targets: attachments,
            depth,
            size,
            viewport: self.viewport(size)?,
            scissor: self.scissor(size)?,
            vertex_buffers: geometry.buffers,
            indices: geometry.indices,
            count: geometry.count,
            // In WebGPU's clip space y points up, and in Vulkan's down.
            y_up: pass.y_up.unwrap_or(self.vertex_language() == Some(Language::Wgsl)),
            blend_constant: blend_constant.map(|number| number as f32),
        })
    }

    /// The width and height of the render pass. Attachments may differ in size only if the pass says where it draws.
    fn pass_size<'t>(&mut self, attachments: impl Iterator<Item = &'t Attachment>) -> Result<[u32; 2]> {
        let pass = self.pass;
        let place = pass.target.as_ref().unwrap_or(&pass.shader);
        let mut sizes = Vec::new();
        for view in attachments.flat_map(Attachment::views) {
            let [width, height, _] = self.store.image(view).size_of(view.mips().start);
            sizes.push([width, height]);
        }
        sizes.dedup();
        if sizes.len() > 1 && pass.viewport.is_none() && pass.scissor.is_none() {
            let problem = "a draw needs targets and depth of one size; change their `size` or level, or add a `scissor`";
            return Err(self.scope.error(place, problem));
        }

        let least = sizes
            .into_iter()
            .reduce(|[width, height], other| [width.min(other[0]), height.min(other[1])]);
        match (least, self.given_scissor()?) {
            (Some(size), _) => Ok(size),
            (None, Some([x, y, width, height])) if width > 0 && height > 0 => {
                Ok([x.saturating_add(width), y.saturating_add(height)])
            }
            _ => Err(self
                .scope
                .error(place, "a draw into no image has no size; name an image, or add a `scissor`")),
        }
    }

    /// The language of the user's vertex shader, if the pass has one.
    fn vertex_language(&self) -> Option<Language> {
        if !self.pass.has_geometry() {
            return None;
        }
        let vertex = self.recipe.stages().last()?;
        compile::language(vertex.kernel.source()?)
    }

    /// Refuses a fragment shader that reads what its vertex shader does not write.
    fn check_fragment_inputs(&self) -> Result<()> {
        let Some(fragment) = self.reflection(Stage::Fragment) else { return Ok(()) };
        let vertex = self.reflection(Stage::Vertex);
        let is_supplied = |input: &Varying| match vertex {
            Some(vertex) => supplies(&vertex.outputs, input),
            None => is_uv(input),
        };
        let Some(input) = fragment.inputs.iter().find(|input| !is_supplied(input)) else { return Ok(()) };

        let shader = &self.pass.shader;
        let problem =
            format!("{shader} reads {} of {} at location {}", input.count, input.scalar, input.location);
        let remedy = if vertex.is_some() {
            "which its vertex shader does not write; name the right one in `vertex_shader`"
        } else {
            "but only `uv`, at location 0, comes without a vertex shader; add `vertex_shader` and `vertices`"
        };
        Err(self.scope.error(shader, format!("{problem}, {remedy}")))
    }
}

/// Whether a vertex shader's outputs have every component of a fragment input, in the same type.
fn supplies(outputs: &[Varying], input: &Varying) -> bool {
    let components = |varying: &Varying| varying.component..varying.component + varying.count;
    let alike = outputs
        .iter()
        .filter(|output| output.location == input.location && output.scalar == input.scalar);
    components(input).all(|component| alike.clone().any(|output| components(output).contains(&component)))
}

/// Whether a fragment input can be the `uv` that a pass without a vertex shader is given.
fn is_uv(input: &Varying) -> bool {
    input.location == 0 && input.component == 0 && matches!(input.scalar, Scalar::Float(16 | 32))
}
