//! The `fast` sort beside a peer library, across distributions, and inside the LBVH build.

use indexmap::{IndexMap, IndexSet};

use crate::results::{Bench, Cache, Case, Document, Measurement, Peer, PeerMethod};
use crate::table::{Cell, Table, figure};
use crate::words::{counted, peer_method, span};

/// The axes that a case of generated data can have and still be compared.
const AXES: [&str; 4] = ["count", "distribution", "values", "morton_bits"];

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let peers: Vec<_> = documents
        .iter()
        .filter_map(|document| if let Document::Peer(peer) = document { Some(peer) } else { None })
        .collect();
    let has_several_devices = peers.iter().any(|peer| peer.device != peers[0].device);
    let mut tables = Vec::new();
    for peer in peers {
        let first = tables.len();
        for on_compute_queue in [false, true] {
            let fullest = |suite| SortRun::fullest(documents, peer, on_compute_queue, suite);
            if let Some(sorts) = fullest("sort") {
                tables.extend([against_peer(&sorts, peer), across_distributions(&sorts, peer)]);
            }
            tables.extend(fullest("lbvh").map(|timed| builds(&timed, peer)));
        }
        if has_several_devices {
            tables[first..]
                .iter_mut()
                .for_each(|table| table.title += &format!(", on {}", peer.device));
        }
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// Whether a case of the sort has values, or one of the LBVH sorts its instances as values.
fn has_pairs(case: &Case) -> bool {
    case.get("values").or(case.get("morton_bits")).is_some()
}

/// What the peer sorted.
fn items(peer: &Peer) -> &'static str {
    if peer.results.iter().any(|each| has_pairs(&each.case)) { "pairs" } else { "keys" }
}

/// One run's timed results on generated data, from shaderc's code.
struct SortRun<'a> {
    bench: &'a Bench,
    results: Vec<(&'a Measurement, f64)>,
}

impl<'a> SortRun<'a> {
    /// The run on the peer's device and this kind of queue, with warm caches, that has the most results of a
    /// suite. A peer of pairs goes with pairs, and one of keys with keys.
    fn fullest(documents: &'a [Document], peer: &Peer, on_compute_queue: bool, suite: &str) -> Option<Self> {
        let wanted = |result: &&Measurement| {
            let plain = result.case.iter().all(|(axis, _)| AXES.contains(&axis));
            let is_alike = peer.results.iter().any(|each| has_pairs(&each.case) == has_pairs(&result.case));
            plain && is_alike && result.suite == suite && result.compiler == "shaderc"
        };
        let timed = |document: &'a Document| match document {
            Document::Bench(bench)
                if bench.device.name == peer.device
                    && bench.device.is_on_compute_queue() == on_compute_queue
                    && bench.conditions.cache == Cache::Warm =>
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
        self.results
            .iter()
            .filter(|(each, _)| each.arm == "fast")
            .map(|(each, time)| (&each.case, *time))
    }

    /// A table's title, which tells apart those of one page.
    fn title(&self, plain: &str) -> String {
        let pairs = self.fast().any(|(case, _)| has_pairs(case)).then_some(", with pairs");
        let queue = self.bench.device.is_on_compute_queue().then_some(", on the compute queue");
        [plain].into_iter().chain(pairs).chain(queue).collect()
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
    let rivals = peer
        .results
        .iter()
        .filter(|each| !each.is_wrong() && each.method == method.name && each.case == *case);
    rivals
        .filter_map(|each| Some((each.arm.as_str(), each.time.p10_us?)))
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

fn against_peer(sorts: &SortRun, peer: &Peer) -> Table {
    let counts = format!(">{}", items(peer));
    let columns =
        ["peer's method", &counts, "distribution", ">fast µs", "peer's best", ">its µs", ">fast ÷ best"];
    let mut table = Table::new(sorts.title(&format!("fast against {}", peer.library)), &columns);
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
        table.notes.push(peer_method(method));
    }
    table
        .notes
        .push(format!("{} The peer: {}, {}.", sorts.provenance(), peer.toolchain, peer.date));
    table
}

fn across_distributions(sorts: &SortRun, peer: &Peer) -> Table {
    let mut by_count: IndexMap<u64, IndexMap<&str, f64>> = IndexMap::new();
    for (case, time) in sorts.fast() {
        by_count
            .entry(case.number("count").unwrap_or_default())
            .or_default()
            .insert(case.text("distribution"), time);
    }
    by_count.retain(|_, times| times.len() > 1 && times.contains_key("random"));

    let names: IndexSet<&str> = by_count.values().flat_map(|times| times.keys().copied()).collect();
    let columns = [items(peer)]
        .into_iter()
        .chain(names.iter().copied())
        .chain(["slowest ÷ random"]);
    let columns = columns.map(|name| format!(">{name}"));
    let mut table = Table::new(sorts.title("fast on each distribution"), &columns.collect::<Vec<_>>());
    let mut worst = 0.0_f64;
    for (keys, times) in &by_count {
        let ratio = times.values().copied().fold(0.0, f64::max) / times["random"];
        worst = worst.max(ratio);
        let cells = names
            .iter()
            .map(|name| times.get(name).copied())
            .chain([Some(ratio)])
            .map(Cell::figure);
        table.rows.push([Cell::count(Some(*keys))].into_iter().chain(cells).collect());
    }
    table
        .lead
        .push(format!("The slowest distribution takes {worst:.2} times as long as random keys."));
    table.notes.push(sorts.provenance());
    table
}

fn builds(builds: &SortRun, peer: &Peer) -> Table {
    let columns = [">instances", "arm", ">dispatches", ">build µs", ">nodes visited per ray"];
    let mut columns = Vec::from(columns.map(String::from));
    let is_paired = builds.fast().any(|(case, _)| has_pairs(case));
    if is_paired {
        columns.push(">Morton bits".into());
        columns.extend(peer.methods.iter().map(|method| format!(">÷ peer's sort, {}", method.name)));
    }
    let mut table = Table::new(builds.title("The whole LBVH build, and what its sort is worth"), &columns);
    for (result, time) in builds
        .results
        .iter()
        .filter(|(each, _)| each.case.text("distribution") == "random")
    {
        let mut row = vec![
            Cell::count(result.case.number("count")),
            result.arm.as_str().into(),
            Cell::count(Some(result.dispatches as u64)),
            Cell::figure(Some(*time)),
            Cell::figure(result.metrics.get("nodes_per_ray").copied()),
        ];
        if is_paired {
            let sort = result.case.only(|axis| axis != "morton_bits").with("values", true);
            let ratio = |method| Cell::figure(best(peer, method, &sort).map(|(_, theirs)| time / theirs));
            row.push(Cell::count(result.case.number("morton_bits")));
            row.extend(peer.methods.iter().map(ratio));
        }
        table.rows.push(row);
    }
    let random = builds.fast().filter(|(case, _)| case.text("distribution") == "random");
    let largest = random
        .filter_map(|(case, time)| Some((case.number("count")?, time)))
        .max_by_key(|(count, _)| *count);
    table.lead.extend(
        largest.map(|(count, time)| {
            format!("fast builds the tree over {count} instances in {} µs.", figure(time))
        }),
    );
    table
        .notes
        .push(format!("{} The instances are at random positions.", builds.provenance()));
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Identity, PeerResult, Queue, Time, Verdict};

