//! What the check of one arm found.

use super::leftovers::Leftovers;
use crate::plan::{HazardKind, Outputs};
use crate::results::{Coverage, Hazard, Location};

/// One mistake can make hundreds of lines race with each other.
const MOST_HAZARDS: usize = 20;

#[derive(Default)]
pub struct HazardReport {
    pub hazards: Vec<Hazard>,
    /// Reads out of bounds, or of memory that nobody wrote, which reach no output.
    pub notes: Vec<Hazard>,
    pub coverage: Coverage,
    pub leftovers: Leftovers,
    /// What a wrong arm computes with zero for whatever is undefined, and its stray writes skipped.
    pub outputs: Option<Outputs>,
}

impl HazardReport {
    /// That of an arm which could not be checked.
    pub fn failed(why: impl std::fmt::Display) -> Self {
        let mut examination = Self::default();
        examination.leave_unchecked(Location {
            label: format!("the whole arm, since {why}"),
            ..Location::default()
        });
        examination
    }

    /// Such an arm never runs as it is, since it might spoil other arms' data or hang the device.
    pub fn is_wrong(&self) -> bool {
        self.hazards.iter().any(|hazard| !hazard.accepted)
    }

    /// A read that races with a write may come before it, and then finds what nobody wrote.
    pub(super) fn drop_effects_of_races(&mut self) {
        let races = self.hazards.iter().filter(|hazard| hazard.kind == HazardKind::Race);
        let racy: Vec<Option<String>> = races.map(|race| race.variable.clone()).collect();
        for list in [&mut self.hazards, &mut self.notes] {
            list.retain(|hazard| {
                hazard.kind != HazardKind::Uninitialised || !racy.contains(&hazard.variable)
            });
        }
    }

    pub(super) fn note(&mut self, note: Hazard) {
        add_once(&mut self.notes, note);
    }

    pub(super) fn add(&mut self, hazard: Hazard) {
        add_once(&mut self.hazards, hazard);
    }

    pub(super) fn leave_unchecked(&mut self, location: Location) {
        let unchecked = &mut self.coverage.unchecked;
        if unchecked.len() < MOST_HAZARDS && !unchecked.contains(&location) {
            unchecked.push(location);
        }
    }
}

/// Adds a hazard unless the list has one on the same lines, or enough of its kind.
fn add_once(list: &mut Vec<Hazard>, hazard: Hazard) {
    let key = |hazard: &Hazard| {
        let mut places = [Some(hazard.place.clone()), hazard.other.as_ref().map(|other| other.place.clone())];
        // Every barrier behind one branch has the same cause.
        if hazard.kind == HazardKind::Barrier {
            places[0] = None;
        }
        places.sort();
        (hazard.message.clone(), places)
    };
    let alike = || list.iter().filter(|known| known.kind == hazard.kind);
    if alike().count() < MOST_HAZARDS && alike().all(|known| key(known) != key(&hazard)) {
        list.push(hazard);
    }
}
