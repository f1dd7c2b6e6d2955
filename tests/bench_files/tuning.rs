//! `vkarms tune`. Nothing here depends on which right candidate is fastest.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};
use vkarms::results::Document;
use vkarms::tune::{Options, tune};

use crate::common::Expect;
use crate::verdicts::{COUNTING, DOUBLE};
use crate::{Project, each};

const PLAIN: &str = "[[arm]]\nname = \"plain\"\npass = [{ shader = \"spin.wgsl\", bind = [\"values\", \"hashes\"], threads = \"n\" }]";

fn spin() -> Project {
    Project::copy_of("tests/inputs/tune/spin")
}

impl Project {
    #[track_caller]
    fn tuned(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("tune bench.toml --json --iterations 6 {arguments}"))
            .exits(code)
            .json()
    }

    /// Runs a command that the program printed.
    fn pasted(&self, command: &Value) -> std::process::Command {
        let mut pasted = crate::common::vkarms("");
        pasted.current_dir(self.0.path());
        pasted.args(&shlex::split(command.as_str().unwrap()).unwrap()[1..]);
        pasted
    }
}

fn trials(record: &Value, case: usize) -> &[Value] {
    record["search"]["cases"][case]["trials"].as_array().unwrap()
}

/// The names of the first case's candidates that came to one of these fates.
fn with(record: &Value, fates: &[&str]) -> BTreeSet<String> {
    let chosen = trials(record, 0)
        .iter()
        .filter(|one| fates.iter().any(|fate| one["fate"] == *fate));
    chosen.map(|one| one["arm"].as_str().unwrap().into()).collect()
}

#[test]
fn a_combination_that_is_fastest_because_it_is_wrong_never_wins() {
    let project = spin();
    let record = project.tuned("--baseline waste=200,group=32,cheat=false", 0);
    let search = &record["search"];
    let best = &record["search"]["best"][0];
    assert_eq!([&search["space"], &search["tried"]], [13, 13]);
    let wrong = with(&record, &["wrong"]);
    assert!(wrong.len() == 6 && wrong.iter().all(|arm| arm.ends_with("cheat=true")), "{wrong:?}");
    assert!(each(&record, "arm").iter().all(|arm| !wrong.contains(arm)));
    assert_ne!(best["params"]["cheat"], true);

    // Only the last run is reported: every finalist has its samples, and a ratio to the baseline.
    let results = record["results"].as_array().unwrap();
    let baseline = "spin:waste=200:group=32:cheat=false";
    assert_eq!([&results[0]["arm"], &results[0]["checked_against"]], [baseline, "plain"]);
    assert!(results.iter().all(|result| result["samples_us"].as_array().unwrap().len() == 6));
    assert!(results[1..].iter().all(|result| result["ratio"]["baseline"] == baseline));
    assert_eq!(results[best["result"].as_u64().unwrap() as usize]["arm"], best["arm"]);

    let again = project
        .pasted(&best["command"])
        .args(["--iterations", "1", "--json"])
        .exits(0)
        .json();
    assert_eq!(each(&again, "arm").last().map(String::as_str), best["arm"].as_str());
    let first = trials(&record, 0).iter().find(|one| one["fate"] == "wrong").unwrap();
    assert!(project.pasted(&first["reproduce"]).exits(1).stdout.contains("hashes[63] is"));
}

#[test]
fn a_reference_that_is_only_a_candidate_is_named_and_doubted() {
    let project = spin()
        .edit("bench.toml", PLAIN, "")
        .edit("bench.toml", "[false, true]", "[true, false]");
    let project = project.edit("bench.toml", "[buffers]", "where = ['not cheat or waste == 400']\n[buffers]");
    let printed = project.run("tune bench.toml -p group=16 --iterations 6").exits(1).stdout;
    for phrase in [
        "The only reference is one of the candidates, spin:waste=400:group=16:cheat=true",
        "may be the wrong one",
    ] {
        assert!(printed.contains(phrase), "{printed}");
    }
    // What is in use today is trusted first.
    let record = project.tuned("-p group=16 --baseline waste=400,cheat=false", 0);
    assert_eq!(with(&record, &["wrong"]), ["spin:waste=400:group=16:cheat=true".to_owned()].into());
    assert_eq!(record["search"]["cases"][0]["reference_is_candidate"], true);
    project
        .pasted(&trials(&record, 0).iter().find(|one| one["fate"] == "wrong").unwrap()["reproduce"])
        .exits(1);
}

