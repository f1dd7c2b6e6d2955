use indexmap::IndexMap;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::comparison::{Thresholds, diff};
use crate::results::{Device, Document, Pipeline, Problem, Stats, Target};

/// The most characters that GitHub takes in a comment.
const GITHUB_LIMIT: usize = 65_536;

/// One side of a comparison in which every name and message has `text`. On the new side, each row fails, spills, is
/// removed, or changes in its statistics or only in its module.
fn run(text: &str, rows: usize, statistics: usize, is_new: bool) -> Document {
    let mut record = Stats::default();
    for index in 0..rows {
        let path = format!("{index}{text}");
        let target = format!("{}{text}", index % 7);
        let growth = if is_new && index % 5 < 2 { index as u64 + 1 } else { 0 };
        if is_new && index % 5 == 2 {
            record
                .errors
                .push(Problem { relative_path: Some(path.clone()), ..Problem::of_file(&path, &path) });
        }
        if is_new && matches!(index % 5, 2 | 3) {
            continue;
        }
        let statistic = |number| (format!("{number}{text}"), (u64::from(u32::MAX) * (growth + 1)).into());
        record.pipelines.push(Pipeline {
            relative_path: Some(path),
            target,
            spilled_registers: Some(if index % 5 == 0 { growth } else { 0 }),
            module_hash: Some(is_new.to_string()),
            default_constants: [(text.into(), text.into())].into(),
            raw: (0..statistics + usize::from(is_new))
                .map(statistic)
                .collect::<IndexMap<_, _>>()
                .into(),
            ..Pipeline::default()
        });
    }
    for index in 0..7 {
        let variables = Some([(format!("{index}{text}"), is_new.to_string())].into());
        let device = Device {
            name: format!("{is_new}{index}{text}"),
            statistics: true,
            variables,
            ..Device::default()
        };
        record
            .targets
            .push(Target { name: format!("{index}{text}"), device, ..Target::default() });
    }
    Document::Stats(record)
}

fn compared(text: &str, rows: usize, statistics: usize) -> Diff {
    let [old, new] = [false, true].map(|is_new| run(text, rows, statistics, is_new));
    diff(&old, &new, &Thresholds::default()).unwrap()
}

#[test]
fn a_comment_counts_the_files_that_it_has_no_room_for() {
    let diff = compared(".comp", 5000, 3);
    let comment = diff.to_markdown();
    let named = comment.matches("<summary><code>").count() + comment.matches("<li>").count();
    let rest = format!("And {} more changed files, with {} regressions.", 3000 - named, 2000 - named);
    assert!(comment.len() < GITHUB_LIMIT && comment.contains(&rest), "{comment}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 16, ..Default::default() })]

    #[test]
    fn any_comparison_fits_a_screen_and_a_comment_and_shows_a_regression(
        piece in "[a漢@ <&|\x1b\u{200b}]{1,4}",
        repeats in prop::sample::select(vec![1, 20, 400]),
        rows in 1..200usize,
        statistics in 1..50usize,
        columns in prop::option::of(40..120usize),
    ) {
        let diff = compared(&piece.repeat(repeats), rows, statistics);
        let screen = Screen { columns, ..Screen::default() };
        let text = screen.tables(&DiffView::new(&diff).terminal_tables(screen, SCREEN_LINES));
        prop_assert!(text.lines().count() <= SCREEN_LINES, "{text}");
        prop_assert!(text.starts_with("Changes\nREGRESSION in") && !text.contains('\x1b'), "{text}");
        prop_assert!(text.contains("error") || text.contains("spills"), "{text}");

        let comment = diff.to_markdown();
        prop_assert!(comment.len() < GITHUB_LIMIT);
        prop_assert_eq!(comment.matches("<details>").count(), comment.matches("</details>").count());
        let counts = format!("{} regressed", diff.regressions());
        prop_assert!(comment.contains(&counts));
    }
}
