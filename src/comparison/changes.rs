//! The methods with which the comparisons fill in a [`Diff`]: its changes, totals and warnings.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::results::{Change, Device, Diff, Figure, StatisticChange, Sums, Total, Uncompared};
use crate::words::joined;

/// How a warning about the driver's variables starts.
pub const VARIABLES_WARNING: &str = "the driver's variables";

/// What a row is called, and the file under which a comment lists it.
#[derive(Clone)]
pub struct RowLabel {
    pub name: String,
    pub file: String,
}

impl RowLabel {
    /// The label of something that belongs to no file, such as a whole run.
    pub fn alone(name: String) -> Self {
        Self { file: name.clone(), name }
    }
}

/// How one row counts in the totals.
#[derive(Clone, Copy)]
pub struct RowShare {
    /// Whether the old figures are added. They are not if another stage of the same executable has added them.
    pub adds_old: bool,
    /// The same for the new figures.
    pub adds_new: bool,
    /// Whether any figure of the row changed.
    pub has_changed: bool,
}

impl RowShare {
    /// What the row adds to the sums of one figure. `hurt` is `None` if the figure did not move.
    pub fn sums(self, old: f64, new: f64, hurt: Option<bool>, is_uniform: bool) -> Sums {
        let old = if self.adds_old { old } else { 0.0 };
        let new = if self.adds_new { new } else { 0.0 };
        Sums {
            rows: 1,
            old,
            new,
            helped: usize::from(hurt == Some(false)),
            hurt: usize::from(hurt == Some(true)),
            changed_rows: usize::from(self.has_changed),
            changed_old: if self.has_changed { old } else { 0.0 },
            changed_new: if self.has_changed { new } else { 0.0 },
            has_own_moves: hurt.is_some() && !is_uniform,
        }
    }
}

/// One figure of a row that both runs have.
pub struct ComparedFigure {
    pub figure: Figure,
    /// Whether the figure really changed. A time that moved by no more than its noise did not.
    pub has_changed: bool,
    /// Whether it changed alike in every row.
    pub is_uniform: bool,
}

impl ComparedFigure {
    /// Whether the figure makes its row a changed one.
    pub fn is_listed(&self) -> bool {
        self.has_changed && (self.figure.regression || !self.is_uniform)
    }
}

impl Diff {
    /// Warns if the two runs' devices differ in name, driver, variables or queue.
    pub(super) fn compare_devices(&mut self, old: &Device, new: &Device) {
        self.warn_if_different("device", &old.name, &new.name);
        self.warn_if_different("driver", old.driver_and_version(), new.driver_and_version());
        if let Some((old, new)) = old.queue.zip(new.queue) {
            self.warn_if_different("queue", old.name(), new.name());
        }
        self.compare_variables(old, new);
    }

    /// Warns of the variables that can change a driver's output, if the two runs did not have the same.
    fn compare_variables(&mut self, old: &Device, new: &Device) {
        match (&old.variables, &new.variables) {
            (Some(old), Some(new)) => {
                let describe =
                    |value: Option<&String>| value.map_or("unset".into(), |text| format!("\"{text}\""));
                let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
                let mut differences = Vec::new();
                for name in names.into_iter().filter(|&name| old.get(name) != new.get(name)) {
                    let before = describe(old.get(name));
                    let now = describe(new.get(name));
                    differences.push(format!("{name} {before} before, {now} now"));
                }
                if !differences.is_empty() {
                    self.warn(format!("{VARIABLES_WARNING} differ: {}", differences.join("; ")));
                }
            }
            (Some(known), None) | (None, Some(known)) if !known.is_empty() => {
                let run = if old.variables.is_some() { "old" } else { "new" };
                let settings = joined(known.iter().map(|(name, value)| format!("{name}={value}")), " ");
                self.warn(format!(
                    "{VARIABLES_WARNING} may differ: the {run} run had {settings}, and the other recorded none"
                ));
            }
            _ => {}
        }
    }

