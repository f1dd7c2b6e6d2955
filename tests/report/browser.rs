//! The HTML page in headless Chromium, on a phone in dark mode and on a laptop.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::Expect;
use crate::{MARKUP, report, results};

/// Opens `folder/page.html` at each width, and returns what the script's function `inspect` found there.
pub fn probe(folder: &Path, script: &str) -> Vec<Value> {
    let frames = [(360, "dark"), (1280, "light")].map(|(width, scheme)| {
        format!(
            "<iframe src='page.html' width='{width}' height='720' style='color-scheme: {scheme}'></iframe>"
        )
    });
    let scripts = format!("<script>{script}</script><script>{}</script>", include_str!("host.js"));
    let host = format!("<meta charset='utf-8'>{}{scripts}", frames.concat());
    std::fs::write(folder.join("host.html"), host).unwrap();
    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --allow-file-access-from-files --virtual-time-budget=5000 --dump-dom";
    chromium
        .args(flags.split_whitespace())
        .arg(format!("--user-data-dir={}", folder.join("profile").display()));
    // Chromium will not start as root with its sandbox on.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let dom = chromium.arg(folder.join("host.html")).exits(0).stdout;
    let found = dom
        .split_once("<body>")
        .and_then(|(_, rest)| rest.split_once("</body>"))
        .expect(&dom)
        .0;
    let widths: Vec<Value> = serde_json::from_str(found).expect(found);
    assert_eq!(widths.len(), 2);
    widths
}

#[test]
fn the_page_fits_sorts_and_filters() {
    let folder = tempfile::tempdir().unwrap();
    let sizes: Vec<_> = (0..10).map(|power| 1 << power).collect();
    let documents = [("a.json", results(MARKUP, &sizes)), ("b.json", results("Two", &[1, 2]))];
    report(folder.path(), &documents, "page.html").exits(0);
    let widths = probe(folder.path(), include_str!("probe.js"));
    for found in &widths {
        assert_eq!(found["overflow"], 0, "{found}");
        assert!(found["plots"].as_u64() > Some(20) && found["smallestText"].as_f64() > Some(8.0), "{found}");
        for nothing in ["clippedTexts", "brokenLinks", "foreignElements"] {
            assert_eq!(found[nothing], json!([]), "{nothing}");
        }
        // By number and not by text, with the wrong arm's empty cell last both ways.
        assert_eq!(found["sorted"], json!([["4.50", ""], ["520", ""], ["9.00", ""]]));
        assert_eq!(found["byComparison"], json!(["2.00× faster", ""]));
        assert_eq!(found["filtered"], json!([[10, "10 of 30 rows"], [3, "3 of 30 rows"]]));
        assert_eq!([&found["namesStay"], &found["printsUnfolded"]], [true, true]);
        let answer = "is the fastest of 3, 2.0× faster than base on";
        assert!(found["firstScreen"].as_str().unwrap().contains(answer), "{found}");
    }
    assert_eq!([&widths[0]["paper"], &widths[1]["paper"]], ["rgb(20, 23, 27)", "rgb(255, 255, 255)"]);
}
