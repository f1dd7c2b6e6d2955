//! Where a draw's primitives land: the keys `viewport`, `scissor`, `depth_bias` and `line_width`.

use serde::Deserialize;

use super::PassAssembler;
use crate::Result;
use crate::plan::draw::{DepthBias, StateFloat, Viewport};
use crate::toml_file::file::{SpannedValue, part_of};

/// The value of `depth_bias`. A key that is left out is 0.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { constant = 2, slope = 1.5 }")]
struct DepthBiasTable {
    constant: Option<toml::Value>,
    slope: Option<toml::Value>,
    clamp: Option<toml::Value>,
}

impl PassAssembler<'_, '_, '_> {
    /// Evaluates `viewport`. The default is the whole of a render pass of this size.
    pub fn viewport(&self, size: [u32; 2]) -> Result<Viewport> {
        let Some(value) = &self.pass.viewport else { return Ok(Viewport::whole(size)) };
        let refuse = |remedy: &str| Err(self.scope.error(value, remedy));
        let numbers: Vec<f32> = self.scope.numbers(value)?.into_iter().map(|number| number as f32).collect();
        let (area, depths) = match numbers.split_first_chunk() {
            Some((&area, [])) => (area, [0.0, 1.0]),
            Some((&area, &[near, far])) => (area, [near, far]),
            _ => {
                return refuse(
                    "give [x, y, width, height], and after those perhaps the least and greatest depth",
                );
            }
        };

        let [_, _, width, height] = area;
        if !area.into_iter().all(f32::is_finite) || width <= 0.0 || height <= 0.0 {
            return refuse("give a viewport finite numbers, and a width and height above 0; `y_up` flips it");
        }
        if !depths.iter().all(|depth| (0.0..=1.0).contains(depth)) {
            return refuse("give a viewport depths from 0 to 1");
        }
        Ok(Viewport { area, depths })
    }

    /// Evaluates `scissor`, and cuts it to a render pass of this size. The default is all of the pass.
    pub fn scissor(&self, [pass_width, pass_height]: [u32; 2]) -> Result<[u32; 4]> {
        let Some([x, y, width, height]) = self.given_scissor()? else {
            return Ok([0, 0, pass_width, pass_height]);
        };
        let x = x.min(pass_width);
        let y = y.min(pass_height);
        Ok([x, y, width.min(pass_width - x), height.min(pass_height - y)])
    }

    /// The x, y, width and height in `scissor`, if the pass has that key.
    pub fn given_scissor(&self) -> Result<Option<[u32; 4]>> {
        let Some(value) = &self.pass.scissor else { return Ok(None) };
        let Ok(numbers) = <[u64; 4]>::try_from(self.scope.u64_list(value, 0)?) else {
            return Err(self.scope.error(value, "give [x, y, width, height]"));
        };
        Ok(Some(numbers.map(|number| number.try_into().unwrap_or(u32::MAX))))
    }

    /// Evaluates `depth_bias`, if the pass has it.
    pub fn depth_bias(&self) -> Result<Option<DepthBias>> {
        let Some(value) = &self.pass.depth_bias else { return Ok(None) };
        let DepthBiasTable { constant, slope, clamp } = self.scope.deserialize(value)?;
        let term = |given: Option<toml::Value>| self.finite_float(&part_of(value, given.unwrap_or(0.into())));
        Ok(Some(DepthBias { constant: term(constant)?, slope: term(slope)?, clamp: term(clamp)? }))
    }

    /// Evaluates `line_width`, if the pass has one other than 1.
    pub fn line_width(&self) -> Result<Option<StateFloat>> {
        let Some(value) = &self.pass.line_width else { return Ok(None) };
        let width = self.finite_float(value)?;
        if width.0 <= 0.0 {
            return Err(self.scope.error(value, "give a width above 0"));
        }
        Ok((width.0 != 1.0).then_some(width))
    }

    pub fn finite_float(&self, value: &SpannedValue) -> Result<StateFloat> {
        let number = self.scope.number(value)? as f32;
        if !number.is_finite() {
            return Err(self.scope.error(value, "give a finite number"));
        }
        Ok(StateFloat(number))
    }
}
