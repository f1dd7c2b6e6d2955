//! What the check of one arm for hazards found.

use super::leftovers::Leftovers;
use crate::plan::{HazardKind, Outputs};
use crate::results::{Coverage, Hazard, Location};

/// The most hazards of one kind that are kept. One mistake can make hundreds of lines race with each other.
const MAX_HAZARDS: usize = 20;

/// The hazards of one arm, and how much of the arm was checked.
#[derive(Default)]
pub struct HazardReport {
    pub hazards: Vec<Hazard>,
    /// Reads out of bounds, or of memory that nobody wrote, which reach no output.
    pub notes: Vec<Hazard>,
    pub coverage: Coverage,
    pub leftovers: Leftovers,
    /// The outputs of a wrong arm, from a run with zero for whatever is undefined and with its stray writes
    /// skipped.
    pub outputs: Option<Outputs>,
}

impl HazardReport {
    /// The report of an arm that could not be checked at all.
    pub fn failed(why: impl std::fmt::Display) -> Self {
        let mut report = Self::default();
        report.leave_unchecked(Location {
            label: format!("the whole arm, since {why}"),
            ..Location::default()
        });
        report
    }

    /// Whether the arm has a hazard that it does not accept. Such an arm never runs uninstrumented, since it
    /// might spoil other arms' data or hang the device.
    pub fn is_wrong(&self) -> bool {
        self.hazards.iter().any(|hazard| !hazard.accepted)
    }

    /// Whether a hazard of this kind has been found.
    pub(super) fn has(&self, kind: HazardKind) -> bool {
        self.hazards.iter().any(|hazard| hazard.kind == kind)
    }

    /// Drops the uninitialised reads of variables that have a race. A read that races with a write may come before
    /// it, and then finds what nobody wrote.
    pub(super) fn drop_effects_of_races(&mut self) {
        let races = self.hazards.iter().filter(|hazard| hazard.kind == HazardKind::Race);
        let racy: Vec<Option<String>> = races.map(|race| race.variable.clone()).collect();
        for list in [&mut self.hazards, &mut self.notes] {
            list.retain(|hazard| {
                hazard.kind != HazardKind::Uninitialised || !racy.contains(&hazard.variable)
            });
        }
    }

    pub(super) fn add_note(&mut self, note: Hazard) {
        add_once(&mut self.notes, note);
    }

    pub(super) fn add(&mut self, hazard: Hazard) {
        add_once(&mut self.hazards, hazard);
    }

    /// Lists something that could not be checked.
    pub(super) fn leave_unchecked(&mut self, location: Location) {
        let unchecked = &mut self.coverage.unchecked;
        if unchecked.len() < MAX_HAZARDS && !unchecked.contains(&location) {
            unchecked.push(location);
        }
    }
}

/// Adds a hazard unless the list has one on the same lines, or enough of its kind.
fn add_once(list: &mut Vec<Hazard>, hazard: Hazard) {
    let key = |hazard: &Hazard| {
        // Every barrier behind one branch has the same cause, so only the branch's place counts.
        let place = if hazard.kind == HazardKind::Barrier { None } else { Some(hazard.place.clone()) };
        let other_place = hazard.other.as_ref().map(|other| other.place.clone());
        let mut places = [place, other_place];
        places.sort();
        (hazard.message.clone(), places)
    };
    let of_same_kind = || list.iter().filter(|known| known.kind == hazard.kind);
    let has_room = of_same_kind().count() < MAX_HAZARDS;
    if has_room && of_same_kind().all(|known| key(known) != key(&hazard)) {
        list.push(hazard);
    }
}
