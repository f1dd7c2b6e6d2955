//! Builds each chosen arm in each case, and tells a combination that cannot run from a mistake in the file.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::BenchFile;
use super::arm::{self, Blueprint, Interfaces};
use super::data::{Array, Reader};
use super::formula::Point;
use super::schema::Scope;
use super::sweep::Tuned;
use crate::error::Fault;
use crate::{Error, Result};

/// Each arm that no condition rules out, or why it has no plan, which costs only that arm.
pub type Cast = HashMap<String, Result<Blueprint, Fault>>;

pub struct Casting<'s, 'a, 'r> {
    pub reader: Reader<'r>,
    interfaces: Interfaces<'s, 'a>,
    /// For each arm of the file, why its first combination did not fit, until one does.
    misfits: IndexMap<usize, Option<String>>,
}

impl<'s, 'a, 'r> Casting<'s, 'a, 'r> {
    pub fn new(reader: Reader<'r>, interfaces: Interfaces<'s, 'a>) -> Self {
        Self { reader, interfaces, misfits: IndexMap::new() }
    }

    pub fn case(
        &mut self,
        bench: &BenchFile,
        case: &Point,
        arrays: &[Rc<Array>],
        needed: &HashSet<&String>,
    ) -> Result<Cast> {
        let mut cast = Cast::new();
        for tuned in bench.sweep.arms.iter().filter(|tuned| needed.contains(&tuned.name)) {
            let built = match self.build(bench, case, tuned, arrays) {
                Ok(None) => continue,
                Ok(Some(built)) => {
                    self.misfits.insert(tuned.arm, None);
                    built
                }
                Err(Error::Unsupported(why)) => {
                    // Its last line quotes the file, which a list of skipped arms has no room for.
                    let short = why.rsplit_once('\n').map_or(&*why, |(short, _)| short).to_owned();
                    self.misfits.entry(tuned.arm).or_insert(Some(why));
                    Err(Fault::Unsupported(short))
                }
                Err(error) => return Err(error),
            };
            cast.insert(tuned.name.clone(), built);
        }
        Ok(cast)
    }

    fn build(
        &mut self,
        bench: &BenchFile,
        case: &Point,
        tuned: &Tuned,
        arrays: &[Rc<Array>],
    ) -> Result<Option<Result<Blueprint, Fault>>> {
        let file = &bench.file;
        let Some(point) = bench.sweep.point(file, case, Some(tuned))? else { return Ok(None) };
        arm::build(
            Scope { file, point: &point },
            &file.schema.arm[tuned.arm],
            arrays,
            &mut self.reader,
            &mut self.interfaces,
        )
        .map(Some)
    }

    /// An arm that fits with no values at all is a mistake.
    pub fn finish(self) -> Result<()> {
        self.misfits.into_values().flatten().next().map_or(Ok(()), |why| Err(Error::Input(why)))
    }
}
