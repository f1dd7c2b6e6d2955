//! Bad scenes and options exit 2 with a message that names the cause.

use serde_json::json;

use crate::SceneFile;
use crate::common::{Expect, input, vkarms};

#[test]
fn a_bad_scene_is_refused_with_its_file_and_cause() {
    let sample = std::fs::read_to_string(input("scene.json")).unwrap();
    for (right, wrong, phrase) in [
        (r#""range": 3"#, r#""rnage": 3"#, "unknown field `rnage`"),
        (r#""range": 3"#, r#""range": -3"#, "lights[0]: `range` is -3"),
        (r#""range": 3"#, r#""range": 1e12"#, "at most 1e9 metres"),
        (r#""range": 3"#, r#""range": 3,"#, "at line 8"),
        (r#""range": 3"#, r#""range": 3, "direction": [0, 1, 0]"#, "lights[0]: a point has no `direction`"),
        ("[0, -2, 0.5]", "[0, 0, 0]", "lights[1]: `direction`"),
        (r#", "half_angle_degrees": 30"#, "", "lights[1]: a spot needs both"),
        (r#""half_angle_degrees": 80"#, r#""half_angle_degrees": 120"#, "at most 90"),
        (r#""far": 2000"#, r#""far": 0.25"#, "gives no slices"),
        (r#""fov_y_degrees": 45"#, r#""fov_y_degrees": 180"#, "`fov_y_degrees` is 180"),
        (r#""up": [0, 1, 0]"#, r#""up": [0, 0.1, 1]"#, "`up` is parallel to `forward`"),
        (r#""resolution""#, r#""tile": 24, "resolution""#, "`tile` is 24; use 16, 32 or 64"),
        (r#""resolution""#, r#""slices": 2.5, "resolution""#, "`slices` is 2.5"),
        (r#""far": 2000"#, r#""orthographic_height": 9"#, "both `fov_y_degrees` and `orthographic_height`"),
        (r#""fov_y_degrees": 45"#, r#""orthographic_height": 0"#, "`orthographic_height` is 0"),
        (r#", "range": 3"#, "", "lights[0]: missing field `range`"),
        (
            r#""range": 3"#,
            r#""range": 3, "half_extents": [1, 1, 1]"#,
            "lights[0]: a light has no `half_extents`",
        ),
        (r#""point""#, r#""decal""#, "lights[0]: a decal has only"),
        ("[1280, 720]", "[1280.5, 720]", "whole pixels"),
        ("[1280, 720]", "[1280, 0]", "1280x0 is out of range"),
    ] {
        let scene = SceneFile::new(sample.replacen(right, wrong, 1));
        vkarms("run lights --arm A2 --input")
            .arg(&scene.path)
            .exits(2)
            .complains_of(&["scene.json", phrase]);
    }
    let crowd = SceneFile::new(
        json!({ "lights": vec![json!({ "type": "point", "position": [0, 0, 0], "range": 1 }); 16_385] }),
    );
    vkarms("verify lights --input")
        .arg(&crowd.path)
        .exits(2)
        .complains_of(&["scene.json", "limit of 16384"]);
}

#[test]
fn bad_options_are_refused() {
    for (arguments, phrase) in [
        ("verify lights --resolution 0x360", "each side is 1 to 16384"),
        ("verify lights --resolution 1080p", "WIDTHxHEIGHT"),
        ("verify lights --lights 16385", "limit of 16384"),
        ("verify lights --lights 16000 --decals 385", "16000 lights and 385 decals are more than the limit"),
        ("verify lights --tile 8", "use 16, 32 or 64"),
        ("verify lights --slices 1", "use 2 to 64"),
        ("verify lights --slices 65", "use 2 to 64"),
        ("verify lights --resolution 16384x16384 --tile 16", "use larger tiles or fewer slices"),
        ("verify sort --tile 16", "only for the lights suite"),
        ("verify lights --arms A9", "A0fix"),
        ("verify lights --input tests/inputs/scene.json --lights 4", "leave them out"),
        ("verify lights --input tests/inputs/absent.json", "absent.json"),
        ("verify lights --lights 1,2 --heat-map target/heat.png", "only one case"),
        ("verify lights --heat-map target/heat.jpg", "end the name in .png"),
        ("verify lights --arms A2 --lights 0 --resolution 16384x16384 --shade", "use a smaller case"),
        ("tightness --seeds 0", "--seeds is 0"),
    ] {
        vkarms(arguments).exits(2).complains_of(&[phrase]);
    }
}

#[test]
fn a_scene_as_other_programs_save_it_gives_the_same_cells() {
    let sample = std::fs::read_to_string(input("scene.json")).unwrap();
    let saved = SceneFile::new(format!(
        "\u{feff}{}",
        sample.replace('\n', "\r\n").replace("1280", "1280.0").replace("point", "POINT")
    ));
    let cells =
        |path| vkarms("run lights --arm A2 --json --input").arg(path).exits(0).json()["cells"].clone();
    assert!(cells(&saved.path) == cells(&input("scene.json")));
}
