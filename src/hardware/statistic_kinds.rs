//! What each of a driver's own statistics means for a comparison: its name in other releases, and which way is better.
//!
//! Mesa's `src/util/shader_stats.xml` says of which statistics more is better. As there, less is better of any other.

use serde_json::Value;

use crate::results::Better;

/// RADV's checksum of a shader's machine code and constant data.
pub const CODE_HASH_NAME: &str = "Hash";

/// Intel's former names, each with today's. Like all the names here, they are in lower case, since Mesa has changed the
/// case of others.
const RENAMED: [(&str, &str); 6] = [
    ("instruction count", "instructions"),
    ("send count", "sends"),
    ("loop count", "loops"),
    ("cycle count", "cycles"),
    ("spill count", "spills"),
    ("fill count", "fills"),
];

const MORE_IS_BETTER: [&str; 8] = [
    "subgroups per simd",
    "vopd",
    "max warps/sm",
    "max waves per core",
    "threads",
    "thread count",
    "vrt threads",
    "max dispatch width",
];

/// Choices, switches and limits of the hardware, which are neither costs nor gains.
const WITHOUT_DIRECTION: [&str; 10] = [
    "subgroup size",
    "dispatch width",
    "max polygons",
    "vrt size",
    "early preamble",
    "ldssizeperlocalworkgroup",
    "numphysicalvgprs",
    "numphysicalsgprs",
    "numavailablevgprs",
    "numavailablesgprs",
];

/// Each figure in common units, with the statistics from which `units` makes it.
const FIGURE_SOURCES: [(&str, &[&str]); 10] = [
    (
        "registers",
        &[
            "vgprs",
            "numusedvgprs",
            "register count",
            "number of gprs",
            "max live registers",
            "registers used",
            "half-registers used",
            "gprs",
        ],
    ),
    ("scalar_registers", &["sgprs", "numusedsgprs"]),
    ("spills", &["spilled vgprs", "spilled sgprs", "spills to memory", "spills"]),
    (
        "scratch_bytes",
        &[
            "scratch size",
            "scratchmemusageinbytes",
            "local memory size",
            "slm size",
            "scratch memory size",
            "scratch",
        ],
    ),
    ("scratch_stores", &["stp count"]),
    ("shared_bytes", &["lds size", "ldsusagesizeinbytes", "shared memory size", "workgroup memory size"]),
    ("code_bytes", &["code size", "binary size"]),
    ("instructions", &["instructions"]),
    ("cycles", &["latency", "static cycle count", "cycles", "alu"]),
    ("occupancy", &["subgroups per simd", "max warps/sm", "max waves per core", "threads"]),
];

/// The meaning of one of a driver's statistics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatisticKind {
    /// A name that is the same in every release of the driver.
    pub key: String,
    /// Which way is better. A statistic with no direction has no useful sum either.
    pub better: Option<Better>,
    /// The figure in common units that is made from it.
    pub figure: Option<&'static str>,
}

impl StatisticKind {
    /// The kind of the statistic with this name, or `None` for a hash, which measures nothing.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        if name.contains("hash") {
            return None;
        }
        let renamed = RENAMED.iter().find(|(former, _)| *former == name);
        let key = renamed.map_or(name.as_str(), |(_, current)| current);

        let better = if WITHOUT_DIRECTION.contains(&key) {
            None
        } else if MORE_IS_BETTER.contains(&key) {
            Some(Better::More)
        } else {
            Some(Better::Less)
        };
        let source = FIGURE_SOURCES.iter().find(|(_, sources)| sources.contains(&key));
        Some(Self { key: key.into(), better, figure: source.map(|(figure, _)| *figure) })
    }

    /// A value of this statistic as a number, in which true is 1.
    pub fn read(&self, value: &Value) -> Option<f64> {
        // NVIDIA's driver leaves junk in the bits above 31.
        if self.key == "local memory size" {
            return value.as_u64().map(|bytes| f64::from(bytes as u32));
        }
        value.as_f64().or(value.as_bool().map(f64::from))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kind(name: &str) -> StatisticKind {
        StatisticKind::of(name).unwrap()
    }

    #[test]
    fn a_statistic_keeps_its_kind_when_it_is_renamed() {
        assert_eq!(kind("SEND Count"), kind("SENDs"));
        assert_eq!(kind("Code Size"), kind("Code size"));
        assert_eq!(kind("Cycle Count").figure, Some("cycles"));
    }

    #[test]
    fn not_every_statistic_is_a_cost() {
        assert_eq!(StatisticKind::of("Driver pipeline hash"), None);
        assert_eq!(kind("Subgroups per SIMD").better, Some(Better::More));
        assert_eq!(kind("Early preamble").better, None);
        assert_eq!(kind("Not invented yet").better, Some(Better::Less));
        assert_eq!(kind("Local Memory Size").read(&json!(0x10_0000_0400u64)), Some(1024.0));
    }
}
