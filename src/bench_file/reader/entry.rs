//! One entry of `[buffers]` or `[images]`: its type, and the errors about it.

use std::fmt::Display;

use crate::bench_file::schema::{BenchScope, DataSchema};
use crate::data::ElementType;
use crate::plan::TexelFormat;
use crate::toml_file::file::{SpannedName, SpannedValue};
use crate::{Error, Result};

/// An entry of `[buffers]` or `[images]`, with the parameters' values for which it is evaluated.
#[derive(Clone, Copy)]
pub struct DataEntry<'a> {
    pub scope: BenchScope<'a>,
    pub name: &'a SpannedName,
    pub data: &'a DataSchema,
}

impl DataEntry<'_> {
    pub fn is_image(&self) -> bool {
        self.scope.file.schema.images.contains_key(self.name)
    }

    /// An error for a mistake in the entry. `problem` follows the entry's name.
    pub fn error(&self, problem: impl Display) -> Error {
        self.scope.error(self.name, format!("`{}` {problem}", self.name))
    }

    /// Like [`Self::error`], for a problem that other values of the parameters might not have.
    pub fn misfit(&self, problem: impl Display) -> Error {
        self.scope.misfit(self.name, format!("`{}` {problem}", self.name))
    }

    /// The type of the entry's elements, and its texel format if it has one. This also refuses a buffer that has
    /// an image's keys, and the reverse.
    pub fn element_and_format(&self) -> Result<(ElementType, Option<TexelFormat>)> {
        let data = self.data;
        if let Some(format) = data.format.filter(|format| format.is_compressed())
            && (data.output || !self.is_image())
        {
            let remedy = "give a buffer or an output an uncompressed `format`";
            return Err(
                self.error(format!("is {format}, which is only for images that are sampled; {remedy}"))
            );
        }
        if self.is_image() {
            if data.element.is_some()
                || data.count.is_some()
                || data.shape.is_some()
                || data.members.is_some()
            {
                return Err(self.error(
                    "is an image; give it `format` and `size`, not `type`, `count`, `shape` or `members`",
                ));
            }
            let format = data.format.unwrap_or_default();
            return Ok((ElementType::of(format), Some(format)));
        }

        let has_image_keys = data.size.is_some()
            || data.mips.is_some()
            || data.layers.is_some()
            || data.samples.is_some()
            || data.swizzle.is_some();
        match (data.element, data.format) {
            (Some(element), None) if !has_image_keys => Ok((element, None)),
            (None, Some(format)) if !has_image_keys => Ok((ElementType::of(format), Some(format))),
            (None, None) if !has_image_keys && (data.file.is_some() || data.expect.is_some()) => Err(self.error(
                "needs a `type`, such as f32 or u32, as the shader declares it; a file does not set the type",
            )),
            _ => Err(self.error(
                "is a buffer; give it either a `type`, such as u32, f16 or bytes, or a `format`, and no `size`, \
                 `mips`, `layers`, `samples` or `swizzle`",
            )),
        }
    }

    /// What messages call the data that `file` or `expect` names at `place`.
    pub fn describe_source(&self, place: &SpannedValue) -> Result<String> {
        let path = self.scope.path(place)?;
        let is_attached = self.scope.file.attached.arrays.contains_key(&path);
        Ok(if is_attached { "the given array".into() } else { path.display().to_string() })
    }
}
