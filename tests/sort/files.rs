//! Keys from a file.

use serde_json::json;

use crate::common::npy;
use crate::{run_on, run_on_file};

#[test]
fn every_form_of_file_gives_the_same_keys() {
    let keys = [7, u32::MAX, 0, 7];
    let raw = keys.map(u32::to_le_bytes).concat();
    for (name, contents) in [
        ("keys.txt", json!(keys).to_string().into_bytes()),
        ("windows.json", b"\xEF\xBB\xBF[\r\n 7,\r\n 4294967295, 0, 7\r\n]\r\n".into()),
        ("keys.bin", raw.clone()),
        ("keys.u32", raw.clone()),
        ("KEYS.RAW", raw.clone()),
        ("keys.npy", npy("'<u4'", "False", "(4,)", &raw)),
        ("misnamed.bin", npy("'<u4'", "False", "(4,)", &raw)),
        ("column.npy", npy("'>u4'", "False", "(4, 1)", &keys.map(u32::to_be_bytes).concat())),
        (
            "default.npy",
            npy("'<i8'", "False", "(4,)", &keys.map(|key| i64::from(key).to_le_bytes()).concat()),
        ),
    ] {
        let output = run_on_file(name, "fast --values", contents, 0).json();
        assert_eq!([&output["keys"], &output["values"]], [&json!([0, 7, 7, u32::MAX]), &json!([2, 0, 3, 1])]);
    }
}

#[test]
fn a_bad_file_is_named_with_the_cause() {
    for text in ["", "[1, -2]", "[4294967296]", "[1.5]", "{}", "[1, 2"] {
        run_on("fast", text, 2).complains_of(&["my keys.json", "whole numbers from 0 to 4294967295"]);
    }
    for (name, contents, phrase) in [
        ("keys.dat", vec![1, 0, 0, 0], "a raw one's in .bin"),
        ("odd.bin", vec![0; 5], "5 bytes"),
        ("long.bin", vec![0; 4 * 16_777_217], "has 16777217 keys; give at most 16777216"),
        ("cut.npy", npy("'<u4'", "False", "(4,)", &[0; 12]), "cut short"),
        ("pairs.npy", npy("'<u4'", "False", "(2, 2)", &[0; 16]), "the shape [2, 2]"),
        ("signed.npy", npy("'<i4'", "False", "(1,)", &(-3_i32).to_le_bytes()), "element 0 is -3"),
        ("depths.npy", npy("'<f4'", "False", "(1,)", &0.5_f32.to_le_bytes()), "element 0 is 0.5"),
    ] {
        run_on_file(name, "fast", contents, 2).complains_of(&[name, phrase]);
    }
}
