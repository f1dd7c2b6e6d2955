//! The consumer of each format, and the pictures.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::common::{Expect, validated, vkarms};
use crate::{SceneFile, metric, results};

/// A picture's width and its pixels, in rows from the top.
fn read_png(path: &Path) -> (usize, Vec<[u8; 3]>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(std::fs::read(path).unwrap()))
        .read_info()
        .unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width;
    (width as usize, bytes.as_chunks().0.to_vec())
}

#[test]
fn both_formats_shade_as_all_lights_do_and_time_build_and_shade() {
    let arguments =
        "bench lights --shade --arms A2,Z1 --resolution 203x135 --lights 0,300 --iterations 3 --json";
    let document = validated(arguments, 8).exits(0).json();
    assert_eq!(results(&document).len(), 4);
    for result in results(&document) {
        assert_eq!(metric(result, "dimmed_pixels"), 0.0);
        let phases: Vec<_> = result["phases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|phase| &phase["name"])
            .collect();
        assert_eq!(phases, ["build", "shade"]);
    }
}

#[test]
fn only_the_cap_and_the_budget_dim_a_pixel() {
    let scene = SceneFile::awkward();
    let dimmed = |budget: u32| -> Vec<_> {
        let mut command =
            validated(&format!("verify lights --shade --arms A2,Z2 --json --light-budget {budget}"), 4);
        results(&command.arg("--input").arg(&scene.path).exits(0).json())
            .iter()
            .map(|result| metric(result, "dimmed_pixels") > 0.0)
            .collect()
    };
    assert_eq!(dimmed(16_384), [true, false]);
    assert_eq!(dimmed(20), [true, true]);
}

#[test]
fn pictures_show_the_light_where_it_is() {
    let scene = SceneFile::new(json!({
        "resolution": [160, 96],
        "lights": [{ "type": "point", "position": [-3, -1.2, -6], "range": 1 }],
    }));
    let [image, heat] = ["image.png", "heat.png"].map(|name| scene.path.with_file_name(name));
    let mut command = vkarms("run lights --arm A2 --shade --input");
    command
        .arg(&scene.path)
        .arg("--image")
        .arg(&image)
        .arg("--heat-map")
        .arg(&heat)
        .exits(0);
    for path in [image, heat] {
        let (width, pixels) = read_png(&path);
        assert_eq!((width, pixels.len()), (160, 160 * 96));
        let green = |x: usize, y: usize| pixels[x + y * width][1];
        assert!(green(22, 80) > 100, "{}", path.display());
        assert_eq!(BTreeSet::from([green(22, 5), green(150, 80), green(150, 5)]).len(), 1);
        assert!(green(150, 80) < 10);
    }
}