#[test]
fn a_wrong_baseline_is_a_failure_but_the_search_still_answers() {
    let record = spin().tuned("-p waste=100 -p group=16 --baseline spin:cheat=true", 1);
    assert_eq!(each(&record, "verdict")[0], "wrong");
    assert_ne!(record["search"]["best"][0]["params"]["cheat"], true);
    assert!(record["search"]["best"][0]["result"].is_u64());
}

#[test]
fn an_approximate_arm_is_searched_only_if_it_is_named() {
    let project = spin().edit("bench.toml", "name = \"spin\"", "name = \"spin\"\napproximate = true");
    assert_eq!(project.tuned("", 0)["search"]["space"], 1);
    assert_eq!(project.tuned("--arms spin --trials 1", 0)["search"]["space"], 12);
}

#[test]
#[cfg(target_os = "linux")]
fn candidates_that_do_not_compile_crash_or_hang_are_listed_and_the_search_goes_on() {
    let project = Project::faulty();
    let good = crate::glsl("layout(binding = 0) buffer O { uint o[]; }; void main() { o[0] = 7; }");
    project.write("good.comp", &good);
    project.write("other.comp", good.replace('7', "3 + 4"));
    project.write("broken.comp", good.replace('7', "seven"));
    project.write("hanging.comp", good.replace("o[0] = 7", "atomicOr(o[0], 0)"));
    project.write(
        "bench.toml",
        r#"params.file = ["broken.comp", "spec_threads.hlsl", "hanging.comp", "good.comp", "other.comp"]
        params.side = "60000 if file == 'hanging.comp' else 1"
        buffers.o = { type = "u32", count = 1, output = true, expect = 7 }
        arm = [{ name = "k", pass = [{ shader = "{file}", bind = ["o"], groups = ["side", "side"] }] }]"#,
    );
    let record = project.tuned("--timeout 4 -o saved.json", 0);
    let names = |files: &[&str]| files.iter().map(|file| format!("k:file={file}")).collect::<BTreeSet<_>>();
    assert_eq!(with(&record, &["skipped"]), names(&["broken.comp"]));
    assert_eq!(with(&record, &["failed"]), names(&["spec_threads.hlsl", "hanging.comp"]));
    assert_eq!(with(&record, &["timed", "dropped"]), names(&["good.comp", "other.comp"]));
    assert!(each(&record, "checked_against").iter().all(|against| against == "expect"));
    project
        .run("tune bench.toml -p file=broken.comp")
        .exits(2)
        .complains_of(&["can run", "seven"]);
    project
        .run("tune bench.toml -p file=spec_threads.hlsl")
        .exits(2)
        .complains_of(&["no candidate that was tried could run"]);
}

#[test]
fn an_arm_that_no_values_mend_is_a_mistake() {
    let project = spin().edit("bench.toml", "WASTE = ", "WASTED = ");
    project
        .run("tune bench.toml")
        .exits(2)
        .complains_of(&["no combination of arm spin", "WASTED"]);
    let list = (1..=1000).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let record = project.tuned(&format!("-p waste={list} --trials 4001"), 2);
    assert!(
        record["search"]["tried"].as_u64() < Some(1000) && record["warnings"].to_string().contains("gave up")
    );
}

