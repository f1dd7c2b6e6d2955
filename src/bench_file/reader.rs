//! Works out an entry of `[buffers]` or `[images]`.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use crate::bench_file::schema::{BenchScope, DataSchema};
use crate::data::{
    BenchArray, ElementType, FileContents, Fill, MemberGroup, Members, Number, OutputCheck, Tolerance, files,
};
use crate::files::MIB;
use crate::plan::{Contents, Image, Limits, ResourceShape, TexelFormat};
use crate::toml_file::file::{SpannedName, SpannedValue, items};
use crate::{Error, Result};

/// It reads each data file once.
pub struct DataReader<'a> {
    pub limits: &'a Limits,
    /// What the user should know about how files were read.
    pub notices: IndexSet<String>,
    seed: u64,
    files: HashMap<(PathBuf, ElementType, usize, String), FileContents>,
}

/// One entry, at one point of the sweep.
#[derive(Clone, Copy)]
struct DataEntry<'a> {
    scope: BenchScope<'a>,
    name: &'a SpannedName,
    data: &'a DataSchema,
}

impl<'a> DataReader<'a> {
    pub fn new(limits: &'a Limits, seed: u64) -> Self {
        Self { limits, notices: IndexSet::new(), seed, files: HashMap::new() }
    }

    pub fn array(&mut self, scope: BenchScope, name: &SpannedName, data: &DataSchema) -> Result<BenchArray> {
        let entry = DataEntry { scope, name, data };
        let is_image = scope.file.schema.images.contains_key(name);
        let has_sides = data.size.is_some() || data.mips.is_some() || data.layers.is_some();
        let is_like_a_buffer = [&data.count, &data.shape, &data.members].iter().any(|key| key.is_some());
        let (element, format) = match (data.element, data.format.or(is_image.then(TexelFormat::default))) {
            (None, Some(format)) if if is_image { !is_like_a_buffer } else { !has_sides } => (ElementType::of(format), Some(format)),
            _ if is_image => return entry.refuse("is an image; give it `format` and `size`, not `type`, `count`, `shape` or `members`"),
            (Some(element), None) if !has_sides => (element, None),
            _ => return entry.refuse("is a buffer; give it either a `type`, such as u32, f16 or bytes, or a `format`, and no `size`, `mips` or `layers`"),
        };
        let mut array = BenchArray {
            name: name.get_ref().clone(),
            element,
            format,
            count: 0,
            shape: ResourceShape::Buffer { bytes: 0 },
            sides: Vec::new(),
            members: None,
            fill: Fill::Poison,
            check: None,
            contents: Contents::default(),
        };
        let mut read =
            |value: Option<&SpannedValue>| value.map(|place| self.read(scope, place, &array)).transpose();
        let stored = read(data.file.as_ref())?;
        let expected = read(data.expect.as_ref().filter(|value| value.get_ref().is_str()))?;
        match stored.as_ref().or(expected.as_ref()) {
            known if is_image => entry.shape_image(&mut array, known, self.limits)?,
            known => entry.shape_buffer(&mut array, known, self.limits)?,
        }
        if !is_image && array.sides.is_empty() {
            let mut shapes = expected.iter().chain(&stored).map(|file| &file.shape);
            let is_whole =
                |shape: &&Vec<u64>| shape.len() > 1 && shape.iter().product::<u64>() == array.count as u64;
            array.sides = shapes.find(is_whole).cloned().unwrap_or_default();
        }
        array.fill = match data.file.as_ref().zip(stored) {
            Some(_) if data.fill.is_some() => return entry.refuse("has both `fill` and `file`; keep one"),
            Some((place, stored)) => {
                self.notices.extend(stored.widened_from.map(|own| {
                    let path = scope.file.path.display();
let remedy = format!("if the shader reads {own}, give it that type");
                    format!("{path}: the file of `{name}` holds {own}, and each was widened to {element}; {remedy}")
                }));
                entry.fill_from(place, &array, stored)?
            }
            None => entry.fill(&array, self.seed)?,
        };
        array.contents = array.fill.contents(element, array.count);
        if data.range.is_some() && !matches!(array.fill, Fill::Sequence(_) | Fill::Random { .. }) {
            return entry.refuse("has a `range`; give it `fill = \"random\"` or `fill = \"sequence\"`");
        }
        let has_depths =
            is_image && format.is_some_and(TexelFormat::is_depth) && !matches!(array.fill, Fill::Poison);
        if has_depths
            && !(0..array.count).all(|index| (0.0..=1.0).contains(&element.get(&array.contents, index)))
        {
            return entry.refuse("is depth; keep its contents from 0 to 1");
        }
        let checks = [
            &data.expect,
            &data.tolerance,
            &data.relative_tolerance,
            &data.ignore_order,
            &data.members,
            &data.header,
        ];
        if data.output {
            array.members = entry.members(&array)?;
            array.check = Some(entry.check(&array, expected)?);
        } else if checks.iter().any(|key| key.is_some()) {
            return entry.refuse("says how to compare it, but is not compared; add `output = true`");
        }
        Ok(array)
    }

