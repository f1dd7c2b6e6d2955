//! What a buffer or image holds before an arm runs: the keys `fill`, `range`, `seed` and `file`.

use sha2::{Digest, Sha256};

use super::entry::DataEntry;
use super::size::image_sides_in_file;
use crate::Result;
use crate::data::{BenchArray, ElementType, FileContents, Fill, Number};
use crate::plan::{Contents, TexelFormat};
use crate::toml_file::file::SpannedValue;

impl DataEntry<'_> {
    /// Evaluates `fill`, for an entry that has no `file`.
    pub fn generated_fill(&self, array: &BenchArray, default_seed: u64) -> Result<Fill> {
        let Self { scope, data, .. } = *self;
        let element = array.element;
        let Some(fill) = &data.fill else { return Ok(Fill::Poison) };
        let [least, end] = widest_range(element);

        match fill.get_ref().as_str() {
            Some("zero") => Ok(Fill::Zero),
            Some("sequence") => {
                let default = if element.is_normalised() {
                    [0.0, 256.0 / 255.0].map(Number::Real)
                } else {
                    [Number::Whole(0), end]
                };
                Ok(Fill::Sequence(self.range(element)?.unwrap_or(default)))
            }
            Some("random") => {
                let seed = match &data.seed {
                    Some(seed) => scope.u64_at_least(seed, 0)?,
                    None => default_seed,
                };
                let default = if element.is_integer() { [least, end] } else { [0, 1].map(Number::Whole) };
                let range = self.range(element)?.unwrap_or(default);
                // Hashing the name too gives each array different numbers.
                Ok(Fill::Random { range, seed: Sha256::digest(format!("{seed} {}", array.name)).into() })
            }
            Some(word) if word.chars().all(char::is_alphabetic) && !scope.params.contains_key(word) => {
                let choices = "\"zero\", \"sequence\", \"random\", a number or a list of numbers";
                Err(scope.error(fill, format!("unknown fill `{word}`; use {choices}")))
            }
            _ => Ok(Fill::Repeat(self.repeated_values(fill, array)?)),
        }
    }

    /// Evaluates `range`, if the entry has one.
    fn range(&self, element: ElementType) -> Result<Option<[Number; 2]>> {
        let Some(range) = &self.data.range else { return Ok(None) };
        match self.scope.exact_numbers(range)?[..] {
            [low, high] if is_valid_range(element, low, high) => Ok(Some([low, high])),
            _ => Err(self
                .scope
                .error(range, format!("give [low, high], with low < high, within {element}"))),
        }
    }

    /// Evaluates a list of numbers that is to repeat over the whole array, as `fill` or `expect` may give.
    pub fn repeated_values(&self, place: &SpannedValue, array: &BenchArray) -> Result<Vec<Number>> {
        let BenchArray { name, element, count, .. } = array;
        let values = self.scope.exact_numbers(place)?;

        // Repeat the list until each value has met every channel of a packed texel that it will land in.
        let repeated = values.iter().copied().cycle().take(values.len() * element.unit_elements());
        if let Some((_, value)) = element.first_out_of_range(repeated) {
            return Err(self
                .scope
                .error(place, format!("{element} cannot hold {value}; change it or the type")));
        }
        if values.is_empty() || !count.is_multiple_of(values.len()) {
            let problem =
                format!("{} values do not repeat evenly over the {count} of `{name}`", values.len());
            return Err(self.scope.error(place, format!("{problem}; change the list or the size")));
        }
        Ok(values)
    }

    /// The fill from the file named at `place`. For a mip chain, the file holds either all levels or only the first.
    pub fn fill_from_file(
        &self,
        place: &SpannedValue,
        array: &BenchArray,
        file: FileContents,
    ) -> Result<Fill> {
        if array.format.is_some_and(TexelFormat::is_compressed) {
            if file.bytes.len() != array.count {
                let source = self.describe_source(place)?;
                let problem = format!(
                    "{source} has {} bytes, but `{}` has {}",
                    file.bytes.len(),
                    array.name,
                    array.count
                );
                let remedy = "give it the raw blocks of every level, with no header";
                return Err(self.scope.error(place, format!("{problem}; {remedy}")));
            }
            return Ok(Fill::File(file.bytes));
        }
        if let Some(image) = array.shape.image().filter(|image| image.mips > 1) {
            let first_level_count = image.texels_before(1) as usize * array.channels();
            if array.element.count(file.bytes.len()) == first_level_count {
                let first_level = self.checked_file_bytes(place, array, first_level_count, file)?;
                return Ok(Fill::FirstLevel(first_level, image));
            }
        }
        Ok(Fill::File(self.checked_file_bytes(place, array, array.count, file)?))
    }

    /// A file's bytes, after checking that it has `count` elements and, for a 2D or 3D image, the image's size.
    pub fn checked_file_bytes(
        &self,
        place: &SpannedValue,
        array: &BenchArray,
        count: usize,
        file: FileContents,
    ) -> Result<Contents> {
        let refuse = |found: String, wanted: String| {
            let problem = format!("{} {found}, but `{}` {wanted}", self.describe_source(place)?, array.name);
            Err(self
                .scope
                .error(place, format!("{problem}; make them agree, or leave the size to the file")))
        };

        if let Some(image) = array.shape.image() {
            let sides = image_sides_in_file(&file, array.channels(), image.with_samples_as_layers().layers);
            let side_texts: Vec<String> = sides.iter().map(u64::to_string).collect();
            let file_size = side_texts.join("x");
            if sides.len() > 1 && sides.len() == image.dimensions && file_size != image.size_text() {
                return refuse(format!("is {file_size}"), format!("is {}", image.size_text()));
            }
        }
        let file_count = array.element.count(file.bytes.len());
        if file_count != count {
            return refuse(format!("holds {file_count} elements"), format!("has {count}"));
        }
        Ok(file.bytes)
    }

    /// The notice for a file whose elements were converted from a narrower type, which the user may not expect.
    pub fn widening_notice(&self, narrow: ElementType, wide: ElementType) -> String {
        let path = self.scope.file.path.display();
        let name = self.name;
        let remedy = format!("if the shader reads {narrow}, give it that type");
        format!("{path}: the file of `{name}` holds {narrow}, and each was widened to {wide}; {remedy}")
    }

    /// Refuses a `range` that the fill does not use, and a depth image with values outside 0 to 1.
    pub fn validate_contents(&self, array: &BenchArray) -> Result<()> {
        if self.data.range.is_some() && !matches!(array.fill, Fill::Sequence(_) | Fill::Random { .. }) {
            return Err(self.error("has a `range`; give it `fill = \"random\"` or `fill = \"sequence\"`"));
        }

        let is_depth_image = self.is_image() && array.format.is_some_and(TexelFormat::is_depth);
        if is_depth_image && !matches!(array.fill, Fill::Poison) {
            let mut depths = (0..array.count).map(|index| array.element.get(&array.contents, index));
            if !depths.all(|depth| (0.0..=1.0).contains(&depth)) {
                return Err(self.error("is depth; keep its contents from 0 to 1"));
            }
        }
        Ok(())
    }
}

/// The widest range of a type. Ranges leave out their end, so that of an integer ends one past its greatest value.
fn widest_range(element: ElementType) -> [Number; 2] {
    let [least, greatest] = element.bounds();
    let end = if element.is_integer() { Number::Whole(greatest.ceil() + 1) } else { greatest };
    [least, end]
}

/// Whether a range is not empty, and lies within the type.
fn is_valid_range(element: ElementType, low: Number, high: Number) -> bool {
    let is_in_range = element.range_check();
    if !is_in_range(low) {
        return false;
    }
    let [_, end] = widest_range(element);
    if element.is_integer() {
        low.ceil() < high.ceil() && high.ceil() <= end.ceil()
    } else {
        low.real() < high.real() && high.real() <= end.real() && (high.real() - low.real()).is_finite()
    }
}
