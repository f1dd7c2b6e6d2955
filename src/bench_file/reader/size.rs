//! The size of a buffer or image, from its keys or else from its data file.

use super::entry::DataEntry;
use crate::Result;
use crate::data::{BenchArray, FileContents};
use crate::files::MIB;
use crate::plan::{Image, Limits, ResourceShape};

/// The most samples in a texel that a sample mask of one word can tell apart.
const MOST_SAMPLES: u32 = 32;

impl DataEntry<'_> {
    /// Sets a buffer's count and shape from `shape`, `count` or the file, and checks them against the device.
    pub fn set_buffer_size(
        &self,
        array: &mut BenchArray,
        file: Option<&FileContents>,
        limits: &Limits,
    ) -> Result<()> {
        let channels = array.channels();
        if let Some(shape) = &self.data.shape {
            if self.data.count.is_some() {
                return Err(self.error("has both `count` and `shape`; keep one"));
            }
            array.buffer_dimensions = self.scope.u64_list(shape, 1)?;
            if channels > 1 {
                array.buffer_dimensions.push(channels as u64);
            }
        }

        array.count = if !array.buffer_dimensions.is_empty() {
            array
                .buffer_dimensions
                .iter()
                .fold(1, |count, &side| count.saturating_mul(side as usize))
        } else if let Some(count) = &self.data.count {
            (self.scope.u64_at_least(count, 1)? as usize).saturating_mul(channels)
        } else if let Some(file) = file.filter(|file| !file.bytes.is_empty()) {
            array.element.count(file.bytes.len()).next_multiple_of(channels)
        } else {
            return Err(self.error("needs a `count`, or a `file` with data"));
        };

        let bytes = array.element.bytes(array.count) as u64;
        if bytes > limits.storage_bytes {
            let needed = bytes.div_ceil(MIB);
            let most = limits.storage_bytes / MIB;
            return Err(self.misfit(format!(
                "needs {needed} MiB, but this device binds at most {most} MiB; use a smaller count"
            )));
        }
        array.shape = ResourceShape::Buffer { bytes: bytes.next_multiple_of(4) };
        Ok(())
    }

    /// Sets an image's count and shape from `size` or the file, and checks them against the device.
    pub fn set_image_size(
        &self,
        array: &mut BenchArray,
        file: Option<&FileContents>,
        limits: &Limits,
    ) -> Result<()> {
        let Self { scope, data, .. } = *self;
        let layers = match &data.layers {
            Some(layers) => scope.u32_at_least(layers, 1)?,
            None => 1,
        };
        let samples = self.samples()?;
        let sides = if let Some(size) = &data.size {
            if let Some(other) = scope.image_named_by(size) {
                return Err(self.error(format!(
                    "cannot take its size from the image `{other}`; give `size = [width, height]`"
                )));
            }
            scope.u64_list(size, 1)?
        } else if let Some(file) = file {
            image_sides_in_file(file, array.channels(), layers.saturating_mul(samples))
        } else {
            Vec::new()
        };
        let is_layered_volume = sides.len() == 3 && layers > 1;
        if !(1..=3).contains(&sides.len()) || sides.contains(&0) || is_layered_volume {
            return Err(self.error(
                "needs `size = [width, height]`; one number makes it 1D, and three 3D with no `layers`",
            ));
        }

        let mut size = [1; 3];
        for (axis, &side) in sides.iter().enumerate() {
            size[axis] = side.try_into().unwrap_or(u32::MAX);
        }
        let format = array.format.unwrap_or_default();
        let swizzle = data.swizzle.unwrap_or_default();
        let mut image = Image { layers, samples, swizzle, ..Image::new(format, sides.len(), size) };
        let size_text = image.size_text();
        let longest_side = limits.image_size;
        if size.iter().any(|&side| side > longest_side) {
            return Err(self.misfit(format!(
                "is {size_text}, but this device allows {longest_side} on a side; use a smaller size"
            )));
        }

        image.mips = self.mips(&image)?;
        let is_stencil = format.channels[0].letter == 's';
        if samples > 1 && (image.dimensions != 2 || image.mips > 1 || format.is_compressed() || is_stencil) {
            return Err(self.error(
                "has `samples`; make it a 2D image of uncompressed colours or depth, with no `mips`",
            ));
        }

        array.shape = ResourceShape::Image(image);
        limits
            .check_memory(array.shape.bytes())
            .map_err(|error| scope.misfit(self.name, error))?;
        array.count = array.element.count(image.bytes_before(image.mips) as usize);
        Ok(())
    }

    /// Evaluates `mips` for an image of this size.
    fn mips(&self, image: &Image) -> Result<u32> {
        let Some(value) = &self.data.mips else { return Ok(1) };
        let most = image.full_mip_count();
        let mips = match value.get_ref().as_bool() {
            Some(false) => 1,
            Some(true) => most,
            None => self.scope.u32_at_least(value, 1)?,
        };
        if mips > most {
            let size = image.size_text();
            return Err(self.misfit(format!("is {size}, which has at most {most} levels; lower `mips`")));
        }
        Ok(mips)
    }

    fn samples(&self) -> Result<u32> {
        let Some(value) = &self.data.samples else { return Ok(1) };
        let samples = self.scope.u32_at_least(value, 1)?;
        if !samples.is_power_of_two() || samples > MOST_SAMPLES {
            return Err(
                self.misfit(format!("has {samples} samples; use a power of two up to {MOST_SAMPLES}"))
            );
        }
        Ok(samples)
    }
}

/// Gives a buffer that has no dimensions yet those of a file, if the file has several and they cover the buffer.
pub fn adopt_file_dimensions(array: &mut BenchArray, file: Option<&FileContents>) {
    if let Some(file) = file
        && array.buffer_dimensions.is_empty()
        && file.shape.len() > 1
        && file.shape.iter().product::<u64>() == array.count as u64
    {
        array.buffer_dimensions.clone_from(&file.shape);
    }
}

/// The width, height and depth of the image in a file, as far as it has them. The image's `layers`, among which
/// its samples count, are either the file's first dimensions, or are stacked one below the other in a 2D file.
pub fn image_sides_in_file(file: &FileContents, channels: usize, layers: u32) -> Vec<u64> {
    let mut sides = file.shape.clone();
    let ends_in_channels = channels > 1 || (sides.len() > 2 && sides.last() == Some(&1));
    if ends_in_channels {
        sides.pop();
    }
    // NumPy's order has the width last.
    sides.reverse();
    if let [_, height] = &mut sides[..] {
        *height /= u64::from(layers);
    } else if layers > 1 {
        sides.truncate(2);
    }
    sides
}
