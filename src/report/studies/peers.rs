//! The `fast` sort beside a peer library, across distributions, and inside the LBVH build.

use indexmap::{IndexMap, IndexSet};

use crate::report::table::{Cell, Table, figure};
use crate::report::words::{counted, span};
use crate::results::{ArmResult, Bench, Cache, Case, Document, Peer, PeerMethod};

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let mut tables = Vec::new();
    for document in documents {
        let Document::Peer(peer) = document else { continue };
        if let Some(sorts) = Timed::fullest(documents, &peer.device, "sort") {
            tables.extend([against_peer(&sorts, peer), across_distributions(&sorts)]);
        }
        tables.extend(Timed::fullest(documents, &peer.device, "lbvh").as_ref().map(builds));
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// One run's timed results on generated data, from shaderc's code.
struct Timed<'a> {
    bench: &'a Bench,
    results: Vec<(&'a ArmResult, f64)>,
}

impl<'a> Timed<'a> {
    /// The run on this device, with warm caches, that has the most results of a suite.
    fn fullest(documents: &'a [Document], device: &str, suite: &str) -> Option<Self> {
        let wanted = |result: &&ArmResult| {
            let plain = result.case.iter().map(|(axis, _)| axis).eq(["count", "distribution"]);
            plain && result.suite == suite && result.compiler == "shaderc"
        };
        let timed = |document: &'a Document| match document {
            Document::Bench(bench)
                if bench.device.name == device && bench.conditions.cache == Cache::Warm =>
            {
                let results = bench.results.iter().filter(wanted);
                Some(Self {
                    bench,
                    results: results.filter_map(|each| Some((each, each.time.p10_us?))).collect(),
                })
            }
            _ => None,
        };
        documents.iter().filter_map(timed).max_by_key(|timed| timed.fast().count())
    }

    fn fast(&self) -> impl Iterator<Item = (&'a Case, f64)> {
        self.results.iter().filter(|(each, _)| each.arm == "fast").map(|(each, time)| (&each.case, *time))
    }

    fn provenance(&self) -> String {
        format!(
            "Measured on {}, {}. Times are the p10 in µs, with warm caches.",
            self.bench.device, self.bench.date
        )
    }
}

/// The peer's quickest algorithm in a case.
fn best<'a>(peer: &'a Peer, method: &PeerMethod, case: &Case) -> Option<(&'a str, f64)> {
    let rivals =
        peer.results.iter().filter(|each| each.verified && each.method == method.name && each.case == *case);
    rivals.filter_map(|each| Some((each.arm.as_str(), each.time.p10_us?))).min_by(|a, b| a.1.total_cmp(&b.1))
}

fn against_peer(sorts: &Timed, peer: &Peer) -> Table {
    let columns =
        ["peer's method", ">keys", "distribution", ">fast µs", "peer's best", ">its µs", ">fast ÷ best"];
    let mut table = Table::new(format!("fast against {}", peer.library), &columns);
    for method in &peer.methods {
        let mut ratios = Vec::new();
        for (case, time) in sorts.fast() {
            let Some((rival, rival_time)) = best(peer, method, case) else { continue };
            let ratio = time / rival_time;
            table.rows.push(vec![
                method.name.as_str().into(),
                Cell::count(case.number("count")),
                case.text("distribution").into(),
                Cell::figure(Some(time)),
                rival.into(),
                Cell::figure(Some(rival_time)),
                Cell::figure(Some(ratio)),
            ]);
            ratios.push(ratio);
        }
        if !ratios.is_empty() {
            table.lead.push(format!(
                "With the peer timed as \"{}\", fast takes {} times its best in {}.",
                method.name,
                span(ratios.iter().copied(), |ratio| format!("{ratio:.2}")),
                counted(ratios.len(), "case")
            ));
        }
        table.notes.push(method.explained());
    }
    table.notes.push(format!("{} The peer: {}, {}.", sorts.provenance(), peer.toolchain, peer.date));
    table
}

