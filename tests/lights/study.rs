//! Tightness, and the page that sets results beside the proposal's.

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::results;

#[test]
fn tightness_matches_an_independent_count_and_ranks_the_tests_as_the_proposal_does() {
    let document = vkarms("tightness --json").exits(0).json();
    let rows = results(&document);
    assert_eq!(rows[0]["case"]["seeds"], 20);
    let tests: Vec<_> = rows.iter().map(|row| &row["test"]).collect();
    assert_eq!(tests, ["A0", "A0fix", "UE", "A1", "A2-cone", "exact"]);
    assert!(rows.is_sorted_by(|a, b| a["pairs"].as_f64() > b["pairs"].as_f64()));
    assert!(rows.iter().all(|row| row["missed_pairs"] == 0));
    // Medians over 60 scenes, from a separate implementation of the same definitions.
    for (row, kind, median) in [
        (1, "point_pairs", 123_600.0),
        (1, "spot_pairs", 208_900.0),
        (3, "spot_pairs", 48_700.0),
        (4, "spot_pairs", 38_500.0),
    ] {
        assert!((rows[row][kind].as_f64().unwrap() / median - 1.0).abs() < 0.1, "{}", rows[row]);
    }
}

#[test]
fn tightness_counts_the_pairs_that_the_arms_store() {
    let case = "--resolution 320x200 --lights 200 --seed 5 --json";
    let counted = vkarms(&format!("tightness {case}")).exits(0).json();
    let stored = vkarms(&format!("verify lights --arms A0,A0fix,UE,A1,A2-cone {case}"))
        .exits(0)
        .json();
    assert_eq!(results(&stored).len(), 5);
    for (row, result) in results(&counted).iter().zip(results(&stored)) {
        let difference = (row["pairs"].as_f64().unwrap() - crate::metric(result, "pairs")).abs();
        assert!(difference <= crate::metric(result, "rounded_pairs"), "{row}");
    }
}

/// The page for a real run's record, relabelled as a GPU's and given the times that `time` makes up.
fn page(run: &Value, ablation: &str, time: impl Fn(&str, u64) -> f64) -> String {
    let mut run = run.clone();
    run["device"]["kind"] = "discrete".into();
    let mut relabelled = Vec::new();
    for (result, lights) in results(&run)
        .iter()
        .flat_map(|result| [1024, 4096].map(|lights| (result, lights)))
    {
        let mut result = result.clone();
        // The real ablation would run only without lights.
        if result["arm"] == "A0fix" {
            result["arm"] = ablation.into();
        }
        result["case"]["resolution"] = "1898x982".into();
        result["case"]["lights"] = lights.into();
        result["p10_us"] = time(result["arm"].as_str().unwrap(), lights).into();
        // The real times differ in every run, and a cell such as `| 7.12` would read as a claim's number.
        for measured in ["p50_us", "p90_us", "mean_us", "ratio"] {
            result[measured] = Value::Null;
        }
        relabelled.push(result);
    }
    run["results"] = json!(relabelled);
    let folder = tempfile::tempdir().unwrap();
    let [saved, page] = ["run.json", "page.md"].map(|name| folder.path().join(name));
    std::fs::write(&saved, run.to_string()).unwrap();
    vkarms("report").arg(&saved).arg("-o").arg(&page).exits(0);
    std::fs::read_to_string(page).unwrap()
}

#[test]
fn the_studys_verdicts_follow_the_figures() {
    let run = vkarms(
        "bench lights --arms A0,A0fix,A1,A2,A3,L1 --resolution 32x32 --lights 2 --iterations 2 --json",
    )
    .exits(0)
    .json();
    let claim =
        |page: &str, number: &str| page.lines().find(|line| line.starts_with(number)).unwrap().to_owned();

    let winning = page(&run, "A0-array", |arm, lights| if arm == "L1" { 50.0 } else { lights as f64 / 32.0 });
    assert!(claim(&winning, "| 5.").contains("| reproduced |"));
    assert!(claim(&winning, "| 3.").contains("| not testable on this device |"));
    assert!(!winning.contains("| 7.") && winning.contains("no data for 1, 2, 4, 6, 7."));
    assert!(winning.contains("L1 overtakes between 1024 and 4096 lights"));

    let losing = page(&run, "A0-array", |arm, _| if arm == "L1" { 50.0 } else { 10.0 });
    assert!(claim(&losing, "| 5.").contains("| not reproduced |"));
    assert!(losing.contains("L1 is never ahead"));
    assert!(!page(&run, "A0fix", |_, _| 10.0).contains("claim"), "a plain run cannot test the proposal");
}
