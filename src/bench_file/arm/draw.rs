//! What a pass draws into, and how.

use serde::Deserialize;

use super::PassAssembler;
use crate::Result;
use crate::data::ElementType;
use crate::plan::draw::{
    Attachment, BlendEquation, BlendFactor, BlendOperation, ColourTarget, DepthTest, Draw, RasterState,
};
use crate::plan::reflection::{Scalar, Varying};
use crate::plan::{Access, CompareOp, Language, ResourceView, Stage, TexelFormat};
use crate::shader::compile;
use crate::toml_file::file::{SpannedValue, items, part_of};

/// How `blend` spells out what none of its words says.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a word such as \"add\", or { color = [\"one\", \"src-alpha\"] }")]
struct BlendTable {
    #[serde(alias = "colour")]
    color: Vec<toml::Value>,
    alpha: Option<Vec<toml::Value>>,
}

impl PassAssembler<'_, '_, '_> {
    /// Also gives the recipe its state.
    pub fn draw(&mut self) -> Result<Draw> {
        let scope = self.scope;
        let pass = self.pass;
        let (targets, attachments) =
            self.targets()?.into_iter().map(Option::unzip).unzip::<_, _, Vec<_>, Vec<_>>();
        let (test, depth) = pass.depth.as_ref().map(|name| self.depth(name)).transpose()?.unzip();
        let sizes: Vec<_> = attachments
            .iter()
            .flatten()
            .chain(&depth)
            .map(|one| self.store.image(&one.view).size_of(one.view.mips().start))
            .collect();
        let Some(&[width, height, _]) = sizes.first().filter(|first| sizes.iter().all(|size| size == *first))
        else {
            let place = pass.target.as_ref().unwrap_or(&pass.shader);
            return Err(scope
                .error(place, "a draw needs targets and depth of one size; change their `size` or level"));
        };
        self.check_inputs()?;
        let geometry = self.geometry()?;
        self.recipe.state.raster = Some(RasterState {
            covers: !pass.has_geometry(),
            streams: geometry.streams,
            topology: pass.topology.unwrap_or_default(),
            cull: pass.cull.unwrap_or_default(),
            front_face: pass.front_face.unwrap_or_default(),
            targets,
            depth: test,
        });
        let vertex = self
            .recipe
            .stages()
            .last()
            .and_then(|stage| stage.kernel.source())
            .filter(|_| pass.has_geometry());
        let blend_constant = pass.blend_constant.as_ref().map_or(Ok([0.0; 4]), |value| self.colour(value))?;
        Ok(Draw {
            targets: attachments,
            depth,
            size: [width, height],
            vertex_buffers: geometry.buffers,
            indices: geometry.indices,
            count: geometry.count,
            y_up: pass.y_up.unwrap_or(vertex.and_then(compile::language) == Some(Language::Wgsl)),
            blend_constant: blend_constant.map(|number| number as f32),
        })
    }

    /// By location, with none for an output that is dropped.
    fn targets(&mut self) -> Result<Vec<Option<(ColourTarget, Attachment)>>> {
        let scope = self.scope;
        let pass = self.pass;
        let names: Vec<_> = pass.target.iter().flat_map(items).collect();
        let outputs = self.stage(Stage::Fragment).map_or(&[][..], |fragment| &fragment.outputs);
        // A shader that only tests depth may keep its colours, as engines' do.
        if let Some((place, output)) = pass
            .target
            .as_ref()
            .zip(outputs.iter().find(|one| one.location as usize >= names.len()))
        {
            let problem = format!("{} writes location {}, which has no target", pass.shader, output.location);
            return Err(scope.error(
                place,
                format!("{problem}; give a list with an image for each location, or \"\" to drop one"),
            ));
        }
        let is_one_colour = |value: &SpannedValue| {
            let is_channel = |item: &toml::Value| !item.is_array() && !item.is_bool();
            value
                .get_ref()
                .as_array()
                .is_some_and(|list| list.len() == 4 && list.iter().all(is_channel))
        };
        let clears = self.for_each_target(pass.clear.as_ref(), names.len(), is_one_colour)?;
        let blends = self.for_each_target(pass.blend.as_ref(), names.len(), |_| false)?;
        let mut targets = Vec::new();
        for (location, name) in names.iter().enumerate() {
            let outputs: Vec<_> = outputs
                .iter()
                .filter(|one| one.location as usize == location && !one.second_source)
                .collect();
            let is_dropped = name.get_ref().as_str() == Some("");
            targets.push(
                (!is_dropped)
                    .then(|| self.target(name, &outputs, &clears[location], &blends[location]))
                    .transpose()?,
            );
        }
        Ok(targets)
    }

    /// A key's value for each target: one for all, or a list in which `false` stands for none.
    fn for_each_target(
        &self,
        value: Option<&SpannedValue>,
        count: usize,
        is_one: impl Fn(&SpannedValue) -> bool,
    ) -> Result<Vec<Option<SpannedValue>>> {
        let Some(value) = value else { return Ok(vec![None; count]) };
        let each = if value.get_ref().is_array() && !is_one(value) {
            items(value)
        } else {
            vec![value.clone(); count]
        };
        if each.len() != count {
            return Err(self.scope.error(
                value,
                format!("there are {count} targets; give one value for all, or one for each"),
            ));
        }
        Ok(each
            .into_iter()
            .map(|one| Some(one).filter(|one| one.get_ref().as_bool() != Some(false)))
            .collect())
    }

    fn target(
        &mut self,
        name: &SpannedValue,
        outputs: &[&Varying],
        clear: &Option<SpannedValue>,
        blend: &Option<SpannedValue>,
    ) -> Result<(ColourTarget, Attachment)> {
        let scope = self.scope;
        let shader = &self.pass.shader;
        let (view, format) = self.attachment(name)?;
        let problem = match outputs.first() {
            _ if format.is_depth() => Some(format!("{name} is depth; name it in `depth`")),
            None => Some(format!("{shader} writes nothing for {name}; remove it, or put \"\" in its place")),
            Some(output) if !format.numeric.suits(output.scalar) => Some(format!(
                "{shader} writes {} to {name}, which is {format}; give it a `format` of that kind",
                output.scalar
            )),
            Some(output) if blend.is_some() && !matches!(output.scalar, Scalar::Float(_)) => {
                Some(format!("{name} has integers, which cannot blend; put `false` for it in `blend`"))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| Err(scope.error(name, problem)))?;
        if blend.is_some() && clear.is_none() && self.store.is_blank(&view) {
            return Err(scope.error(
                name,
                format!("nothing has written {name} to blend with; add `clear = 0`, or give it a `fill`"),
            ));
        }
        let channels = outputs
            .iter()
            .flat_map(|output| output.component..output.component + output.count);
        let written = channels
            .filter(|&channel| channel < 4)
            .fold(0, |mask, channel| mask | 1 << channel);
        let blend = blend.as_ref().map(|value| self.blend(value)).transpose()?;
        let clear = clear.as_ref().map(|value| self.clear(value, format)).transpose()?;
        Ok((ColourTarget { format, written, blend }, Attachment { view, clear, access: Access::Write }))
    }

    fn depth(&mut self, name: &SpannedValue) -> Result<(DepthTest, Attachment)> {
        let (view, format) = self.attachment(name)?;
        if !format.is_depth() {
            return Err(self
                .scope
                .error(name, format!("{name} is {format}; give it `format = \"depth32float\"`")));
        }
        let compare = self.pass.depth_compare.unwrap_or_default();
        let write = self.pass.depth_write.unwrap_or(true);
        let far = if matches!(compare, CompareOp::Greater | CompareOp::GreaterEqual) { 0.0 } else { 1.0 };
        let clear = self
            .pass
            .depth_clear
            .as_ref()
            .map(|value| self.clear(value, format))
            .transpose()?;
        let clear = clear.or(self.store.is_blank(&view).then_some([far; 4]));
        let access = if write || clear.is_some() { Access::Write } else { Access::Read };
        Ok((DepthTest { format, compare, write }, Attachment { view, clear, access }))
    }

    /// The first level of what a value names, which must be one layer of a 2D image.
    fn attachment(&mut self, name: &SpannedValue) -> Result<(ResourceView, TexelFormat)> {
        let (mut view, array) = self.view(name, true)?;
        view.span.end = view.span.start + 1;
        let image = self.store.image(&view);
        image.usage.attachment = true;
        if image.dimensions != 2 || view.layers.len() > 1 || image.format.channels[0].letter == 's' {
            let remedy = format!(
                "give it two sides and a colour or depth, and of layers choose one, as in \"{}[0, 2]\"",
                array.name
            );
            return Err(self.scope.error(name, format!("{name} cannot be drawn into; {remedy}")));
        }
        Ok((view, image.format))
    }

    /// One number for every channel, or four.
    fn colour(&self, value: &SpannedValue) -> Result<[f64; 4]> {
        match self.scope.numbers(value)?[..] {
            [all] if all.is_finite() => Ok([all; 4]),
            [r, g, b, a] if (r + g + b + a).is_finite() => Ok([r, g, b, a]),
            _ => Err(self
                .scope
                .error(value, "give one finite number, or four for red, green, blue and alpha")),
        }
    }

    fn clear(&self, value: &SpannedValue, format: TexelFormat) -> Result<[f64; 4]> {
        let colour = self.colour(value)?;
        let element = if format.is_depth() { ElementType::UNORM8 } else { ElementType::of(format) };
        match element.first_misfit(colour.into_iter().take(format.channels.len()).map(Into::into)) {
            Some((_, number)) => Err(self
                .scope
                .unfit(value, format!("{format} cannot hold {number}; change the value"))),
            None => Ok(colour),
        }
    }

    fn blend(&self, value: &SpannedValue) -> Result<[BlendEquation; 2]> {
        use BlendFactor::{Dst, One, OneMinusSrcAlpha, SrcAlpha, Zero};
        let sum = |new, old| BlendEquation(new, old, BlendOperation::Add);
        let over = BlendEquation(One, OneMinusSrcAlpha, BlendOperation::Add);
        let equation = |terms: Vec<toml::Value>| self.scope.typed::<BlendEquation>(&part_of(value, terms));
        Ok(match value.get_ref().as_str() {
            Some("add") => [sum(One, One); 2],
            Some("alpha") => [sum(SrcAlpha, OneMinusSrcAlpha), over],
            Some("premultiplied") => [over; 2],
            Some("multiply") => [sum(Dst, Zero); 2],
            Some("min") => [BlendEquation(One, One, BlendOperation::Min); 2],
            Some("max") => [BlendEquation(One, One, BlendOperation::Max); 2],
            Some(word) => {
                let words = "add, alpha, premultiplied, multiply, min, max, or a table of factors";
                return Err(self.scope.error(value, format!("unknown blend `{word}`; use {words}")));
            }
            None => {
                let BlendTable { color, alpha } = self.scope.typed(value)?;
                [equation(color.clone())?, equation(alpha.unwrap_or(color))?]
            }
        })
    }

    /// Refuses a fragment shader that reads what its vertex shader does not write.
    fn check_inputs(&self) -> Result<()> {
        let vertex = self.stage(Stage::Vertex);
        let shader = &self.pass.shader;
        let is_given = |input: &&Varying| match vertex {
            None => {
                input.location == 0 && input.component == 0 && matches!(input.scalar, Scalar::Float(16 | 32))
            }
            Some(vertex) => vertex.outputs.iter().any(|output| {
                let covers = output.component <= input.component
                    && input.component + input.count <= output.component + output.count;
                (output.location, output.scalar) == (input.location, input.scalar) && covers
            }),
        };
        let Some(input) = self
            .stage(Stage::Fragment)
            .and_then(|fragment| fragment.inputs.iter().find(|input| !is_given(input)))
        else {
            return Ok(());
        };
        let remedy = match vertex {
            None => {
                "but only `uv`, at location 0, comes without a vertex shader; add `vertex_shader` and `vertices`"
            }
            Some(_) => "which its vertex shader does not write; name the right one in `vertex_shader`",
        };
        Err(self.scope.error(
            shader,
            format!(
                "{shader} reads {} of {} at location {}, {remedy}",
                input.count, input.scalar, input.location
            ),
        ))
    }
}
