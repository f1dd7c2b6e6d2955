//! How an output is compared: the keys `expect`, `tolerance`, `relative_tolerance`, `outliers`,
//! `ignore_order`, `members` and `header`.

use super::entry::DataEntry;
use crate::Result;
use crate::data::{
    BenchArray, ExpectedContents, FileContents, Fill, MemberGroup, Members, OutputCheck, Tolerance,
};
use crate::toml_file::file::{SpannedValue, optional_items};

impl DataEntry<'_> {
    /// Whether the entry has any key that makes sense only for an output.
    pub fn has_check_keys(&self) -> bool {
        let data = self.data;
        let keys = [
            &data.expect,
            &data.tolerance,
            &data.relative_tolerance,
            &data.outliers,
            &data.ignore_order,
            &data.members,
            &data.header,
        ];
        keys.iter().any(|key| key.is_some())
    }

    /// The struct layout that `header` and `members` give, if they give one.
    pub fn members(&self, array: &BenchArray) -> Result<Option<Members>> {
        let header = self.member_groups(self.data.header.as_ref())?;
        let record = self.member_groups(self.data.members.as_ref())?;
        if record.is_empty() {
            if header.is_empty() {
                return Ok(None);
            }
            return Err(self.error("has a `header`; give it `members` for what follows that"));
        }
        let bytes = array.element.bytes(array.count);
        let members = Members::new(&header, &record, bytes).map_err(|problem| self.error(problem))?;
        Ok(Some(members))
    }

    fn member_groups(&self, list: Option<&SpannedValue>) -> Result<Vec<MemberGroup>> {
        let mut groups = Vec::new();
        for item in optional_items(list) {
            let text = item.get_ref().as_str().unwrap_or_default();
            groups.push(MemberGroup::parse(text).map_err(|problem| self.scope.error(&item, problem))?);
        }
        Ok(groups)
    }

    /// The check of an output. `expected_file` holds the file that `expect` names, if it names one.
    pub fn output_check(
        &self,
        array: &BenchArray,
        expected_file: Option<FileContents>,
    ) -> Result<OutputCheck> {
        let expected = self.expected_contents(array, expected_file)?;
        let mut unordered_width = self.unordered_elements(array)?;
        let tolerance = Tolerance {
            absolute: self.tolerance(self.data.tolerance.as_ref())?,
            relative: self.tolerance(self.data.relative_tolerance.as_ref())?,
        };

        if let Some(members) = &array.members {
            if !tolerance.is_exact() && !members.has_floats() {
                return Err(self.error(
                    "has a tolerance, which applies only to floats among its `members`; list their types there",
                ));
            }
            // `ignore_order` counts elements, but the comparison goes over members.
            if let Some(elements) = unordered_width {
                let Some(member_count) = members.in_records(array.element.bytes(elements)) else {
                    return Err(self.error(
                        "has `ignore_order`; make that a whole number of its `members`, with no `header`",
                    ));
                };
                unordered_width = Some(member_count);
            }
        }

        let outliers = self
            .data
            .outliers
            .as_ref()
            .map_or(Ok(0), |value| self.scope.u64_at_least(value, 0))? as usize;
        if outliers > 0 && unordered_width.is_some() {
            return Err(self.error("has both `outliers` and `ignore_order`; keep one"));
        }

        let oracle = self.scope.file.attached.oracles.get(&array.name).cloned();
        Ok(OutputCheck { expected, oracle, tolerance, outliers, unordered_width })
    }

    fn expected_contents(
        &self,
        array: &BenchArray,
        file: Option<FileContents>,
    ) -> Result<Option<ExpectedContents>> {
        let Some(expect) = &self.data.expect else { return Ok(None) };
        if let Some(file) = file {
            let source = self.describe_source(expect)?;
            let contents = self.checked_file_bytes(expect, array, array.count, file)?;
            return Ok(Some(ExpectedContents { source, contents }));
        }
        let fill = Fill::Repeat(self.repeated_values(expect, array)?);
        let contents = fill.contents(array.element, array.count);
        Ok(Some(ExpectedContents { source: "`expect`".into(), contents }))
    }

    /// The number of elements in one record, if `ignore_order` lets the records come in any order.
    fn unordered_elements(&self, array: &BenchArray) -> Result<Option<usize>> {
        let Some(value) = &self.data.ignore_order else { return Ok(None) };
        let elements = (self.scope.u64_at_least(value, 0)? as usize).saturating_mul(array.channels());
        if elements == 0 {
            return Ok(None);
        }
        if !array.count.is_multiple_of(elements) {
            let problem = format!("`{}` is not a whole number of records of {elements} elements", array.name);
            return Err(self.scope.error(value, format!("{problem}; change `ignore_order` or its size")));
        }
        Ok(Some(elements))
    }

    /// Evaluates `tolerance` or `relative_tolerance`, which is 0 if it is not given.
    fn tolerance(&self, value: Option<&SpannedValue>) -> Result<f64> {
        let Some(value) = value else { return Ok(0.0) };
        let tolerance = self.scope.number(value)?;
        if !tolerance.is_finite() || tolerance < 0.0 {
            return Err(self.scope.error(value, "give a tolerance of 0 or more"));
        }
        Ok(tolerance)
    }
}