#[test]
fn a_candidate_that_goes_wrong_while_it_is_timed_again_does_not_win() {
    // Its scratch counts its runs. The search makes fewer than 400, and the finalists' run more.
    let tiring = format!("{DOUBLE} if (i == 3) {{ {COUNTING} if (runs > 400) o[3] += 1; }}");
    let project = Project::of_arms(&[("plain", DOUBLE), ("tiring", &tiring)]);
    let mut command = project.run("tune bench.toml --iterations 500 --baseline tiring --json");
    let record = command.exits(1).json();
    assert_eq!(
        (with(&record, &["wrong"]), &record["search"]["best"][0]["arm"]),
        (["tiring".to_owned()].into(), &json!("plain"))
    );
}

#[test]
fn each_case_gets_its_own_best_and_its_share_of_the_trials() {
    let project = spin().edit("bench.toml", "[buffers]", "where = ['n == 64 or group == 32']\n[buffers]");
    let record = project.tuned("-p n=64,128 -p cheat=false --arms spin --trials 5", 0);
    assert_eq!([&record["search"]["space"], &record["search"]["tried"]], [9, 5]);
    assert_eq!([0, 1].map(|case| trials(&record, case).len()), [3, 2]);
    assert!(
        trials(&record, 1)
            .iter()
            .all(|one| one["arm"].as_str().unwrap().contains("group=32"))
    );
    assert_eq!(
        [0, 1].map(|case| record["search"]["best"][case]["case"].clone()),
        [json!({"n": 64}), json!({"n": 128})]
    );
}

#[test]
fn a_space_of_millions_is_counted_but_not_built() {
    let list = (1..=100).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let project = spin()
        .edit(
            "bench.toml",
            "[400, 200, 100]",
            &format!("'a + b + c'\na = [{list}]\nb = [{list}]\nc = [{list}]"),
        )
        .edit("bench.toml", "[buffers]", "where = ['a != b']\n[buffers]");
    let record = project.tuned("--trials 6", 0);
    assert_eq!([&record["search"]["space"], &record["search"]["tried"]], [4 * 990_000 + 1, 6]);
    project
        .pasted(&record["search"]["best"][0]["command"])
        .args(["--iterations", "1"])
        .exits(0);
    project
        .run("bench bench.toml")
        .exits(2)
        .complains_of(&["limit of", "vkarms tune"]);
    project
        .run(&format!("tune bench.toml -p group={list}"))
        .exits(2)
        .complains_of(&["limit of 20000000"]);
}

#[test]
fn a_saved_search_goes_on_but_only_for_its_own_kernel_and_device() {
    let project = spin();
    let first = project.tuned("--trials 4 --seed 7 -o saved.json", 0);
    let edited = |name: &str, from: &str, to: &str, words: &str| {
        let text = std::fs::read_to_string(project.path(name)).unwrap();
        assert!(text.contains(from), "no `{from}`");
        project.write(name, text.replacen(from, to, 1));
        project
            .run("tune bench.toml --resume saved.json")
            .exits(2)
            .complains_of(&["saved.json: ", words]);
        project.write(name, text);
    };
    edited("spin.wgsl", "747796405u", "747796407u", "another kernel");
    edited(
        "bench.toml",
        "\"hashes\"], threads = \"n\" }]",
        "\"hashes\"], threads = \"n + 16\" }]",
        "another kernel",
    );
    edited("bench.toml", "\"random\"", "\"sequence\"", "other data");
    edited("bench.toml", "output = true", "output = true, members = ['f32']", "other data");
    edited("bench.toml", "n = 64", "n = 128", "another kernel or case");
    edited("saved.json", "\"name\":\"llvmpipe", "\"name\":\"other", "another device");
    for (flag, words) in
        [("--seed 8", "--seed"), ("--cache cold", "--cache"), ("-p waste=1", "no candidate here")]
    {
        project
            .run(&format!("tune bench.toml --resume saved.json {flag}"))
            .exits(2)
            .complains_of(&[words]);
    }

    // A comment changes nothing, and a list may grow.
    let project = project.edit("spin.wgsl", "override WASTE", "// Rounds.\noverride WASTE").edit(
        "bench.toml",
        "[400,",
        "[300, 400,",
    );
    let second = project.tuned("--resume saved.json -o saved.json", 0);
    assert_eq!(
        [&second["search"]["tried"], &second["search"]["space"], &second["search"]["seed"]],
        [17, 17, 7]
    );
    assert_eq!(&trials(&second, 0)[..4], trials(&first, 0));
    assert_eq!(with(&second, &["timed", "dropped", "wrong"]).len(), 17);
}