fn across_distributions(sorts: &Timed) -> Table {
    let mut by_count: IndexMap<u64, IndexMap<&str, f64>> = IndexMap::new();
    for (case, time) in sorts.fast() {
        by_count
            .entry(case.number("count").unwrap_or_default())
            .or_default()
            .insert(case.text("distribution"), time);
    }
    by_count.retain(|_, times| times.len() > 1 && times.contains_key("random"));

    let names: IndexSet<&str> = by_count.values().flat_map(|times| times.keys().copied()).collect();
    let columns = ["keys"].iter().chain(&names).chain(&["slowest ÷ random"]).map(|name| format!(">{name}"));
    let mut table = Table::new("fast on each distribution", &columns.collect::<Vec<_>>());
    let mut worst = 0.0_f64;
    for (keys, times) in &by_count {
        let ratio = times.values().copied().fold(0.0, f64::max) / times["random"];
        worst = worst.max(ratio);
        let cells = names.iter().map(|name| times.get(name).copied()).chain([Some(ratio)]).map(Cell::figure);
        table.rows.push([Cell::count(Some(*keys))].into_iter().chain(cells).collect());
    }
    table.lead.push(format!("The slowest distribution takes {worst:.2} times as long as random keys."));
    table.notes.push(sorts.provenance());
    table
}

fn builds(builds: &Timed) -> Table {
    let columns = [">instances", "arm", ">dispatches", ">build µs", ">nodes visited per ray"];
    let mut table = Table::new("The whole LBVH build, and what its sort is worth", &columns);
    for (result, time) in builds.results.iter().filter(|(each, _)| each.case.text("distribution") == "random")
    {
        table.rows.push(vec![
            Cell::count(result.case.number("count")),
            result.arm.as_str().into(),
            Cell::count(Some(result.dispatches as u64)),
            Cell::figure(Some(*time)),
            Cell::figure(result.metrics.get("nodes_per_ray").copied()),
        ]);
    }
    let random = builds.fast().filter(|(case, _)| case.text("distribution") == "random");
    let largest =
        random.filter_map(|(case, time)| Some((case.number("count")?, time))).max_by_key(|(count, _)| *count);
    table.lead.extend(
        largest.map(|(count, time)| {
            format!("fast builds the tree over {count} instances in {} µs.", figure(time))
        }),
    );
    table.notes.push(format!("{} The instances are at random positions.", builds.provenance()));
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{PeerResult, Time};

    fn case(count: u64, distribution: &str) -> Case {
        Case::default().with("count", count).with("distribution", distribution)
    }

    fn time(p10: f64) -> Time {
        Time { p10_us: Some(p10), ..Time::default() }
    }

    /// Made-up results of `fast` on a device called "GPU", and of a peer on `peer_device`.
    fn leads(peer_device: &str) -> Vec<String> {
        let ours = |suite: &str, case, p10| ArmResult {
            suite: suite.into(),
            arm: "fast".into(),
            compiler: "shaderc".into(),
            case,
            time: time(p10),
            ..ArmResult::default()
        };
        let theirs = |count, p10, verified| PeerResult {
            case: case(count, "random"),
            method: "single".into(),
            verified,
            time: time(p10),
            ..PeerResult::default()
        };
        let mut bench = Bench::default();
        bench.device.name = "GPU".into();
        bench.results = vec![
            ours("sort", case(1024, "random"), 4.0),
            ours("sort", case(1024, "sorted"), 8.0),
            ours("sort", case(4096, "random"), 5.0),
            ours("lbvh", case(16_384, "random"), 20.0),
        ];
        let peer = Peer {
            device: peer_device.into(),
            methods: vec![PeerMethod { name: "single".into(), ..PeerMethod::default() }],
            results: vec![
                theirs(1024, 9.0, true),
                theirs(1024, 5.0, true),
                theirs(4096, 10.0, true),
                theirs(4096, 1.0, false),
            ],
            ..Peer::default()
        };
        tables(&[Document::Bench(bench), Document::Peer(peer)])
            .into_iter()
            .flat_map(|table| table.lead)
            .collect()
    }

    #[test]
    fn sentences_follow_the_figures() {
        let [peer, distributions, build] = leads("GPU").try_into().unwrap();
        assert!(peer.ends_with("fast takes 0.50 to 0.80 times its best in 2 cases."), "{peer}");
        assert!(distributions.contains("2.00 times"), "{distributions}");
        assert!(build.ends_with("16384 instances in 20.0 µs."), "{build}");
    }

    #[test]
    fn times_from_different_devices_are_not_compared() {
        assert_eq!(leads("another GPU"), [""; 0]);
    }
}