    fn case(count: u64, distribution: &str) -> Case {
        Case::default().with("count", count).with("distribution", distribution)
    }

    fn time(p10: f64) -> Time {
        Time { p10_us: Some(p10), ..Time::default() }
    }

    fn ours(suite: &str, case: Case, p10: f64) -> Measurement {
        let identity = Identity {
            suite: suite.into(),
            arm: "fast".into(),
            compiler: "shaderc".into(),
            case,
            ..Identity::default()
        };
        Measurement { identity, time: time(p10), ..Measurement::default() }
    }

    fn theirs(count: u64, p10: f64, is_right: bool) -> PeerResult {
        let identity = Identity { case: case(count, "random"), ..Identity::default() };
        let verdict = if is_right { Verdict::Verified } else { Verdict::Wrong };
        let measurement = Measurement { identity, verdict, time: time(p10), ..Measurement::default() };
        PeerResult { method: "single".into(), measurement }
    }

    fn peer(device: &str, results: Vec<PeerResult>) -> Document {
        let methods = vec![PeerMethod { name: "single".into(), ..PeerMethod::default() }];
        Document::Peer(Peer { device: device.into(), methods, results, ..Peer::default() })
    }

    /// Made-up results of `fast` on a device called "GPU", and of a peer on `peer_device`.
    fn leads(peer_device: &str) -> Vec<String> {
        let mut bench = Bench::default();
        bench.device.name = "GPU".into();
        bench.results = vec![
            ours("sort", case(1024, "random"), 4.0),
            ours("sort", case(1024, "sorted"), 8.0),
            ours("sort", case(4096, "random"), 5.0),
            ours("lbvh", case(16_384, "random"), 20.0),
        ];
        let results = vec![
            theirs(1024, 9.0, true),
            theirs(1024, 5.0, true),
            theirs(4096, 10.0, true),
            theirs(4096, 1.0, false),
        ];
        tables(&[Document::Bench(bench), peer(peer_device, results)])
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
    fn pairs_meet_only_pairs_and_each_queue_has_its_tables() {
        let pairs = case(99, "random").with("values", true);
        let boxes = case(99, "random").with("morton_bits", 30);
        let run = |queue, results| {
            let mut bench = Bench { results, ..Bench::default() };
            (bench.device.name, bench.device.queue) = ("GPU".into(), Some(queue));
            Document::Bench(bench)
        };
        let keys = [1, 2, 3].map(|count| ours("sort", case(count, "random"), 1.0));
        let mut theirs = theirs(0, 10.0, true);
        theirs.case = pairs.clone();
        let found = tables(&[
            run(Queue::Graphics, keys.into()),
            run(Queue::Graphics, vec![ours("sort", pairs.clone(), 9.0)]),
            run(Queue::Compute, vec![ours("sort", pairs, 7.0), ours("lbvh", boxes, 25.0)]),
            peer("GPU", vec![theirs]),
        ]);
        let [graphics, compute, build] = &found[..] else { panic!("{} tables", found.len()) };
        assert!(graphics.title.ends_with(", with pairs") && graphics.lead[0].contains("takes 0.90 times"));
        assert!(
            compute.title.ends_with("on the compute queue") && compute.lead[0].contains("takes 0.70 times")
        );
        assert_eq!(build.rows[0][5..].iter().map(|cell| &*cell.text).collect::<Vec<_>>(), ["30", "2.50"]);
    }

    #[test]
    fn times_from_different_devices_are_not_compared() {
        assert_eq!(leads("another GPU"), [""; 0]);
    }
}
