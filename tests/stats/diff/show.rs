//! `diff --show`: one row's machine code, side by side.

use serde_json::Value;

use super::drivers::old_and_new_radv;
use super::save;
use crate::Folder;
use crate::common::Expect;

/// A shader that mixes a word 12 times, and lastly combines it with `last`.
fn mixer(last: u32) -> String {
    let rounds = "word = (word ^ (word >> 7)) * 0x9e3779b9u;\n".repeat(12);
    format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words {{ uint words[]; }};
        void main() {{
            uint word = words[gl_GlobalInvocationID.x];
            {rounds}
            words[gl_GlobalInvocationID.x] = word ^ {last}u;
        }}"
    )
}

fn two_checkouts() -> Folder {
    Folder::with(&[
        ("old/mix.comp", &mixer(0x101)),
        ("new/mix.comp", &mixer(0x102)),
        ("old/mix_again.comp", &mixer(5)),
        ("new/mix_again.comp", &mixer(5)),
    ])
}

#[test]
fn one_changed_constant_is_one_changed_line_on_each_driver() {
    let folder = two_checkouts();
    for target in ["navi21", "gfx1201", "nvk-ampere", "adreno750"] {
        let text = folder
            .vkarms(&format!("diff old new --target {target} --show mix.comp"))
            .exits(0)
            .stdout;
        assert!(text.contains("1 line changed (|), 0 removed (<), 0 added (>)"), "{text}");
        assert!(text.contains("unchanged lines") && text.lines().count() < 16, "{text}");
    }
    let same = folder.vkarms("diff old new --target navi21 --show again").exits(0).stdout;
    assert!(same.starts_with("mix_again.comp: Assembly\nAll "), "{same}");
    let whole = folder
        .vkarms("diff old new --target navi21 --show mix.comp --wide")
        .exits(0)
        .stdout;
    assert!(whole.lines().count() > 36 && !whole.contains("unchanged lines"), "{whole}");
}

#[test]
fn only_the_row_that_is_named_is_compiled() {
    let folder = two_checkouts();
    let places = old_and_new_radv();
    let mut command = folder.vkarms(&format!("diff old {places} --show again --isa isa"));
    let text = command.env("COLUMNS", "60").exits(0).stdout;
    assert!(text.lines().all(|line| line.chars().count() <= 60), "{text}");
    for place in ["old", "new"] {
        let listing = |name: &str| {
            folder
                .path()
                .join(format!("isa/{place}/navi21/{name}.main.shaderc.assembly.txt"))
        };
        assert!(listing("mix_again.comp").exists() && !listing("mix.comp").exists());
    }

    folder
        .vkarms("diff old new --target navi21 --show mix")
        .exits(2)
        .complains_of(&["2 rows", "--show mix_again.comp"]);
    folder
        .vkarms("diff old new --target navi21 --show blur")
        .exits(2)
        .complains_of(&["no row"]);
    folder
        .vkarms("diff old new --target apple-m1 --show again")
        .exits(2)
        .complains_of(&["no listing"]);
}

#[test]
fn saved_results_need_their_own_listings() {
    let folder = two_checkouts();
    let show = || folder.vkarms("diff old.json new.json --show mix.comp");
    let save_both = |isa: [&str; 2]| {
        save(&folder, &format!("old --target navi21 {}", isa[0]), "old");
        save(&folder, &format!("new --target navi21 {}", isa[1]), "new");
    };
    save_both(["", ""]);
    let direct = "diff old/mix.comp new/mix.comp --target navi21 --show mix.comp";
    show().exits(2).complains_of(&["--isa isa-old", direct]);
    let compiled = folder.vkarms(direct).exits(0).stdout;

    save_both(["--isa isa", "--isa isa"]);
    show().exits(2).complains_of(&["has changed since"]);
    save_both(["--isa isa-old", "--isa isa-new"]);
    assert_eq!(show().exits(0).stdout, compiled);
    let mut elsewhere = folder.vkarms("diff ../old.json ../new.json --show mix.comp");
    assert_eq!(elsewhere.current_dir(folder.path().join("old")).exits(0).stdout, compiled);

    // If one RADV has no disassembler, both sides' IR is shown.
    let mut record: Value = serde_json::from_str(&folder.read("old.json")).unwrap();
    record["pipelines"][0]["listings"]
        .as_array_mut()
        .unwrap()
        .retain(|listing| listing["kind"] != "Assembly");
    folder.write("old.json", record.to_string());
    let text = show().exits(0).stdout;
    assert!(
        text.starts_with("mix.comp: ACO IR\n") && text.contains("1 line changed (|), 0 removed"),
        "{text}"
    );
}
