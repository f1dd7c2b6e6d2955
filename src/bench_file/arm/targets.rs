//! What a draw renders into: its colour targets and depth image, and how they are cleared and blended.

use serde::Deserialize;

use super::PassAssembler;
use super::store::DataKind;
use crate::Result;
use crate::data::{ElementType, Number};
use crate::plan::draw::{Attachment, BlendEquation, BlendFactor, BlendOperation, ColourTarget, DepthTest};
use crate::plan::reflection::Varying;
use crate::plan::{Access, CompareOp, Numeric, ResourceView, Stage, StencilTest, TexelFormat};
use crate::toml_file::file::{SpannedValue, items, optional_items, part_of};

/// The table form of `blend`, for equations that have no word such as `"add"`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a word such as \"add\", or { color = [\"one\", \"src-alpha\"] }")]
struct BlendTable {
    #[serde(alias = "colour")]
    color: Vec<toml::Value>,
    /// Default: the same as `color`.
    alpha: Option<Vec<toml::Value>>,
}

/// Past the last location of a target on any device.
const LAST_LOCATION: u32 = 64;

/// What a pass's keys say about one of its targets.
struct TargetKeys<'k> {
    name: &'k SpannedValue,
    clear: Option<&'k SpannedValue>,
    blend: Option<&'k SpannedValue>,
    write_mask: Option<&'k SpannedValue>,
    resolve: Option<&'k SpannedValue>,
}

