//! The methods with which the comparisons fill in a [`Diff`]: its changes, totals and warnings.

use std::fmt::Display;

use crate::results::{Change, Device, Diff, Figure, Total};

/// One figure of a row that both runs have.
pub struct ComparedFigure {
    pub figure: Figure,
    /// Whether the figure really changed. A time that moved by no more than its noise did not.
    pub has_changed: bool,
}

impl Diff {
    /// Warns if the two runs' devices differ in name, driver or queue.
    pub(super) fn compare_devices(&mut self, old: &Device, new: &Device) {
        self.warn_if_different("device", &old.name, &new.name);
        self.warn_if_different("driver", old.driver_and_version(), new.driver_and_version());
        if let Some((old, new)) = old.queue.zip(new.queue) {
            self.warn_if_different("queue", old.name(), new.name());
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
        let warning = format!("the {condition} differs: {old} before, {new} now");
        if old != new && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Counts a row that both runs have, and lists it as a change if any of its figures changed.
    pub(super) fn add_compared_row(&mut self, name: String, figures: Vec<ComparedFigure>) {
        self.compared += 1;
        let figures: Vec<Figure> = figures
            .into_iter()
            .filter(|compared| compared.has_changed)
            .map(|compared| compared.figure)
            .collect();
        if !figures.is_empty() {
            let regression = figures.iter().any(|figure| figure.regression);
            self.changes
                .push(Change { name, regression, figures, error: None, is_new: false });
        }
    }

    /// Adds one row's figures to the totals.
    pub(super) fn add_to_totals(&mut self, figures: &[ComparedFigure]) {
        for ComparedFigure { figure, has_changed } in figures {
            let total = self.total_mut(figure.name);
            total.rows += 1;
            total.old += figure.old;
            total.new += figure.new;
            if *has_changed && figure.hurt {
                total.hurt += 1;
            } else if *has_changed {
                total.helped += 1;
            }
        }
    }

    /// The total of the figure with this name, which is added if it is not there yet.
    fn total_mut(&mut self, name: &'static str) -> &mut Total {
        match self.totals.iter().position(|total| total.name == name) {
            Some(index) => &mut self.totals[index],
            None => self.totals.push_mut(Total { name, ..Total::default() }),
        }
    }

    /// Fails the gate for a row of the old run that has become an error.
    pub(super) fn fail_old_row(&mut self, name: String, error: String) {
        self.compared += 1;
        self.changes.push(Change {
            name,
            regression: true,
            figures: Vec::new(),
            error: Some(error),
            is_new: false,
        });
    }

    /// Fails the gate for something that the old run has no row for.
    pub(super) fn fail(&mut self, name: String, error: String) {
        self.changes.push(Change {
            name,
            regression: true,
            figures: Vec::new(),
            error: Some(error),
            is_new: true,
        });
    }

    /// Fails a comparison that could pass only because rows are missing. The arguments say why the old and the new run
    /// stopped early, if they did.
    pub(super) fn check_completeness(&mut self, old_stopped: Option<&str>, new_stopped: Option<&str>) {
        if let Some(why) = old_stopped {
            self.warnings.push(format!("the old run stopped early: {why}"));
            if !self.added.is_empty() {
                let error = "it stopped early, so the added rows may not be new; run it again";
                self.fail("the old run".into(), error.into());
            }
        }
        if let Some(why) = new_stopped {
            self.warnings.push(format!("the new run stopped early: {why}"));
            for name in std::mem::take(&mut self.removed) {
                self.fail_old_row(name, "the new run stopped before it".into());
            }
            self.fail("the new run".into(), "it stopped early; run it again".into());
        }
        if self.compared == 0 {
            let problem = "no row is in both results, so nothing was compared";
            self.warnings.push(problem.into());
            self.fail(
                "the comparison".into(),
                format!("{problem}; give both runs the same paths and targets"),
            );
        }
    }
}
