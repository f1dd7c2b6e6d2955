//! Turns an entry of `[buffers]` or `[images]` into a [`BenchArray`], for one combination of the parameters.
//!
//! The steps are its type, its size, its initial contents and, for an output, its check.

mod check;
mod contents;
mod entry;
mod size;

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;

use self::entry::DataEntry;
use crate::Result;
use crate::bench_file::schema::{BenchScope, DataSchema};
use crate::data::{BenchArray, ElementType, FileContents, Fill, files};
use crate::plan::{Contents, Limits, Numeric, ResourceShape};
use crate::toml_file::file::{SpannedName, SpannedValue};

/// Makes the arrays of a bench file. It caches data files, so that each is read only once in a sweep.
pub struct DataReader<'a> {
    pub limits: &'a Limits,
    /// What the user should know about how the files were read.
    pub notices: IndexSet<String>,
    /// The seed of each random fill that has no `seed` of its own.
    seed: u64,
    cache: HashMap<DataFileKey, FileContents>,
}

/// Everything that decides what reading a data file gives.
#[derive(Clone, PartialEq, Eq, Hash)]
struct DataFileKey {
    path: PathBuf,
    element: ElementType,
    channels: usize,
    /// The name of the buffer or image, which may choose an array of a `.npz` archive.
    array_name: String,
}

impl<'a> DataReader<'a> {
    pub fn new(limits: &'a Limits, seed: u64) -> Self {
        Self { limits, notices: IndexSet::new(), seed, cache: HashMap::new() }
    }

    /// Evaluates the entry called `name`, and reads the data files that it names.
    pub fn read_array(
        &mut self,
        scope: BenchScope,
        name: &SpannedName,
        data: &DataSchema,
    ) -> Result<BenchArray> {
        let entry = DataEntry { scope, name, data };
        let (element, format) = entry.element_and_format()?;
        let mut array = BenchArray {
            name: name.get_ref().clone(),
            element,
            format,
            count: 0,
            shape: ResourceShape::Buffer { bytes: 0 },
            buffer_dimensions: Vec::new(),
            members: None,
            fill: Fill::Poison,
            check: None,
            contents: Contents::default(),
            stencil: None,
        };
        let input_file = self.read_file(scope, data.file.as_ref(), &array, element)?;
        let expected_file = self.read_file(scope, data.expect_file(), &array, element)?;

        let sizing_file = input_file.as_ref().or(expected_file.as_ref());
        if entry.is_image() {
            entry.set_image_size(&mut array, sizing_file, self.limits)?;
        } else {
            entry.set_buffer_size(&mut array, sizing_file, self.limits)?;
            size::adopt_file_dimensions(&mut array, expected_file.as_ref());
            size::adopt_file_dimensions(&mut array, input_file.as_ref());
        }

        array.fill = if let (Some(place), Some(file)) = (&data.file, input_file) {
            if data.fill.is_some() {
                return Err(entry.error("has both `fill` and `file`; keep one"));
            }
            if let Some(narrow) = file.widened_from {
                self.notices.insert(entry.widening_notice(narrow, element));
            }
            entry.fill_from_file(place, &array, file)?
        } else {
            entry.generated_fill(&array, self.seed)?
        };
        array.contents = array.fill.contents(element, array.count);
        entry.validate_contents(&array)?;
        array.stencil = self.read_stencil(entry, &array)?;

        if data.output {
            array.members = entry.members(&array)?;
            array.check = Some(entry.output_check(&array, expected_file)?);
        } else if entry.has_check_keys() {
            return Err(entry.error("says how to compare it, but is not compared; add `output = true`"));
        }
        Ok(array)
    }

    /// Reads `stencil_file`, if the entry has one.
    fn read_stencil(&mut self, entry: DataEntry, array: &BenchArray) -> Result<Option<Contents>> {
        let Some(place) = &entry.data.stencil_file else { return Ok(None) };
        let has_both = array
            .shape
            .image()
            .is_some_and(|image| image.format.has_stencil && image.format.is_depth());
        if !has_both || matches!(array.fill, Fill::Poison) {
            return Err(entry.error(
                "has a `stencil_file`; make it an image of a format such as depth32float-stencil8, with a `fill` or a \
                 `file` for its depth",
            ));
        }
        let file = self.read_file(entry.scope, Some(place), array, ElementType::Plain(Numeric::Uint, 8))?;
        let bytes = file.map(|file| file.bytes).unwrap_or_default();
        if bytes.len() != array.count {
            let source = entry.describe_source(place)?;
            let problem =
                format!("{source} holds {} values, but `{}` has {}", bytes.len(), array.name, array.count);
            return Err(entry.scope.error(place, format!("{problem}; give it one byte for each texel")));
        }
        Ok(Some(bytes))
    }

    /// Reads the file or attached array that `place` names, if that key is given, as elements of this type.
    fn read_file(
        &mut self,
        scope: BenchScope,
        place: Option<&SpannedValue>,
        array: &BenchArray,
        element: ElementType,
    ) -> Result<Option<FileContents>> {
        let Some(place) = place else { return Ok(None) };
        let key = DataFileKey {
            path: scope.path(place)?,
            element,
            channels: array.channels(),
            array_name: array.name.clone(),
        };
        if let Some(cached) = self.cache.get(&key) {
            return Ok(Some(cached.clone()));
        }

        let contents = if let Some(values) = scope.file.attached.arrays.get(&key.path) {
            values
                .clone()
                .convert_to(key.element)
                .map_err(|error| scope.error(place, error))?
        } else {
            let read = files::read(&key.path, key.element, key.channels, &key.array_name);
            read.map_err(|error| scope.error(place, error))?
        };
        self.cache.insert(key, contents.clone());
        Ok(Some(contents))
    }
}
