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
use crate::plan::{Contents, Limits, ResourceShape};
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
        };
        let input_file = self.read_file(scope, data.file.as_ref(), &array)?;
        let expected_file = self.read_file(scope, data.expect_file(), &array)?;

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

        if data.output {
            array.members = entry.members(&array)?;
            array.check = Some(entry.output_check(&array, expected_file)?);
        } else if entry.has_check_keys() {
            return Err(entry.error("says how to compare it, but is not compared; add `output = true`"));
        }
        Ok(array)
    }

    /// Reads the file or attached array that `place` names, if that key is given, as elements of `array`.
    fn read_file(
        &mut self,
        scope: BenchScope,
        place: Option<&SpannedValue>,
        array: &BenchArray,
    ) -> Result<Option<FileContents>> {
        let Some(place) = place else { return Ok(None) };
        let key = DataFileKey {
            path: scope.path(place)?,
            element: array.element,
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
