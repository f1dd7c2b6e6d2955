//! Builds each chosen arm in each case, and tells a combination that cannot run from a mistake in the file.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::BenchFile;
use super::arm::{self, Blueprint, Interfaces};
use super::data::Reader;
use super::formula::Point;
use super::schema::Scope;
use super::sweep::Tuned;
use super::workload::FileCase;
use crate::error::Fault;
use crate::{Error, Result};

/// Each arm that no condition rules out, or why it has no plan, which costs only that arm.
pub type Cast = HashMap<String, Result<Rc<Blueprint>, Fault>>;

pub struct Casting<'s, 'a, 'r> {
    pub reader: &'s mut Reader<'r>,
    interfaces: Interfaces<'s, 'a>,
    /// For each arm of the file, why its first combination did not fit, until one does.
    misfits: IndexMap<usize, Option<String>>,
    /// Whether a mistake costs only the combination that shows it. A search meets it late, with much to lose.
    pub forgives: bool,
}

impl<'s, 'a, 'r> Casting<'s, 'a, 'r> {
    pub fn new(reader: &'s mut Reader<'r>, interfaces: Interfaces<'s, 'a>) -> Self {
        Self { reader, interfaces, misfits: IndexMap::new(), forgives: false }
    }

    /// Gives a case these arms.
    pub fn case<'t>(
        &mut self,
        BenchFile { file, sweep, .. }: &BenchFile,
        case: &Point,
        arms: impl Iterator<Item = &'t Tuned>,
        workload: &mut FileCase,
    ) -> Result<()> {
        let points =
            arms.filter_map(|tuned| Some((tuned, sweep.point(file, case, Some(tuned)).transpose()?)));
        let points = Vec::from_iter(points);
        // Whatever is wrong with one of these shows below, when it is built.
        let recipes = |(tuned, point): &(&Tuned, Result<Point>)| {
            arm::recipes(Scope { file, point: point.as_ref().ok()? }, &file.schema.arm[tuned.arm]).ok()
        };
        self.interfaces.prepare(points.iter().filter_map(recipes).flatten());
        for (tuned, point) in points {
            let arm = &file.schema.arm[tuned.arm];
            let built = point.and_then(|point| {
                arm::build(
                    Scope { file, point: &point },
                    arm,
                    &workload.arrays,
                    self.reader,
                    &mut self.interfaces,
                )
            });
            let built = match built {
                Err(Error::Input(why)) if self.forgives => Err(Error::Unsupported(why)),
                other => other,
            };
            let built = match built {
                Ok(built) => {
                    self.misfits.insert(tuned.arm, None);
                    built.map(Rc::new)
                }
                Err(Error::Unsupported(why)) => {
                    // Its last line quotes the file, which a list of skipped arms has no room for.
                    let short = why.rsplit_once('\n').map_or(&*why, |(short, _)| short).to_owned();
                    self.misfits.entry(tuned.arm).or_insert(Some(why));
                    Err(Fault::Unsupported(short))
                }
                Err(error) => return Err(error),
            };
            workload.arms.insert(tuned.name.clone(), built);
            workload.approximate.extend(arm.approximate.then(|| tuned.name.clone()));
        }
        workload.notices = self.reader.notices.iter().cloned().collect();
        Ok(())
    }

    /// An arm that fits with no values at all is a mistake.
    pub fn finish(self) -> Result<()> {
        self.misfits.into_values().flatten().next().map_or(Ok(()), |why| Err(Error::Input(why)))
    }
}