/// Stops the search once it has tried this many.
struct Impatient(u64, AtomicU64);

impl vkarms::Progress for Impatient {
    fn advance(&self, done: u64, _total: u64, _doing: &str) {
        self.1.fetch_max(done, Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.1.load(Relaxed) >= self.0
    }
}

#[test]
fn the_library_stops_when_asked_with_a_winner_that_was_timed_again() {
    let project = spin();
    let mut options = Options::default();
    (options.file, options.checkpoint) = (project.path("bench.toml"), Some(project.path("saved.json")));
    let record = tune(&options, &Impatient(2, AtomicU64::new(0))).unwrap();
    assert_eq!(record.bench.stopped.as_deref(), Some("interrupted"));
    assert!(record.search.tried < 13 && record.search.best[0].result.is_some());
    // The checkpoint is from before the finalists, in case the process is killed during them.
    let Ok(Document::Tune(saved)) = Document::load(project.path("saved.json")) else { panic!() };
    assert_eq!((saved.search.tried, saved.search.best[0].result), (record.search.tried, None));
    options.resume = options.checkpoint.clone();
    assert_eq!(tune(&options, &()).unwrap().search.tried, 13);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_and_the_budget_give_the_best_so_far() {
    use rustix::process::{Pid, Signal, kill_process};
    let project = spin();
    let list = (1..=20_000).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let record = project.tuned(&format!("-p waste={list} --budget 2"), 0);
    assert!(record["search"]["tried"].as_u64() < record["search"]["space"].as_u64());
    assert!(record["search"]["best"][0]["result"].is_u64() && record["stopped"].is_null());

    // Nobody asks for this one to be saved.
    std::fs::create_dir(project.path("tmp")).unwrap();
    let mut command = project.run(&format!("tune bench.toml -p waste={list} --budget 1h --iterations 6"));
    let piped = std::process::Stdio::piped;
    let mut child = command
        .env("TMPDIR", project.path("tmp"))
        .stdout(piped())
        .stderr(piped())
        .spawn()
        .unwrap();
    let saved = || {
        project
            .path("tmp")
            .read_dir()
            .unwrap()
            .flatten()
            .map(|file| file.path())
            .find(|path| {
                path.extension().is_some_and(|ending| ending == "json") && Document::load(path).is_ok()
            })
    };
    while saved().is_none() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert!(stdout.contains("the finalists") && stdout.contains("stopped early"), "{stdout}");
    assert!(stderr.contains(&format!("--resume {}", saved().unwrap().display())), "{stderr}");
}

#[test]
fn bad_options_name_their_remedy() {
    let project = spin();
    project.run("verify bench.toml --arms plain -o other.json").exits(0);
    for (arguments, words) in [
        ("lights", "takes a bench file"),
        ("bench.toml --budget soon", "90s, 10m"),
        ("bench.toml --trials 0", "more than 0"),
        ("bench.toml --arms spun", "did you mean `spin`?"),
        ("bench.toml --baseline waste=100", "a value for `group`, `cheat` too"),
        ("bench.toml --resume other.json", "holds no search"),
    ] {
        project.run(&format!("tune {arguments}")).exits(2).complains_of(&[words]);
    }
    let project = project.edit("spin.wgsl", "var hash", "var hush");
    project
        .run("tune bench.toml")
        .exits(2)
        .complains_of(&["no reference is right and can run", "spin.wgsl"]);
}

#[test]
fn the_example_has_thousands_of_shapes_and_rejects_a_broken_one() {
    let project = Project::copy_of("docs/examples/matmul");
    let record = project.tuned("--trials 1 -p n=256 -o page.html", 0);
    assert_eq!(record["search"]["space"], 2097);
    let some = "-p n=64 -p BM=32,64 -p BN=64 -p BK=8 -p TM=4,8 -p TN=4 -p lanes=8 -p pad=1";
    let record = project.tuned(&format!("{some} --trials 5 -o page.md"), 0);
    assert_eq!(with(&record, &["timed", "dropped"]).len(), 5);
    let page = std::fs::read_to_string(project.path("page.md")).unwrap();
    for phrase in ["-DPREFETCH=", "THREADS=", "-p BN=64", "best-against-time-spent", "time-against-prefetch"]
    {
        assert!(page.replace('\\', "").contains(phrase), "no `{phrase}` in:\n{page}");
    }
    let project = project.edit("tiled.comp", "min(k + BK, n - BK)", "k");
    let record = project.tuned(&format!("{some} -p BM=64 -p TM=8"), 0);
    let wrong = with(&record, &["wrong"]);
    assert!(wrong.len() == 2 && wrong.iter().all(|arm| arm.contains("prefetch=true")), "{wrong:?}");
}

#[test]
#[cfg(unix)]
fn a_sweep_of_constants_compiles_its_source_once() {
    use std::os::unix::fs::PermissionsExt;
    let shader = r#"[vk::constant_id(0)] const uint K = 1; RWStructuredBuffer<uint> o;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { o[0] = min(K, 1); }"#;
    let bench = r#"params.k = [1, 2, 3, 4, 5, 6]
        buffers.o = { type = "u32", count = 1, output = true, expect = 1 }
        arm = [{ name = "a", pass = [{ shader = "k.slang", constants = { K = "k" }, bind = ["o"], groups = 1 }] }]"#;
    let counting = format!(
        "#!/bin/sh\necho \"$1\" >>calls\nexec '{}/slangc' \"$@\"",
        std::env::var("SLANG_BIN").unwrap()
    );
    let project = Project::new(&[("k.slang", shader), ("bench.toml", bench), ("slangc", &counting)]);
    std::fs::set_permissions(project.path("slangc"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.0.path().display(), std::env::var("PATH").unwrap());
    // Each worker remembers only its own builds, so with several the count would depend on which of them was free.
    let record = project
        .run("verify bench.toml --json")
        .env("PATH", path)
        .env("RAYON_NUM_THREADS", "1")
        .exits(0)
        .json();
    assert_eq!(each(&record, "verdict"), ["verified"; 6]);
    // One compile is for the driver, and one has lines for the check of hazards. Each runs slangc with and without -O0.
    let calls = std::fs::read_to_string(project.path("calls")).unwrap();
    assert_eq!(calls.matches("-lang").count(), 2 * 2, "{calls}");
}

#[test]
fn the_winners_own_values_cost_nothing_and_a_baseline_that_wins_is_named() {
    let project = spin().edit("bench.toml", PLAIN, "");
    let record = project.tuned("--param cheat=false --param waste=4000,200,0", 0);
    let best = &record["search"]["best"][0];
    let parameters = best["importance"].as_array().unwrap();
    assert_eq!(parameters.len(), 2);
    for parameter in parameters {
        let own = best["params"][parameter["parameter"].as_str().unwrap()].to_string();
        let values = parameter["values"].as_array().unwrap();
        assert_eq!(
            values.iter().find(|value| value["value"] == own).unwrap()["slowdown"],
            1.0,
            "{parameter}"
        );
    }
    // With one candidate, the winner is the baseline whatever the times.
    let alone =
        "tune bench.toml --iterations 2 --arms spin --param cheat=false --param waste=0 --param group=16";
    let shown = project.run(alone).env("COLUMNS", "400").exits(0).stdout;
    assert!(shown.contains("is the baseline: it wins"), "{shown}");
}
