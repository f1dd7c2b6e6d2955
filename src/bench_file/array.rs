//! A buffer or image with its parameters worked out. Generated contents wait until they are needed.

use std::collections::HashMap;
use std::path::PathBuf;

use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::data_files::{self, Stored};
use super::element::Element;
use super::file::{Name, Value};
use super::schema::{Data, Scope};
use crate::Result;
use crate::files::MIB;
use crate::plan::{Contents, Format, Limits, Shape};

pub struct Array {
    pub name: String,
    pub element: Element,
    /// Elements in all; an image has one for each channel of each texel.
    pub count: usize,
    pub shape: Shape,
    pub fill: Fill,
    /// How it is checked, if it is an output.
    pub check: Option<Check>,
    /// What it holds before an arm runs, unless that is poison.
    pub contents: Contents,
}

#[derive(Clone)]
pub enum Fill {
    Poison,
    Zero,
    /// These values, over and over.
    Repeat(Vec<f64>),
    /// Counts up from the start of the range, and wraps at its end.
    Sequence([f64; 2]),
    Random {
        range: [f64; 2],
        seed: [u8; 32],
    },
    File(Contents),
}

#[derive(Default)]
pub struct Check {
    /// The right contents, and what to call them.
    pub expected: Option<(String, Contents)>,
    pub absolute: f64,
    pub relative: f64,
    /// The elements in one record, if records may come in any order.
    pub unordered: Option<usize>,
}

impl Check {
    /// How far an element is from the one wanted, if that is within the tolerance.
    pub fn difference(&self, got: f64, want: f64) -> Option<f64> {
        if got == want || (got.is_nan() && want.is_nan()) {
            return Some(0.0);
        }
        Some((got - want).abs())
            .filter(|&difference| difference.is_finite() && difference <= self.allowed(want))
    }

    pub fn allowed(&self, want: f64) -> f64 {
        // The slack keeps a difference of exactly one 8-bit step within a tolerance of 1/255.
        (self.absolute + self.relative * want.abs()) * (1.0 + 1e-9)
    }
}

/// Works out arrays, reading each data file once.
pub struct Reader<'a> {
    pub limits: &'a Limits,
    pub seed: u64,
    pub files: HashMap<(PathBuf, Element, usize), Stored>,
}