impl PassAssembler<'_, '_, '_> {
    /// The pipeline state and the attachment for each location of `target`. `None` stands for a dropped output.
    pub fn colour_targets(&mut self) -> Result<Vec<Option<(ColourTarget, Attachment)>>> {
        let pass = self.pass;
        let names = optional_items(pass.target.as_ref());
        let outputs: &[Varying] = match self.reflection(Stage::Fragment) {
            Some(fragment) => &fragment.outputs,
            None => &[],
        };
        // A draw with no `target` only tests depth. Its shader may still write colours, as engines' shaders do.
        if pass.target.is_some()
            && let Some(output) = outputs.iter().find(|output| output.location as usize >= names.len())
        {
            self.store.warn(format!(
                "{} writes location {}, which has no target, so the driver may skip that work; if that is meant, put \
                 \"\" for it in `target`",
                pass.shader, output.location
            ));
        }
        let clears = self.value_per_target(pass.clear.as_ref(), names.len(), is_one_colour)?;
        let blends = self.value_per_target(pass.blend.as_ref(), names.len(), |_| false)?;
        let write_masks = self.value_per_target(pass.write_mask.as_ref(), names.len(), |_| false)?;
        let resolves = self.value_per_target(pass.resolve.as_ref(), names.len(), |_| false)?;

        let mut targets = Vec::new();
        for (location, name) in names.iter().enumerate() {
            let is_dropped = name.get_ref().as_str() == Some("");
            if is_dropped {
                targets.push(None);
                continue;
            }
            let keys = TargetKeys {
                name,
                clear: clears[location].as_ref(),
                blend: blends[location].as_ref(),
                write_mask: write_masks[location].as_ref(),
                resolve: resolves[location].as_ref().filter(|name| name.get_ref().as_str() != Some("")),
            };
            let outputs: Vec<&Varying> =
                outputs.iter().filter(|output| output.location as usize == location).collect();
            targets.push(Some(self.colour_target(&keys, &outputs)?));
        }
        // The validation layer accepts a dropped output only if the render pass has an unused place for it.
        let places = outputs
            .iter()
            .map(|output| output.location.min(LAST_LOCATION) as usize + 1)
            .max();
        targets.resize(targets.len().max(places.unwrap_or(0)), None);
        Ok(targets)
    }

    /// Spreads a key such as `clear` over `count` targets. The key is one value for all, or a list with a value for
    /// each, in which `false` stands for none. `is_one_value` recognises a list that is itself one value.
    fn value_per_target(
        &self,
        value: Option<&SpannedValue>,
        count: usize,
        is_one_value: impl Fn(&[toml::Value]) -> bool,
    ) -> Result<Vec<Option<SpannedValue>>> {
        let Some(value) = value else { return Ok(vec![None; count]) };
        let values = match value.get_ref() {
            toml::Value::Array(list) if !is_one_value(list) => items(value),
            _ => vec![value.clone(); count],
        };
        if values.len() != count {
            let problem = format!("there are {count} targets; give one value for all, or one for each");
            return Err(self.scope.error(value, problem));
        }
        let unless_false = |value: SpannedValue| (value.get_ref().as_bool() != Some(false)).then_some(value);
        Ok(values.into_iter().map(unless_false).collect())
    }

    /// One colour target. `outputs` are the fragment shader's outputs at its location.
    fn colour_target(
        &mut self,
        keys: &TargetKeys,
        outputs: &[&Varying],
    ) -> Result<(ColourTarget, Attachment)> {
        let name = keys.name;
        let (view, format) = self.attachment_view(name)?;
        if format.is_depth() {
            return Err(self.scope.error(name, format!("{name} is depth; name it in `depth`")));
        }

        let mut output_mask = 0;
        for output in outputs.iter().filter(|output| !output.second_source) {
            for channel in output.component..(output.component + output.count).min(4) {
                output_mask |= 1 << channel;
            }
        }
        let write_mask = keys
            .write_mask
            .map_or(Ok(ColourTarget::ALL_CHANNELS), |value| self.write_mask(value))?;
        if output_mask == 0 && write_mask != 0 {
            self.store.warn(format!(
                "{} writes nothing for {name}, which keeps what it holds; if that is meant, give it the \
                 `write_mask` \"\"",
                self.pass.shader
            ));
        }

        let blend = keys.blend.map(|value| self.blend_equations(value)).transpose()?;
        let clear = keys.clear.map(|value| self.clear_colour(value, format)).transpose()?;
        let target = ColourTarget { format, outputs: output_mask, written: output_mask & write_mask, blend };
        let resolve = keys.resolve.map(|value| self.resolve_view(value, name, &view)).transpose()?;
        let attachment = Attachment { clear, resolve, ..Attachment::of(view) };
        self.check_target(name, &target, &attachment, outputs)?;
        Ok((target, attachment))
    }

    /// Refuses a target that cannot take the shader's `outputs`, or cannot blend with them.
    fn check_target(
        &self,
        name: &SpannedValue,
        target: &ColourTarget,
        attachment: &Attachment,
        outputs: &[&Varying],
    ) -> Result<()> {
        let shader = &self.pass.shader;
        let format = target.format;
        let refuse = |problem: String| Err(self.scope.error(name, problem));
        if let Some(Varying { scalar, .. }) = outputs.first()
            && target.written != 0
            && !format.numeric.suits(*scalar)
        {
            return refuse(format!(
                "{shader} writes {scalar} to {name}, which is {format}; give it a `format` of that kind"
            ));
        }

        if target.blend.is_none() {
            return Ok(());
        }
        if matches!(format.numeric, Numeric::Uint | Numeric::Sint) {
            return refuse(format!("{name} has integers, which cannot blend; put `false` for it in `blend`"));
        }
        if attachment.clear.is_none() && self.store.is_uninitialised(&attachment.view) {
            return refuse(format!(
                "nothing has written {name} to blend with; add `clear = 0`, or give it a `fill`"
            ));
        }
        if target.blend_factors().any(BlendFactor::reads_second_source)
            && !outputs.iter().any(|output| output.second_source)
        {
            return refuse(format!(
                "{name} blends with `src1`, but {shader} has no second colour for it; add one, or change `blend`"
            ));
        }
        Ok(())
    }

    /// Reads one target's `write_mask` as a bit for each channel, from red up.
    fn write_mask(&self, value: &SpannedValue) -> Result<u32> {
        let malformed = || {
            self.scope
                .error(value, "give `write_mask` some of the letters \"rgba\", or \"\" for none")
        };
        let mut mask = 0;
        for letter in value.get_ref().as_str().ok_or_else(malformed)?.chars() {
            mask |= 1 << "rgba".find(letter).ok_or_else(malformed)?;
        }
        Ok(mask)
    }

    /// The depth test and its attachment, if the pass has `depth`. An image that holds nothing yet is cleared to the
    /// far plane.
    pub fn depth_target(&mut self) -> Result<Option<(DepthTest, Attachment)>> {
        let pass = self.pass;
        let Some(name) = &pass.depth else { return Ok(None) };
        let (view, format) = self.attachment_view(name)?;
        if !format.is_depth() {
            return Err(self
                .scope
                .error(name, format!("{name} is {format}; give it `format = \"depth32float\"`")));
        }

        let compare = pass.depth_compare.unwrap_or_default();
        let write = pass.depth_write.unwrap_or(true);
        let far = if matches!(compare, CompareOp::Greater | CompareOp::GreaterEqual) { 0.0 } else { 1.0 };
        let clear = match &pass.depth_clear {
            Some(value) => Some(self.clear_colour(value, format)?),
            None if self.store.is_uninitialised(&view) => Some([far; 4]),
            None => None,
        };
        let clears_stencil = self.store.is_uninitialised(&view);
        let stencil = pass.stencil.map(|front| [front, pass.stencil_back.unwrap_or(front)]);
        if stencil.is_some() {
            if !format.has_stencil {
                let problem = format!("{name} is {format}, which has no stencil");
                return Err(self
                    .scope
                    .error(name, format!("{problem}; give it `format = \"depth32float-stencil8\"`")));
            }
            self.store.image(&view).usage.stencil = true;
        }

        let writes_stencil = stencil.iter().flatten().any(StencilTest::writes);
        let access = if write || writes_stencil || clear.is_some() { Access::Write } else { Access::Read };
        let attachment = Attachment { clear, clears_stencil, access, ..Attachment::of(view) };
        Ok(Some((DepthTest { format, compare, write, stencil }, attachment)))
    }

    /// The view and format of the first mip level that `name` covers, which must be one layer of a 2D image. This
    /// adds attachment usage to the image.
    pub fn attachment_view(&mut self, name: &SpannedValue) -> Result<(ResourceView, TexelFormat)> {
        let (mut view, array) = self.view(name, DataKind::Image)?;
        view.span.end = view.span.start + 1;
        let image = self.store.image(&view);
        image.usage.attachment = true;

        if image.format.is_compressed() {
            let problem = format!("{name} is {}, which cannot be drawn into", image.format);
            return Err(self.scope.error(name, format!("{problem}; give it an uncompressed `format`")));
        }
        let is_stencil = image.format.channels[0].letter == 's';
        if image.dimensions != 2 || view.layers.len() > 1 || is_stencil {
            let remedy = format!(
                "use a 2D colour or depth image, and choose one layer, as in \"{}[0, 2]\"",
                array.name
            );
            return Err(self.scope.error(name, format!("{name} cannot be drawn into; {remedy}")));
        }
        Ok((view, image.format))
    }

    /// Evaluates a colour, which is one number for every channel, or four numbers.
    pub fn colour(&self, value: &SpannedValue) -> Result<[f64; 4]> {
        match self.scope.numbers(value)?[..] {
            [all] if all.is_finite() => Ok([all; 4]),
            [r, g, b, a] if (r + g + b + a).is_finite() => Ok([r, g, b, a]),
            _ => Err(self
                .scope
                .error(value, "give one finite number, or four for red, green, blue and alpha")),
        }
    }

    /// Evaluates `clear` or `depth_clear`, and checks that the format can store it.
    fn clear_colour(&self, value: &SpannedValue, format: TexelFormat) -> Result<[f64; 4]> {
        let colour = self.colour(value)?;
        // Depth lies from 0 to 1 in any format, as a UNORM does.
        let element = if format.is_depth() { ElementType::UNORM8 } else { ElementType::of(format) };
        let channels = colour.into_iter().take(format.channels.len()).map(Number::Real);
        if let Some((_, number)) = element.first_out_of_range(channels) {
            return Err(self
                .scope
                .misfit(value, format!("{format} cannot hold {number}; change the value")));
        }
        Ok(colour)
    }

    /// Reads one target's `blend` as an equation for the colour and one for alpha.
    fn blend_equations(&self, value: &SpannedValue) -> Result<[BlendEquation; 2]> {
        use BlendFactor::{Dst, One, OneMinusSrcAlpha, SrcAlpha, Zero};

        let Some(word) = value.get_ref().as_str() else {
            let BlendTable { color, alpha } = self.scope.deserialize(value)?;
            let alpha = alpha.unwrap_or_else(|| color.clone());
            let equation = |terms| self.scope.deserialize::<BlendEquation>(&part_of(value, terms));
            return Ok([equation(color)?, equation(alpha)?]);
        };

        let sum = |source, destination| BlendEquation(source, destination, BlendOperation::Add);
        let over = sum(One, OneMinusSrcAlpha);
        match word {
            "add" => Ok([sum(One, One); 2]),
            "alpha" => Ok([sum(SrcAlpha, OneMinusSrcAlpha), over]),
            "premultiplied" => Ok([over; 2]),
            "multiply" => Ok([sum(Dst, Zero); 2]),
            "min" => Ok([BlendEquation(One, One, BlendOperation::Min); 2]),
            "max" => Ok([BlendEquation(One, One, BlendOperation::Max); 2]),
            _ => {
                let words = "add, alpha, premultiplied, multiply, min, max, or a table of factors";
                Err(self.scope.error(value, format!("unknown blend `{word}`; use {words}")))
            }
        }
    }
}

/// Whether a list is the four channels of one colour, as opposed to a value for each of four targets.
fn is_one_colour(list: &[toml::Value]) -> bool {
    list.len() == 4 && list.iter().all(|item| !item.is_array() && !item.is_bool())
}
