//! The table of GPUs that Mesa compiles for without the card. It is read from `table.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::hardware;

static TABLE: LazyLock<TargetTable> =
    LazyLock::new(|| toml::from_str(include_str!("table.toml")).expect("a test reads it"));

/// Suffixes of a card's name that leave its chip's generation as it is, so that `RX 9070 XT` is found as
/// `rx9070`.
const GRADES: [&str; 5] = ["xtx", "xt", "gre", "ti", "super"];

#[derive(Deserialize)]
struct TargetTable {
    driver: Vec<Driver>,
}

/// One of Mesa's Vulkan drivers.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Driver {
    /// Its `VkDriverId`.
    pub id: i32,
    /// The start of its manifest's file name.
    pub manifest: String,
    /// The file name of its DRM shim, which stands in for the kernel's driver.
    pub shim: String,
    /// The environment variable that tells the shim which chip to be.
    pub variable: Option<String>,
    /// Whether users have to build the shim themselves.
    #[serde(default)]
    pub unpackaged: bool,
    targets: Vec<Gpu>,
}

/// A GPU that a driver can compile for.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub name: String,
    /// The value of the driver's `variable`.
    #[serde(default)]
    pub chip: String,
    /// The GPU's other names.
    pub also: Vec<String>,
    /// Whether the shim has no such chip, so that `chip` is its nearest relative.
    #[serde(default)]
    pub stands_in: bool,
    /// Whether the null device of RADV 22.3 has this GPU too.
    #[serde(default)]
    pub null: bool,
    /// The name and PCI id of a real card, where the shim's device has neither.
    pub card: Option<(String, u32)>,
}

/// A GPU of the table, with its driver.
#[derive(Clone, Copy)]
pub struct TargetEntry {
    pub driver: &'static Driver,
    pub gpu: &'static Gpu,
}

impl Driver {
    pub fn is_radv(&self) -> bool {
        self.id == hardware::RADV
    }
}

impl Gpu {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.also).map(String::as_str)
    }

    /// Whether the target `all` includes this GPU. A stand-in would only repeat another target's rows, but
    /// the null device's list stays whole.
    pub fn is_listed(&self) -> bool {
        !self.stands_in || self.null
    }
}

/// Every GPU of the table.
fn all() -> impl Iterator<Item = TargetEntry> {
    TABLE
        .driver
        .iter()
        .flat_map(|driver| driver.targets.iter().map(move |gpu| TargetEntry { driver, gpu }))
}

/// The GPUs that the target `all` may include.
pub fn listed() -> impl Iterator<Item = TargetEntry> {
    all().filter(|entry| entry.gpu.is_listed())
}

/// A name without its spaces and punctuation, so that `Steam Deck` is `steamdeck`.
fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// The GPU that has this among its names.
pub fn find(name: &str) -> Option<TargetEntry> {
    let name = normalise(name);
    let name = GRADES.iter().find_map(|grade| name.strip_suffix(grade)).unwrap_or(&name);
    all().find(|entry| entry.gpu.names().any(|known| normalise(known) == name))
}

/// The known name that is most like an unknown one, if it is within two edits.
pub fn nearest(name: &str) -> Option<&'static str> {
    let name = normalise(name);
    let distance = |known: &str| strsim::levenshtein(&normalise(known), &name);
    let nearest = all().flat_map(|entry| entry.gpu.names()).min_by_key(|known| distance(known))?;
    (distance(nearest) <= 2).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_its_own_target_and_every_amd_chip_has_a_model() {
        for TargetEntry { driver, gpu } in all() {
            assert!(
                gpu.names()
                    .all(|name| find(name).is_some_and(|found| found.gpu.name == gpu.name)),
                "{}",
                gpu.name
            );
            let model = |name| hardware::generation_of_chip(name).map(|hardware| hardware.model);
            assert!(!driver.is_radv() || model(&gpu.name).is_some() && model(&gpu.name) == model(&gpu.chip));
        }
        let found =
            ["RX 9070 XT", "Steam-Deck", "NAVI31", "rtx3080ti"].map(|name| &*find(name).unwrap().gpu.name);
        assert_eq!(found, ["gfx1201", "vangogh", "gfx1100", "nvk-ampere"]);
    }
}