    fn read(&mut self, scope: BenchScope, place: &SpannedValue, array: &BenchArray) -> Result<FileContents> {
        let key = (scope.path(place)?, array.element, array.channels(), array.name.clone());
        if !self.files.contains_key(&key) {
            let stored = match scope.file.attached.arrays.get(&key.0) {
                Some(values) => values.clone().stored_as(array.element).map_err(Error::Input),
                None => files::read(&key.0, key.1, key.2, &key.3),
            };
            let stored = stored.map_err(|error| scope.error(place, error))?;
            self.files.insert(key.clone(), stored);
        }
        Ok(self.files[&key].clone())
    }
}

impl DataEntry<'_> {
    fn refuse<T>(&self, problem: &str) -> Result<T> {
        Err(self.scope.error(self.name, format!("`{}` {problem}", self.name)))
    }

    /// What messages call the data that a `file` or an `expect` names.
    fn origin(&self, place: &SpannedValue) -> Result<String> {
        let path = self.scope.path(place)?;
        let is_attached = self.scope.file.attached.arrays.contains_key(&path);
        Ok(if is_attached { "the given array".into() } else { path.display().to_string() })
    }

    fn too_large(&self, problem: String) -> Result<()> {
        Err(self.scope.unfit(self.name, format!("`{}` {problem}", self.name)))
    }

    fn shape_buffer(
        &self,
        array: &mut BenchArray,
        file: Option<&FileContents>,
        limits: &Limits,
    ) -> Result<()> {
        if let Some(shape) = &self.data.shape {
            if self.data.count.is_some() {
                return self.refuse("has both `count` and `shape`; keep one");
            }
            array.sides = self.scope.wholes(shape, 1)?;
            array
                .sides
                .extend(Some(array.channels() as u64).filter(|&channels| channels > 1));
        }
        array.count = match (&self.data.count, file) {
            _ if !array.sides.is_empty() => {
                array.sides.iter().fold(1, |all, &side| all.saturating_mul(side as usize))
            }
            (Some(count), _) => (self.scope.whole(count, 1)? as usize).saturating_mul(array.channels()),
            (None, Some(file)) if !file.bytes.is_empty() => {
                array.element.count(file.bytes.len()).next_multiple_of(array.channels())
            }
            _ => return self.refuse("needs a `count`, or a `file` with data"),
        };
        let bytes = array.element.bytes(array.count) as u64;
        if bytes > limits.storage_bytes {
            let needed = bytes.div_ceil(MIB);
            let most = limits.storage_bytes / MIB;
            return self.too_large(format!(
                "needs {needed} MiB, but this device binds at most {most} MiB; use a smaller count"
            ));
        }
        array.shape = ResourceShape::Buffer { bytes: bytes.next_multiple_of(4) };
        Ok(())
    }

    fn shape_image(
        &self,
        array: &mut BenchArray,
        file: Option<&FileContents>,
        limits: &Limits,
    ) -> Result<()> {
        let scope = self.scope;
        let data = self.data;
        let layers = data.layers.as_ref().map_or(Ok(1), |layers| scope.small(layers, 1))?;
        let sides = data.size.as_ref().map(|size| scope.wholes(size, 1)).transpose()?;
        let sides = sides
            .or(file.map(|file| sides_of(file, array.channels(), layers)))
            .unwrap_or_default();
        if !(1..=3).contains(&sides.len()) || sides.contains(&0) || sides.len() == 3 && layers > 1 {
            return self.refuse(
                "needs `size = [width, height]`; one number makes it 1D, and three 3D with no `layers`",
            );
        }
        let size =
            [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |&side| side.try_into().unwrap_or(u32::MAX)));
        let format = array.format.unwrap_or_default();
        let mut image =
            Image { format, dimensions: sides.len(), size, mips: 1, layers, usage: Default::default() };
        let sides = image.sides();
        let most = limits.image_size;
        if size.iter().any(|&side| side > most) {
            return self.too_large(format!(
                "is {sides}, but this device allows {most} on a side; use a smaller size"
            ));
        }
        image.mips = match data.mips.as_ref().map(|mips| (mips, mips.get_ref().as_bool())) {
            None | Some((_, Some(false))) => 1,
            Some((_, Some(true))) => image.most_mips(),
            Some((mips, None)) => scope.small(mips, 1)?,
        };
        if image.mips > image.most_mips() {
            return self.too_large(format!(
                "is {sides}, which has at most {} levels; lower `mips`",
                image.most_mips()
            ));
        }
        array.shape = ResourceShape::Image(image);
        limits
            .check_memory(array.shape.bytes())
            .map_err(|error| scope.unfit(self.name, error))?;
        array.count = image.texels_before(image.mips) as usize * array.channels();
        Ok(())
    }

    fn fill(&self, array: &BenchArray, seed: u64) -> Result<Fill> {
        let scope = self.scope;
        let data = self.data;
        let element = array.element;
        let Some(fill) = &data.fill else { return Ok(Fill::Poison) };
        let [least, greatest] = element.bounds();
        // Ranges leave out their end, so an integer range may end one past the greatest value.
        let end = if element.is_integer() { Number::Whole(greatest.ceil() + 1) } else { greatest };
        let is_valid = |low: Number, high: Number| match element.is_integer() {
            true => low.ceil() < high.ceil() && high.ceil() <= end.ceil(),
            false => {
                low.real() < high.real()
                    && high.real() <= end.real()
                    && (high.real() - low.real()).is_finite()
            }
        };
        let range = |default| {
            let Some(range) = &data.range else { return Ok(default) };
            match scope.exact_numbers(range)?[..] {
                [low, high] if element.holds()(low) && is_valid(low, high) => Ok([low, high]),
                _ => Err(scope.error(range, format!("give [low, high], with low < high, within {element}"))),
            }
        };
        Ok(match fill.get_ref().as_str() {
            Some("zero") => Fill::Zero,
            Some("sequence") if element.is_normalised() => {
                Fill::Sequence(range([0.0, 256.0 / 255.0].map(Into::into))?)
            }
            Some("sequence") => Fill::Sequence(range([Number::Whole(0), end])?),
            Some("random") => {
                let seed = data.seed.as_ref().map_or(Ok(seed), |seed| scope.whole(seed, 0))?;
                let default = if element.is_integer() { [least, end] } else { [0, 1].map(Number::Whole) };
                Fill::Random {
                    range: range(default)?,
                    seed: Sha256::digest(format!("{seed} {}", array.name)).into(),
                }
            }
            Some(word) if word.chars().all(char::is_alphabetic) && !scope.point.contains_key(word) => {
                let choices = "\"zero\", \"sequence\", \"random\", a number or a list of numbers";
                return Err(scope.error(fill, format!("unknown fill `{word}`; use {choices}")));
            }
            _ => Fill::Repeat(self.pattern(fill, array)?),
        })
    }

    fn fill_from(&self, place: &SpannedValue, array: &BenchArray, file: FileContents) -> Result<Fill> {
        let first_level = |image: &Image| image.texels_before(1) as usize * array.channels();
        match array
            .shape
            .image()
            .filter(|image| image.mips > 1 && first_level(image) == array.element.count(file.bytes.len()))
        {
            Some(image) => Ok(Fill::FirstLevel(self.fitted(place, array, first_level(&image), file)?, image)),
            None => self.fitted(place, array, array.count, file).map(Fill::File),
        }
    }

    fn members(&self, array: &BenchArray) -> Result<Option<Members>> {
        let runs = |list: &Option<SpannedValue>| -> Result<Vec<MemberGroup>> {
            let run = |item: SpannedValue| {
                let text = item.get_ref().as_str().unwrap_or_default();
                MemberGroup::parse(text).map_err(|problem| self.scope.error(&item, problem))
            };
            list.iter().flat_map(items).map(run).collect()
        };
        let header = runs(&self.data.header)?;
        let record = runs(&self.data.members)?;
        match (header.is_empty(), record.is_empty()) {
            (true, true) => Ok(None),
            (false, true) => self.refuse("has a `header`; give it `members` for what follows that"),
            _ => Members::new(&header, &record, array.element.bytes(array.count))
                .map(Some)
                .or_else(|problem| self.refuse(&problem)),
        }
    }

    fn check(&self, array: &BenchArray, file: Option<FileContents>) -> Result<OutputCheck> {
        let scope = self.scope;
        let data = self.data;
        let tolerance = |value: &Option<SpannedValue>| {
            let Some(value) = value else { return Ok(0.0) };
            let number = Some(scope.number(value)?).filter(|number| number.is_finite() && *number >= 0.0);
            number.ok_or_else(|| scope.error(value, "give a tolerance of 0 or more"))
        };
        let expected = match (&data.expect, file) {
            (Some(place), Some(file)) => {
                Some((self.origin(place)?, self.fitted(place, array, array.count, file)?))
            }
            (Some(list), None) => Some((
                "`expect`".into(),
                Fill::Repeat(self.pattern(list, array)?).contents(array.element, array.count),
            )),
            (None, _) => None,
        };
        let mut unordered = None;
        if let Some(value) = &data.ignore_order {
            let record = (scope.whole(value, 0)? as usize).saturating_mul(array.channels());
            if record > 0 && !array.count.is_multiple_of(record) {
                let problem =
                    format!("`{}` is not a whole number of records of {record} elements", array.name);
                return Err(scope.error(value, format!("{problem}; change `ignore_order` or its size")));
            }
            unordered = (record > 0).then_some(record);
        }
        let tolerance = Tolerance {
            absolute: tolerance(&data.tolerance)?,
            relative: tolerance(&data.relative_tolerance)?,
        };
        if let Some(members) = &array.members {
            if !tolerance.is_exact() && !members.has_floats() {
                return self.refuse("has a tolerance, which applies only to floats among its `members`; list their types there");
            }
            if let Some(record) = unordered {
                let Some(values) = members.in_records(array.element.bytes(record)) else {
                    return self.refuse(
                        "has `ignore_order`; make that a whole number of its `members`, with no `header`",
                    );
                };
                unordered = Some(values);
            }
        }
        let oracle = scope.file.attached.oracles.get(&array.name).cloned();
        Ok(OutputCheck { expected, oracle, tolerance, unordered })
    }

    fn pattern(
        &self,
        place: &SpannedValue,
        BenchArray { name, element, count, .. }: &BenchArray,
    ) -> Result<Vec<Number>> {
        let values = self.scope.exact_numbers(place)?;
        if let Some((_, value)) =
            element.first_misfit(values.iter().copied().cycle().take(values.len() * element.unit().1))
        {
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

    /// A file's bytes, if it has this many elements and the array's sides.
    fn fitted(
        &self,
        place: &SpannedValue,
        array: &BenchArray,
        count: usize,
        file: FileContents,
    ) -> Result<Contents> {
        let held = array.element.count(file.bytes.len());
        let sides = array.shape.image().map(|image| {
            let sides = sides_of(&file, array.channels(), image.layers);
            (image, sides.len(), sides.iter().map(u64::to_string).collect::<Vec<_>>().join("x"))
        });
        let (found, wanted) = match sides {
            Some((image, dimensions, sides))
                if dimensions > 1 && dimensions == image.dimensions && sides != image.sides() =>
            {
                (format!("is {sides}"), format!("is {}", image.sides()))
            }
            _ if held != count => (format!("holds {held} elements"), format!("has {count}")),
            _ => return Ok(file.bytes),
        };
        let problem = format!("{} {found}, but `{}` {wanted}", self.origin(place)?, array.name);
        Err(self
            .scope
            .error(place, format!("{problem}; make them agree, or leave the size to the file")))
    }
}

/// The width, height and depth of an image in a file. Its layers are its first dimension, or lie one below the other.
fn sides_of(file: &FileContents, channels: usize, layers: u32) -> Vec<u64> {
    let mut sides = file.shape.clone();
    if channels > 1 || sides.len() > 2 && sides.last() == Some(&1) {
        sides.pop();
    }
    sides.reverse();
    match &mut sides[..] {
        [_, height] => *height /= u64::from(layers),
        [_, _, _] if layers > 1 => _ = sides.pop(),
        _ => {}
    }
    sides
}