impl Reader<'_> {
    pub fn array(&mut self, scope: Scope, name: &Name, data: &Data) -> Result<Array> {
        let refuse = |problem: &str| Err(scope.error(name, format!("`{name}` {problem}")));
        let image = scope.file.schema.images.contains_key(name);
        let format = data.format.unwrap_or(Format::Rgba8Unorm);
        let (element, channels) = match data.element {
            None if image && data.count.is_none() => Element::of(format),
            _ if image => return refuse("is an image; give it `format` and `size`, not `type` or `count`"),
            Some(element) if data.format.is_none() && data.size.is_none() => (element, 1),
            _ => return refuse("is a buffer; give it a `type` (u32, i32, f32 or f16) and a `count`"),
        };
        let mut read =
            |value: Option<&Value>| value.map(|v| self.read(scope, v, element, channels)).transpose();
        let stored = read(data.file.as_ref())?;
        let expected = read(data.expect.as_ref().filter(|value| value.get_ref().is_str()))?;
        let known = stored.as_ref().or(expected.as_ref());
        let (shape, count) = if image {
            let shape = self.image(scope, name, data, format, known)?;
            (shape, shape.bytes() as usize / element.bytes())
        } else {
            self.buffer(scope, name, data, element, known)?
        };
        let (name_text, contents) = (name.get_ref().clone(), Contents::default());
        let mut array =
            Array { name: name_text, element, count, shape, fill: Fill::Poison, check: None, contents };
        array.fill = match data.file.as_ref().zip(stored) {
            Some(_) if data.fill.is_some() => return refuse("has both `fill` and `file`; keep one"),
            Some((place, stored)) => Fill::File(array.fitted(scope, place, stored)?),
            None => self.fill(scope, data, &array)?,
        };
        array.contents = array.fill.contents(element, count);
        if data.range.is_some() && !matches!(array.fill, Fill::Sequence(_) | Fill::Random { .. }) {
            return refuse("has a `range`; give it `fill = \"random\"` or `fill = \"sequence\"`");
        }
        let checks = [&data.expect, &data.tolerance, &data.relative_tolerance, &data.ignore_order];
        if data.output {
            array.check = Some(check(scope, data, &array, expected)?);
        } else if checks.iter().any(|key| key.is_some()) {
            return refuse("says how to compare it, but is not compared; add `output = true`");
        }
        Ok(array)
    }

    fn read(&mut self, scope: Scope, place: &Value, element: Element, channels: usize) -> Result<Stored> {
        let key = (scope.path(place)?, element, channels);
        if !self.files.contains_key(&key) {
            let stored =
                data_files::read(&key.0, element, channels).map_err(|error| scope.error(place, error))?;
            self.files.insert(key.clone(), stored);
        }
        Ok(self.files[&key].clone())
    }

    fn buffer(
        &self,
        scope: Scope,
        name: &Name,
        data: &Data,
        element: Element,
        file: Option<&Stored>,
    ) -> Result<(Shape, usize)> {
        let count = match (&data.count, file) {
            (Some(count), _) => scope.whole(count, 1)?,
            (None, Some(file)) if !file.bytes.is_empty() => (file.bytes.len() / element.bytes()) as u64,
            _ => return Err(scope.error(name, format!("`{name}` needs a `count`, or a `file` with data"))),
        };
        let bytes = count.saturating_mul(element.bytes() as u64);
        if bytes > self.limits.storage_bytes {
            let (needed, most) = (bytes.div_ceil(MIB), self.limits.storage_bytes / MIB);
            let problem = format!("`{name}` needs {needed} MiB, but this device binds at most {most} MiB");
            return Err(scope.error(name, format!("{problem}; use a smaller count")));
        }
        Ok((Shape::Buffer { bytes: bytes.next_multiple_of(4) }, count as usize))
    }

    fn image(
        &self,
        scope: Scope,
        name: &Name,
        data: &Data,
        format: Format,
        file: Option<&Stored>,
    ) -> Result<Shape> {
        let size = data.size.as_ref().map(|size| scope.wholes(size, 1)).transpose()?;
        let size = size.or_else(|| Some(file?.size?.to_vec()));
        let Some(&[width, height]) = size.as_deref().filter(|size| !size.contains(&0)) else {
            return Err(scope.error(name, format!("`{name}` needs `size = [width, height]`")));
        };
        let most = self.limits.image_size;
        if width.max(height) > most.into() {
            let problem = format!("`{name}` is {width}x{height}, but this device allows {most} on a side");
            return Err(scope.error(name, format!("{problem}; use a smaller size")));
        }
        Ok(Shape::Image { width: width as u32, height: height as u32, format })
    }

    fn fill(&self, scope: Scope, data: &Data, array: &Array) -> Result<Fill> {
        let Some(fill) = &data.fill else { return Ok(Fill::Poison) };
        let element = array.element;
        let [least, greatest] = element.bounds();
        // Ranges leave out their end, so an integer range may end one past the greatest value.
        let end = if element.is_integer() { greatest + 1.0 } else { greatest };
        let range = |default| {
            let Some(range) = &data.range else { return Ok(default) };
            match scope.numbers(range)?[..] {
                [low, high] if low < high && low >= least && high <= end && element.holds(low) => {
                    Ok([low, high])
                }
                _ => Err(scope.error(range, format!("give [low, high], with low < high, within {element}"))),
            }
        };
        Ok(match fill.get_ref().as_str() {
            Some("zero") => Fill::Zero,
            Some("sequence") => Fill::Sequence(range([0.0, end])?),
            Some("random") => {
                let seed = data.seed.as_ref().map_or(Ok(self.seed), |seed| scope.whole(seed, 0))?;
                let seed = Sha256::digest(format!("{seed} {}", array.name)).into();
                Fill::Random {
                    range: range(if element.is_integer() { [least, end] } else { [0.0, 1.0] })?,
                    seed,
                }
            }
            Some(word) if word.chars().all(char::is_alphabetic) && !scope.point.contains_key(word) => {
                let choices = "\"zero\", \"sequence\", \"random\", a number or a list of numbers";
                return Err(scope.error(fill, format!("unknown fill `{word}`; use {choices}")));
            }
            _ => Fill::Repeat(array.pattern(scope, fill)?),
        })
    }
}

fn check(scope: Scope, data: &Data, array: &Array, file: Option<Stored>) -> Result<Check> {
    let tolerance = |value: &Option<Value>| {
        let Some(value) = value else { return Ok(0.0) };
        let number = Some(scope.number(value)?).filter(|number| number.is_finite() && *number >= 0.0);
        number.ok_or_else(|| scope.error(value, "give a tolerance of 0 or more"))
    };
    let expected = match (&data.expect, file) {
        (Some(place), Some(file)) => {
            Some((scope.path(place)?.display().to_string(), array.fitted(scope, place, file)?))
        }
        (Some(list), None) => Some((
            "`expect`".into(),
            Fill::Repeat(array.pattern(scope, list)?).contents(array.element, array.count),
        )),
        (None, _) => None,
    };
    let mut unordered = None;
    if let Some(value) = &data.ignore_order {
        let record = scope.whole(value, 0)? as usize * array.channels();
        if record > 0 && !array.count.is_multiple_of(record) {
            let problem = format!("`{}` is not a whole number of records of {record} elements", array.name);
            return Err(scope.error(value, format!("{problem}; change `ignore_order` or its size")));
        }
        unordered = (record > 0).then_some(record);
    }
    let (absolute, relative) = (tolerance(&data.tolerance)?, tolerance(&data.relative_tolerance)?);
    Ok(Check { expected, absolute, relative, unordered })
}

