//! Fossilize archives as input. This file has what the commands do with them, `state` what reaches the driver, and
//! `damage` what does not.

mod comparing;
mod damage;
mod state;
mod writer;

use serde_json::{Value, json};

use self::writer::{ArchiveWriter, constants, with};
use crate::common::Expect;
use crate::{Folder, column, list, only};

/// A kernel whose workgroup size and amount of work are specialization constants.
const KERNEL: &str = "#version 460
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int WAVES = 1;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    float value = data[gl_GlobalInvocationID.x] + data[gl_GlobalInvocationID.x + 1];
    for (int i = 0; i < WAVES; i++) value = sin(value * 3.0 + float(i));
    data[gl_GlobalInvocationID.x] = value;
}";

/// A compute pipeline of [`KERNEL`] with these constants.
fn specialized(info: &Value, threads: u32, waves: u32) -> Value {
    with(info, json!({"stage": {"specializationInfo": constants(&[threads, waves])}}))
}

fn folder_of(archives: &[(&str, &ArchiveWriter)]) -> Folder {
    let folder = Folder::with(&[]);
    for (name, archive) in archives {
        folder.write(name, archive.bytes());
    }
    folder
}

/// The record of `stats` on one archive.
#[track_caller]
fn stats_of(archive: &ArchiveWriter, flags: &str, exit_code: i32) -> Value {
    folder_of(&[("a.foz", archive)])
        .vkarms(&format!("stats a.foz --json {flags}"))
        .exits(exit_code)
        .json()
}

/// The row for one stage of one pipeline on navi21.
#[track_caller]
fn row<'a>(record: &'a Value, pipeline: &str, stage: &str) -> &'a Value {
    only(record, "pipelines", &[("variant", pipeline), ("stage", stage), ("target", "navi21")])
}

#[test]
fn identical_pipelines_are_compiled_once_whatever_their_hashes_say() {
    let archive_of = |first_hash: u64, waves: u32, robust: u32| {
        let mut archive = ArchiveWriter::of_program(json!({"robustBufferAccess": robust}));
        archive.last_hash = first_hash;
        let info = archive.compute_info(&KERNEL.replace("WAVES = 1", &format!("WAVES = {waves}")));
        let hash = archive.add("computePipelines", &info);
        (archive, hash, info)
    };
    let (mut first, hash, info) = archive_of(10, 1, 0);
    let derived =
        first.add("computePipelines", &with(&info, json!({"flags": 4, "basePipelineHandle": hash})));
    let (mut renamed, other_hash, _) = archive_of(500, 1, 0);
    renamed.entries.reverse();
    let (colliding, ..) = archive_of(10, 5, 0);
    let (robust, ..) = archive_of(10, 1, 1);

    let folder =
        folder_of(&[("a.foz", &first), ("b/b.foz", &renamed), ("c.foz", &colliding), ("d.foz", &robust)]);
    let record = folder.vkarms("stats . a.foz --target navi21 --json").exits(0).json();
    assert_eq!(column(&record, "pipelines", "relative_path"), json!(["a.foz", "c.foz", "d.foz"]));
    assert_eq!(column(&record, "pipelines", "variant"), json!([hash, hash, hash]));
    assert_eq!(
        record["pipelines"][0]["duplicates"],
        json!([{"relative_path": "a.foz", "variant": derived}, {"relative_path": "b/b.foz", "variant": other_hash}])
    );
    assert_eq!(column(&record, "archives", "duplicates"), json!([1, 1, 0, 0]));

    let printed = folder.vkarms("stats . --target navi21 --wide -o rows.csv").exits(0).stdout;
    assert!(
        printed.contains("The 4 archives have 5 pipelines, or 3 when identical ones count once"),
        "{printed}"
    );
    assert!(printed.contains("a.foz and b/b.foz"), "{printed}");
    assert!(folder.read("rows.csv").contains(&format!("b/b.foz {other_hash}")));
}

#[test]
fn a_terminal_gets_the_worst_of_many_rows_and_a_file_gets_all() {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(KERNEL);
    for waves in 0..70 {
        archive.add("computePipelines", &specialized(&info, 64, waves));
    }
    let hungry = archive.compute_info(&KERNEL.replace(
        "void main() {",
        "shared float all[16000]; void main() {
        all[gl_LocalInvocationIndex] = data[0]; barrier(); data[1] = all[int(data[2])];",
    ));
    let worst = archive.add("computePipelines", &specialized(&hungry, 64, 1));

    let folder = folder_of(&[("a.foz", &archive)]);
    let printed = folder.vkarms("stats a.foz --target navi21 -o all.json").exits(0).stdout;
    let rows: Vec<&str> = printed.lines().filter(|line| line.starts_with("a.foz  ")).collect();
    assert!(
        rows.len() == 20 && rows[0].contains(&worst) && printed.contains("the worst 20 of 71 rows"),
        "{printed}"
    );
    assert_eq!(list(&serde_json::from_str(&folder.read("all.json")).unwrap(), "pipelines").len(), 71);

    let wide = folder
        .vkarms("stats a.foz --target navi21 --wide --base all.json")
        .exits(0)
        .stdout;
    assert_eq!(wide.lines().filter(|line| line.starts_with("a.foz  ")).count(), 71);
    assert!(wide.contains("Reused 71 of 71 rows"), "{wide}");
}

#[test]
fn a_base_serves_only_pipelines_with_the_same_content() {
    let archive_of = |waves: [u32; 2]| {
        let mut archive = ArchiveWriter::new();
        let info = archive.compute_info(KERNEL);
        for waves in waves {
            archive.add("computePipelines", &specialized(&info, 64, waves));
        }
        archive
    };
    let folder = folder_of(&[("old.foz", &archive_of([1, 2])), ("new.foz", &archive_of([9, 1]))]);
    folder.vkarms("stats old.foz --target navi21 -o old.json").exits(0);
    let reused = folder
        .vkarms("stats new.foz --target navi21 --base old.json --json")
        .exits(0)
        .json();
    let fresh = folder.vkarms("stats new.foz --target navi21 --json").exits(0).json();
    assert_eq!(reused["reused"]["rows"], 1);
    for field in ["name", "relative_path", "variant", "constants", "instructions"] {
        assert_eq!(column(&reused, "pipelines", field), column(&fresh, "pipelines", field));
    }
}

#[test]
fn one_pipeline_can_be_explained_by_line_and_have_its_listings_saved() {
    let mut archive = ArchiveWriter::new();
    let kernel = archive.compute_info(KERNEL);
    archive.add("computePipelines", &kernel);
    let info = archive.graphics_info();
    archive.last_hash = 0xabcd << 48;
    let hash = archive.add("graphicsPipelines", &info);

    let folder = folder_of(&[("a.foz", &archive)]);
    let record = folder.vkarms("explain a.foz --pipeline ABC --isa isa --json").exits(0).json();
    assert_eq!(column(&record, "pipelines", "variant"), json!([hash, hash]));
    for stage in ["vertex", "fragment"] {
        let listing = folder.read(&format!("isa/gfx1201/a.foz.{hash}.{stage}.main.assembly.txt"));
        assert!(listing.contains("s_endpgm"), "{listing}");
    }
    let printed = folder.vkarms("explain a.foz --pipeline abc").exits(0).stdout;
    assert!(
        printed.contains(&format!("a.foz {hash} fragment")) && printed.contains("value = sin(value"),
        "{printed}"
    );
    folder
        .vkarms("stats a.foz --pipeline 123")
        .exits(2)
        .complains_of(&["--pipeline 123: no archive here"]);
}
