//! The tables of the study "Sorting against CUB": the `fast` sort beside a peer library, across distributions, and
//! inside the LBVH build. They are made from saved results.

use indexmap::{IndexMap, IndexSet};

use crate::results::{Bench, Cache, Case, Document, Measurement, Peer, PeerMethod};
use crate::table::{Cell, Table, figure};
use crate::words::{counted, peer_method, span};

/// The only axes that a case may have if the study is to compare it. Any other, such as `input` or `seed`,
/// excludes it.
const COMPARABLE_AXES: [&str; 4] = ["count", "distribution", "values", "morton_bits"];

/// Makes the study's tables for each peer record among the documents.
pub fn tables(documents: &[Document]) -> Vec<Table> {
    let mut peers = Vec::new();
    for document in documents {
        if let Document::Peer(peer) = document {
            peers.push(peer);
        }
    }
    let has_several_devices = peers.iter().any(|peer| peer.device != peers[0].device);

    let mut tables = Vec::new();
    for peer in peers {
        for mut table in tables_for_peer(documents, peer) {
            if has_several_devices {
                table.title += &format!(", on {}", peer.device);
            }
            tables.push(table);
        }
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// The tables for one peer record: those of the graphics queue, and then those of the compute queue.
fn tables_for_peer(documents: &[Document], peer: &Peer) -> Vec<Table> {
    let mut tables = Vec::new();
    for on_compute_queue in [false, true] {
        if let Some(sorts) = SortRun::fullest(documents, peer, on_compute_queue, "sort") {
            tables.push(peer_table(&sorts, peer));
            tables.push(distribution_table(&sorts, peer));
        }
        if let Some(builds) = SortRun::fullest(documents, peer, on_compute_queue, "lbvh") {
            tables.push(build_table(&builds, peer));
        }
    }
    tables
}

/// Whether a case sorts pairs: a sort with values, or an LBVH build that sorts its instances as values.
fn has_pairs(case: &Case) -> bool {
    case.get("values").is_some() || case.get("morton_bits").is_some()
}

/// What the peer sorted, as a column's name.
fn sorted_items(peer: &Peer) -> &'static str {
    if peer.results.iter().any(|result| has_pairs(&result.case)) { "pairs" } else { "keys" }
}

/// The results of one `bench` run and one suite that can be compared with a peer's.
struct SortRun<'a> {
    bench: &'a Bench,
    /// Each timed result with its p10 in µs.
    results: Vec<(&'a Measurement, f64)>,
}

impl<'a> SortRun<'a> {
    /// Finds the run that has the most results of `fast` in a suite, among those with warm caches on the peer's
    /// device and this kind of queue.
    fn fullest(documents: &'a [Document], peer: &Peer, on_compute_queue: bool, suite: &str) -> Option<Self> {
        let mut runs = Vec::new();
        for document in documents {
            if let Document::Bench(bench) = document
                && bench.device.name == peer.device
                && bench.device.is_on_compute_queue() == on_compute_queue
                && !bench.has_several_places()
                && bench.conditions.cache == Cache::Warm
            {
                runs.push(Self::new(bench, peer, suite));
            }
        }
        runs.into_iter().max_by_key(|run| run.fast_times().count())
    }

    /// Keeps a suite's timed results on generated data, from shaderc's code. It keeps pairs only if the peer sorted
    /// pairs, and keys alone only if the peer sorted keys alone.
    fn new(bench: &'a Bench, peer: &Peer, suite: &str) -> Self {
        let is_comparable = |result: &Measurement| {
            let has_comparable_axes = result.case.iter().all(|(axis, _)| COMPARABLE_AXES.contains(&axis));
            let sorts_same_items = peer
                .results
                .iter()
                .any(|theirs| has_pairs(&theirs.case) == has_pairs(&result.case));
            has_comparable_axes && sorts_same_items && result.suite == suite && result.compiler == "shaderc"
        };
        let results = bench
            .results
            .iter()
            .filter(|result| is_comparable(result))
            .filter_map(|result| Some((result, result.time.p10_us?)))
            .collect();
        Self { bench, results }
    }

    /// Each case that the arm `fast` ran, with its p10 in µs.
    fn fast_times(&self) -> impl Iterator<Item = (&'a Case, f64)> {
        self.results
            .iter()
            .filter(|(result, _)| result.arm == "fast")
            .map(|(result, time)| (&result.case, *time))
    }

    fn has_pairs(&self) -> bool {
        self.fast_times().any(|(case, _)| has_pairs(case))
    }

    /// A table's title, with what tells this run from the others on a page.
    fn title(&self, subject: &str) -> String {
        let mut title = subject.to_owned();
        if self.has_pairs() {
            title += ", with pairs";
        }
        if self.bench.device.is_on_compute_queue() {
            title += ", on the compute queue";
        }
        title
    }

    /// The note that says where and how the run was measured.
    fn provenance(&self) -> String {
        format!(
            "Measured on {}, {}. Times are the p10 in µs, with warm caches.",
            self.bench.device, self.bench.date
        )
    }
}

/// The name and the p10 of the peer's quickest right algorithm in a case, when timed by `method`.
fn peers_best<'a>(peer: &'a Peer, method: &PeerMethod, case: &Case) -> Option<(&'a str, f64)> {
    peer.results
        .iter()
        .filter(|result| !result.is_wrong() && result.method == method.name && result.case == *case)
        .filter_map(|result| Some((result.arm.as_str(), result.time.p10_us?)))
        .min_by(|(_, left), (_, right)| left.total_cmp(right))
}