impl Fill {
    fn contents(&self, element: Element, count: usize) -> Contents {
        let fill = self.clone();
        if let Self::File(bytes) = fill {
            bytes
        } else {
            Contents::later(move || fill.generate(element, count))
        }
    }

    fn generate(&self, element: Element, count: usize) -> Vec<u8> {
        let indices = 0..count;
        match self {
            Self::File(bytes) => bytes.to_vec(),
            Self::Poison | Self::Zero => vec![0; count * element.bytes()],
            Self::Repeat(values) => element.encode(indices.map(|index| values[index % values.len()])),
            Self::Sequence(_) if element == Element::Unorm8 => indices.map(|index| index as u8).collect(),
            &Self::Sequence([low, high]) => {
                element.encode(indices.map(|i| low + i as f64 % (high - low).ceil()))
            }
            &Self::Random { range: [low, high], seed } => {
                let mut generator = rand_chacha::ChaCha8Rng::from_seed(seed);
                element.encode(indices.map(|_| {
                    let value = low + generator.random::<f64>() * (high - low);
                    if element.is_integer() { value.floor().min(high.ceil() - 1.0) } else { value }
                }))
            }
        }
    }
}

impl Array {
    /// Elements in one texel; 1 for a buffer.
    pub fn channels(&self) -> usize {
        match self.shape {
            Shape::Image { format, .. } => Element::of(format).1,
            _ => 1,
        }
    }

    /// Its dimensions, as NumPy orders them.
    pub fn dimensions(&self) -> Vec<u64> {
        match self.shape {
            Shape::Image { width, height, .. } if self.channels() == 1 => vec![height.into(), width.into()],
            Shape::Image { width, height, .. } => vec![height.into(), width.into(), self.channels() as u64],
            _ => vec![self.count as u64],
        }
    }

    fn pattern(&self, scope: Scope, place: &Value) -> Result<Vec<f64>> {
        let (values, Self { name, element, count, .. }) = (scope.numbers(place)?, self);
        if let Some(value) = values.iter().find(|&&value| !element.holds(value)) {
            return Err(scope.error(place, format!("{element} cannot hold {value}; change it or the type")));
        }
        if values.is_empty() || !count.is_multiple_of(values.len()) {
            let problem =
                format!("{} values do not repeat evenly over the {count} of `{name}`", values.len());
            return Err(scope.error(place, format!("{problem}; change the list or the size")));
        }
        Ok(values)
    }

    /// A file's bytes, if it is the same size as this array.
    fn fitted(&self, scope: Scope, place: &Value, file: Stored) -> Result<Contents> {
        let held = file.bytes.len() / self.element.bytes();
        let (found, wanted) = match (self.shape, file.size) {
            (Shape::Image { width, height, .. }, Some([w, h]))
                if [w, h] != [width, height].map(u64::from) =>
            {
                (format!("is {w}x{h}"), format!("is {width}x{height}"))
            }
            _ if held != self.count => (format!("holds {held} elements"), format!("has {}", self.count)),
            _ => return Ok(file.bytes),
        };
        let problem = format!("{} {found}, but `{}` {wanted}", scope.path(place)?.display(), self.name);
        Err(scope.error(place, format!("{problem}; make them agree, or leave the size to the file")))
    }

    #[cfg(test)]
    pub fn sample(element: Element, count: usize, fill: Fill) -> Self {
        let shape = Shape::Buffer { bytes: (count * element.bytes()) as u64 };
        Self {
            name: "out".into(),
            element,
            count,
            shape,
            contents: fill.contents(element, count),
            fill,
            check: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(element: Element, count: usize, fill: Fill) -> Vec<f64> {
        let bytes = Array::sample(element, count, fill).contents;
        (0..count).map(|index| element.get(&bytes, index)).collect()
    }

    #[test]
    fn random_integers_cover_their_range_and_leave_out_its_end() {
        let mut drawn = values(Element::I32, 500, Fill::Random { range: [-2.0, 2.0], seed: [1; 32] });
        drawn.sort_by(f64::total_cmp);
        drawn.dedup();
        assert_eq!(drawn, [-2.0, -1.0, 0.0, 1.0]);
    }

    #[test]
    fn sequences_wrap_and_patterns_repeat() {
        assert_eq!(values(Element::F16, 4, Fill::Sequence([1.0, 4.0])), [1.0, 2.0, 3.0, 1.0]);
        assert_eq!(values(Element::U32, 4, Fill::Repeat(vec![7.0, 9.0])), [7.0, 9.0, 7.0, 9.0]);
    }
}
