//! Reads `table.toml`, which explains its fields.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::hardware;

static TABLE: LazyLock<TargetTable> =
    LazyLock::new(|| toml::from_str(include_str!("table.toml")).expect("a test reads it"));

/// What shops add to a card's name, and which leaves its chip's generation as it is.
const GRADES: [&str; 5] = ["xtx", "xt", "gre", "ti", "super"];

#[derive(Deserialize)]
struct TargetTable {
    driver: Vec<Driver>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Driver {
    pub id: i32,
    pub manifest: String,
    pub shim: String,
    pub variable: Option<String>,
    #[serde(default)]
    pub unpackaged: bool,
    targets: Vec<Gpu>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub name: String,
    #[serde(default)]
    pub chip: String,
    pub also: Vec<String>,
    #[serde(default)]
    pub stands_in: bool,
    #[serde(default)]
    pub null: bool,
    pub card: Option<(String, u32)>,
}

pub type TargetEntry = (&'static Driver, &'static Gpu);

impl Driver {
    pub fn is_radv(&self) -> bool {
        self.id == hardware::RADV
    }
}

impl Gpu {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.also).map(String::as_str)
    }

    /// Whether `all` takes it in. A stand-in would only repeat another target's rows, but the null device's list stays whole.
    pub fn is_listed(&self) -> bool {
        !self.stands_in || self.null
    }
}

pub fn all() -> impl Iterator<Item = TargetEntry> {
    TABLE
        .driver
        .iter()
        .flat_map(|driver| driver.targets.iter().map(move |gpu| (driver, gpu)))
}

/// A name without its spaces and punctuation, so that `Steam Deck` is `steamdeck`.
fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

pub fn find(name: &str) -> Option<TargetEntry> {
    let name = plain(name);
    let name = GRADES.iter().find_map(|grade| name.strip_suffix(grade)).unwrap_or(&name);
    all().find(|(_, gpu)| gpu.names().any(|known| plain(known) == name))
}

/// The name that is most like one that is unknown.
pub fn nearest(name: &str) -> Option<&'static str> {
    let names = all()
        .flat_map(|(_, gpu)| gpu.names())
        .map(|known| (strsim::levenshtein(&plain(known), &plain(name)), known));
    names
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= 2)
        .map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_its_own_target_and_every_amd_chip_has_a_model() {
        for (driver, gpu) in all() {
            assert!(
                gpu.names()
                    .all(|name| find(name).is_some_and(|(_, found)| found.name == gpu.name)),
                "{}",
                gpu.name
            );
            let model = |name| hardware::chip(name).map(|hardware| hardware.model);
            assert!(!driver.is_radv() || model(&gpu.name).is_some() && model(&gpu.name) == model(&gpu.chip));
        }
        let found =
            ["RX 9070 XT", "Steam-Deck", "NAVI31", "rtx3080ti"].map(|name| &*find(name).unwrap().1.name);
        assert_eq!(found, ["gfx1201", "vangogh", "gfx1100", "nvk-ampere"]);
    }
}
