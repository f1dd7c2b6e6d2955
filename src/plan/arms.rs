//! What an arm is called, and which arms a case has.

use serde::{Deserialize, Serialize};

use super::{Case, Workload};

/// One arm, with a value for each parameter that is swept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ArmId {
    /// The arm's name and parameters in one word, such as `tiled:tile=16`. No two arms of a case have the same word.
    pub arm: String,
    /// The arm's name alone, such as `tiled`.
    pub name: String,
    /// The value of each swept parameter.
    pub params: Case,
}

impl ArmId {
    /// An arm with no parameters.
    pub(crate) fn plain(name: &str) -> Self {
        Self { arm: name.into(), name: name.into(), params: Case::default() }
    }

    /// Whether a user who types `typed` means this arm. `tiled` means `tiled:tile=8` and every other combination.
    pub(crate) fn answers_to(&self, typed: &str) -> bool {
        let typed = typed.trim().to_lowercase();
        self.arm.to_lowercase() == typed || self.name.to_lowercase() == typed
    }
}

/// One case, and the arms that were chosen for it.
pub struct CaseArms<W: ?Sized = dyn Workload> {
    pub workload: Box<W>,
    /// The arms, in the order in which they were chosen.
    pub arms: Vec<ArmId>,
    /// The arms that may be the reference, whether they were chosen or not. The first one that can run is used.
    pub references: Vec<ArmId>,
}

impl<W: Workload + 'static> CaseArms<W> {
    /// The same case, with its workload as a trait object.
    pub fn into_dyn(self) -> CaseArms {
        CaseArms { workload: self.workload, arms: self.arms, references: self.references }
    }
}
