//! `diff` on archives.

use serde_json::json;

use super::writer::ArchiveWriter;
use super::{KERNEL, folder_of};
use crate::column;
use crate::common::Expect;

/// An archive with one pipeline, whose hash does not depend on `waves`, and that hash.
fn archive_of(waves: u32) -> (ArchiveWriter, String) {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(&KERNEL.replace("WAVES = 1", &format!("WAVES = {waves}")));
    let hash = archive.add("computePipelines", &info);
    (archive, hash)
}

#[test]
fn a_pipeline_is_followed_to_another_archive_but_not_taken_for_its_namesake() {
    let (light, hash) = archive_of(1);
    let (heavy, _) = archive_of(9);
    let folder = folder_of(&[
        ("old/a.foz", &light),
        ("old/b.foz", &heavy),
        ("new/b.foz", &heavy),
        ("new/moved.foz", &light),
    ]);
    let same = folder.vkarms("diff old new --target navi21 --json").exits(0).json();
    assert_eq!(json!([same["compared"], same["changes"], same["added"]]), json!([2, [], []]));

    let command = "diff old/a.foz new/b.foz --target navi21";
    let grown = folder.vkarms(&format!("{command} --json")).exits(0).json();
    assert_eq!(column(&grown, "changes", "name"), json!([format!("b.foz, {hash}")]));
    let listings = folder.vkarms(&format!("{command} --show {hash}")).exits(0).stdout;
    assert!(listings.lines().any(|line| line.contains(" > ") && line.contains("v_sin_f32")), "{listings}");
}