/// `fast` beside the peer's best, for each case and each of the peer's methods of timing.
fn peer_table(sorts: &SortRun, peer: &Peer) -> Table {
    let count_column = format!(">{}", sorted_items(peer));
    let columns = [
        "peer's method",
        &count_column,
        "distribution",
        ">fast µs",
        "peer's best",
        ">its µs",
        ">fast ÷ best",
    ];
    let mut table = Table::new(sorts.title(&format!("fast against {}", peer.library)), &columns);

    for method in &peer.methods {
        let mut ratios = Vec::new();
        for (case, time) in sorts.fast_times() {
            let Some((rival, rival_time)) = peers_best(peer, method, case) else { continue };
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

/// The time of `fast` with a row for each count and a column for each distribution.
fn distribution_table(sorts: &SortRun, peer: &Peer) -> Table {
    let mut times_by_count: IndexMap<u64, IndexMap<&str, f64>> = IndexMap::new();
    for (case, time) in sorts.fast_times() {
        let count = case.number("count").unwrap_or_default();
        times_by_count.entry(count).or_default().insert(case.text("distribution"), time);
    }
    times_by_count.retain(|_, times| times.len() > 1 && times.contains_key("random"));
    let distributions: IndexSet<&str> =
        times_by_count.values().flat_map(|times| times.keys().copied()).collect();

    let mut columns = vec![format!(">{}", sorted_items(peer))];
    columns.extend(distributions.iter().map(|name| format!(">{name}")));
    columns.push(">slowest ÷ random".into());
    let mut table = Table::new(sorts.title("fast on each distribution"), &columns);

    let mut worst_ratio = 0.0_f64;
    for (&count, times) in &times_by_count {
        let slowest = times.values().copied().fold(0.0, f64::max);
        let ratio = slowest / times["random"];
        worst_ratio = worst_ratio.max(ratio);

        let mut row = vec![Cell::count(Some(count))];
        row.extend(distributions.iter().map(|name| Cell::figure(times.get(name).copied())));
        row.push(Cell::figure(Some(ratio)));
        table.rows.push(row);
    }

    table
        .lead
        .push(format!("The slowest distribution takes {worst_ratio:.2} times as long as random keys."));
    table.notes.push(sorts.provenance());
    table
}

/// Each arm's whole LBVH build over random instances. A build that sorts pairs is also set against the peer's sort
/// of as many pairs.
fn build_table(builds: &SortRun, peer: &Peer) -> Table {
    let mut columns = [">instances", "arm", ">dispatches", ">build µs", ">nodes visited per ray"]
        .map(String::from)
        .to_vec();
    let sorts_pairs = builds.has_pairs();
    if sorts_pairs {
        columns.push(">Morton bits".into());
        columns.extend(peer.methods.iter().map(|method| format!(">÷ peer's sort, {}", method.name)));
    }
    let mut table = Table::new(builds.title("The whole LBVH build, and what its sort is worth"), &columns);

    let is_random = |case: &Case| case.text("distribution") == "random";
    for &(result, time) in builds.results.iter().filter(|(result, _)| is_random(&result.case)) {
        let mut row = vec![
            Cell::count(result.case.number("count")),
            result.arm.as_str().into(),
            Cell::count(Some(result.dispatches as u64)),
            Cell::figure(Some(time)),
            Cell::figure(result.metrics.get("nodes_per_ray").copied()),
        ];
        if sorts_pairs {
            row.push(Cell::count(result.case.number("morton_bits")));
            let sort_case = result.case.only(|axis| axis != "morton_bits").with("values", true);
            for method in &peer.methods {
                let best = peers_best(peer, method, &sort_case);
                row.push(Cell::figure(best.map(|(_, peer_time)| time / peer_time)));
            }
        }
        table.rows.push(row);
    }

    let largest = builds
        .fast_times()
        .filter(|(case, _)| is_random(case))
        .filter_map(|(case, time)| Some((case.number("count")?, time)))
        .max_by_key(|(count, _)| *count);
    if let Some((count, time)) = largest {
        table
            .lead
            .push(format!("fast builds the tree over {count} instances in {} µs.", figure(time)));
    }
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

    /// The tables' lead sentences for made-up results of `fast` on a device called "GPU", and of a peer on
    /// `peer_device`.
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
            bench.device.name = "GPU".into();
            bench.device.queue = Some(queue);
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
