//! Pairs the driver's own statistics of an old and a new row, and sums them over the rows of one target.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::changes::RowShare;
use crate::hardware::StatisticKind;
use crate::results::{
    Better, Diff, OneSidedStatistic, Pipeline, StatisticChange, StatisticTotal, Sums, UnsummedStatistic,
};

/// The name under which a row's subgroup size is compared, as if the driver gave it among its statistics.
const SUBGROUP_SIZE: &str = "Subgroup size";

/// A statistic under one of its names.
pub struct KnownStatistic {
    /// A number that is the same under each of its names.
    pub id: usize,
    pub name: Arc<str>,
    pub kind: StatisticKind,
}

/// A statistic that both rows have.
pub struct ComparedStatistic {
    pub statistic: Rc<KnownStatistic>,
    pub old: f64,
    pub new: f64,
    /// Whether it changed alike in every row.
    pub is_uniform: bool,
}

impl ComparedStatistic {
    /// Whether it got worse, if it moved and has a direction.
    fn hurt(&self) -> Option<bool> {
        let better = self.statistic.kind.better.filter(|_| self.old != self.new)?;
        Some((self.new > self.old) == (better == Better::Less))
    }

    /// The entry for the row's list of changes, if the statistic belongs there.
    pub fn to_change(&self) -> Option<StatisticChange> {
        (self.old != self.new && !self.is_uniform).then(|| StatisticChange {
            name: self.statistic.name.clone(),
            old: self.old,
            new: self.new,
            hurt: self.hurt(),
            figure: self.statistic.kind.figure,
        })
    }
}

/// A statistic of one row, and its value.
type StatisticValue = (Rc<KnownStatistic>, f64);

/// The statistics of an old and a new row.
#[derive(Default)]
pub struct PairedStatistics {
    pub both: Vec<ComparedStatistic>,
    only_old: Vec<StatisticValue>,
    only_new: Vec<StatisticValue>,
}

/// Reads the statistics of rows, and works out the meaning of each name only once.
#[derive(Default)]
pub struct StatisticReader<'a> {
    by_name: HashMap<&'a str, Option<Rc<KnownStatistic>>>,
    keys: IndexSet<String>,
}

impl<'a> StatisticReader<'a> {
    /// Pairs the statistics of two rows of the same driver, in the new row's order.
    pub fn pair(&mut self, old: &'a Pipeline, new: &'a Pipeline) -> PairedStatistics {
        if old.raw.is_empty() || new.raw.is_empty() {
            return PairedStatistics::default();
        }
        let mut paired = PairedStatistics { only_old: self.read(old), ..PairedStatistics::default() };
        for (statistic, new) in self.read(new) {
            match paired.only_old.iter().position(|(other, _)| other.id == statistic.id) {
                Some(index) => {
                    let (_, old) = paired.only_old.remove(index);
                    paired.both.push(ComparedStatistic { statistic, old, new, is_uniform: false });
                }
                None => paired.only_new.push((statistic, new)),
            }
        }
        paired
    }

    fn read(&mut self, row: &'a Pipeline) -> Vec<StatisticValue> {
        let subgroup_size = row.subgroup_size.map(serde_json::Value::from);
        let given = row.raw.iter().map(|(name, value)| (name.as_str(), value));
        let mut values: Vec<StatisticValue> = Vec::new();
        for (name, value) in given.chain(subgroup_size.iter().map(|size| (SUBGROUP_SIZE, size))) {
            if let Some(statistic) = self.look_up(name)
                && let Some(number) = statistic.kind.read(value)
                && values.iter().all(|(earlier, _)| earlier.id != statistic.id)
            {
                values.push((statistic, number));
            }
        }
        values
    }

    fn look_up(&mut self, name: &'a str) -> Option<Rc<KnownStatistic>> {
        let known = self.by_name.entry(name).or_insert_with(|| {
            let kind = StatisticKind::of(name)?;
            let (id, _) = self.keys.insert_full(kind.key.clone());
            Some(Rc::new(KnownStatistic { id, name: name.into(), kind }))
        });
        known.clone()
    }
}

/// What is known of one statistic over the rows so far.
struct StatisticTally {
    statistic: Rc<KnownStatistic>,
    sums: Sums,
    /// The rows in which it differs, unless it does so alike in all.
    differing_rows: usize,
    /// Its sum over the rows in which only the old run has it.
    only_old: Option<f64>,
    only_new: Option<f64>,
}

/// The statistics of one target's rows, by their ids.
#[derive(Default)]
pub struct TargetTally(IndexMap<usize, StatisticTally>);

impl TargetTally {
    pub fn add(&mut self, statistics: &PairedStatistics, share: RowShare) {
        for compared in &statistics.both {
            let tally = self.tally_mut(&compared.statistic);
            tally
                .sums
                .add(&share.sums(compared.old, compared.new, compared.hurt(), compared.is_uniform));
            tally.differing_rows += usize::from(compared.old != compared.new && !compared.is_uniform);
        }
        for (statistic, value) in statistics.only_old.iter().filter(|_| share.adds_old) {
            *self.tally_mut(statistic).only_old.get_or_insert(0.0) += value;
        }
        for (statistic, value) in statistics.only_new.iter().filter(|_| share.adds_new) {
            *self.tally_mut(statistic).only_new.get_or_insert(0.0) += value;
        }
    }

    fn tally_mut(&mut self, statistic: &Rc<KnownStatistic>) -> &mut StatisticTally {
        self.0.entry(statistic.id).or_insert_with(|| StatisticTally {
            statistic: statistic.clone(),
            sums: Sums::default(),
            differing_rows: 0,
            only_old: None,
            only_new: None,
        })
    }

    /// Writes the totals into the comparison.
    pub fn finish(self, diff: &mut Diff, target: &str) {
        for tally in self.0.into_values() {
            let StatisticKind { better, figure, .. } = tally.statistic.kind;
            let name = || tally.statistic.name.to_string();
            match better {
                Some(better) if tally.sums.rows > 0 => {
                    let sums = tally.sums;
                    diff.statistics.push(StatisticTotal {
                        target: target.into(),
                        name: name(),
                        better,
                        figure,
                        sums,
                    });
                }
                None if tally.differing_rows > 0 => {
                    let rows = tally.differing_rows;
                    diff.unsummed
                        .push(UnsummedStatistic { target: target.into(), name: name(), rows });
                }
                _ => {}
            }
            for (is_new, sum) in [(false, tally.only_old), (true, tally.only_new)] {
                if sum.is_some() {
                    let sum = sum.filter(|_| better.is_some());
                    diff.one_sided.push(OneSidedStatistic {
                        target: target.into(),
                        name: name(),
                        is_new,
                        sum,
                    });
                }
            }
        }
    }
}