    /// Adds a warning, unless it is there already.
    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Warns if the two runs were given a different `--wave`.
    pub(super) fn compare_subgroup_sizes(&mut self, old: Option<u32>, new: Option<u32>) {
        let describe = |size: Option<u32>| size.map_or("the default".into(), |size| size.to_string());
        self.warn_if_different("subgroup size (--wave)", describe(old), describe(new));
    }

    /// Warns, once, if a condition of the two runs differs.
    pub(super) fn warn_if_different(&mut self, condition: &str, old: impl Display, new: impl Display) {
        let old = old.to_string();
        let new = new.to_string();
        if old != new {
            self.warn(format!("the {condition} differs: {old} before, {new} now"));
        }
    }

    /// Counts a row that both runs have, and lists it as a change if any of its figures changed. `statistics` has only
    /// those that changed.
    pub(super) fn add_compared_row(
        &mut self,
        RowLabel { name, file }: RowLabel,
        figures: Vec<ComparedFigure>,
        statistics: Vec<StatisticChange>,
        share: RowShare,
    ) {
        self.compared += 1;
        let listed = figures.into_iter().filter(ComparedFigure::is_listed);
        let figures: Vec<Figure> = listed.map(|compared| compared.figure).collect();
        if !figures.is_empty() || !statistics.is_empty() {
            let regression = figures.iter().any(|figure| figure.regression);
            let is_repeat = !share.adds_old && !share.adds_new;
            self.changes.push(Change {
                name,
                file,
                regression,
                figures,
                statistics,
                is_repeat,
                ..Change::default()
            });
        }
    }

    /// Adds one row's figures to the totals.
    pub(super) fn add_to_totals(&mut self, figures: &[ComparedFigure], share: RowShare) {
        for ComparedFigure { figure, has_changed, is_uniform } in figures {
            let sums = share.sums(figure.old, figure.new, has_changed.then_some(figure.hurt), *is_uniform);
            self.total_mut(figure.name).add(&sums);
        }
    }

    /// The total of the figure with this name, which is added if it is not there yet.
    pub(super) fn total_mut(&mut self, name: &'static str) -> &mut Total {
        match self.totals.iter().position(|total| total.name == name) {
            Some(index) => &mut self.totals[index],
            None => self.totals.push_mut(Total { name, ..Total::default() }),
        }
    }

    /// Notes something that has no figures to compare, and does not fail the gate.
    pub(super) fn leave_uncompared(&mut self, name: String, reason: String) {
        self.uncompared.push(Uncompared { name, reason });
    }

    /// Fails the gate for a row of the old run that has become an error.
    pub(super) fn fail_old_row(&mut self, RowLabel { name, file }: RowLabel, error: String) {
        self.compared += 1;
        self.changes
            .push(Change { name, file, regression: true, error: Some(error), ..Change::default() });
    }

    /// Fails the gate for something that the old run has no row for.
    pub(super) fn fail(&mut self, RowLabel { name, file }: RowLabel, error: String) {
        let error = Some(error);
        self.changes
            .push(Change { name, file, regression: true, error, is_new: true, ..Change::default() });
    }

    /// Fails a comparison that could pass only because rows are missing. The arguments say why the old and the new run
    /// stopped early, if they did.
    pub(super) fn check_completeness(&mut self, old_stopped: Option<&str>, new_stopped: Option<&str>) {
        if let Some(why) = old_stopped {
            self.warnings.push(format!("the old run stopped early: {why}"));
            if !self.added.is_empty() {
                let error = "it stopped early, so the added rows may not be new; run it again";
                self.fail(RowLabel::alone("the old run".into()), error.into());
            }
        }
        if let Some(why) = new_stopped {
            self.warnings.push(format!("the new run stopped early: {why}"));
            for name in std::mem::take(&mut self.removed) {
                self.fail_old_row(RowLabel::alone(name), "the new run stopped before it".into());
            }
            self.fail(RowLabel::alone("the new run".into()), "it stopped early; run it again".into());
        }
        if self.compared == 0 {
            let problem = "no row is in both results, so nothing was compared";
            self.warnings.push(problem.into());
            self.fail(
                RowLabel::alone("the comparison".into()),
                format!("{problem}; give both runs the same paths and targets"),
            );
        }
    }
}
