//! Lights and cameras from glTF files.

use serde_json::{Value, json};

use crate::SceneFile;
use crate::common::{Expect, Finished, input, vkarms};

fn room() -> String {
    std::fs::read_to_string(input("room.gltf")).unwrap()
}

/// A quarter turn about y takes x to -z, and z to x. The last light gives 0.9 cd, so 0.1 lux at 3 m.
fn room_lights() -> Value {
    json!([
        { "type": "point", "position": [-20, 1, -2], "range": 2 },
        { "type": "spot", "position": [-16, 2, 2], "range": 6, "direction": [-1, 0, 0], "half_angle_degrees": 30 },
        { "type": "point", "position": [-9, -1, 3], "range": 3 },
    ])
}

fn run(scene: &SceneFile, code: i32) -> Finished {
    vkarms("run lights --arm M1 --resolution 640x360 --json --input")
        .arg(&scene.path)
        .exits(code)
}

fn binary(text: &str) -> Vec<u8> {
    let length = text.len() as u32;
    let header = [*b"glTF", 2u32.to_le_bytes(), (20 + length).to_le_bytes(), length.to_le_bytes(), *b"JSON"];
    [header.as_flattened(), text.as_bytes()].concat()
}

#[test]
fn nodes_place_lights_and_the_camera_where_they_were_worked_out_to_be() {
    let plain = SceneFile::new(json!({
        "camera": { "position": [4, 1, 0], "forward": [-1, 0, 0], "fov_y_degrees": 60, "near": 0.5, "far": 300 },
        "lights": room_lights(),
    }));
    let expected = run(&plain, 0).json()["cells"].clone();
    assert!(expected.as_array().unwrap().len() > 20);
    for scene in [SceneFile::named("room.gltf", room()), SceneFile::named("ROOM.GLB", binary(&room()))] {
        let finished = run(&scene, 0);
        assert!(finished.json()["cells"] == expected);
        finished.complains_of(&["1 directional light(s) left out", "1 light(s) with no range", "0.1 lux"]);
    }
}

#[test]
fn with_no_camera_every_light_is_in_view() {
    let finished = run(&SceneFile::named("room.gltf", room().replace(r#", "camera": 0"#, "")), 0);
    finished.complains_of(&["no perspective camera"]);
    let cells = finished.json()["cells"].as_array().unwrap().clone();
    for (kind, id) in [("points", 0), ("points", 1), ("spots", 0)] {
        assert!(
            cells
                .iter()
                .any(|cell| cell[kind].as_array().unwrap().contains(&Value::from(id)))
        );
    }
}

#[test]
fn an_orthographic_camera_is_taken_unless_there_is_a_perspective_one() {
    let mut file: Value = serde_json::from_str(&room()).unwrap();
    let lens =
        json!({ "type": "orthographic", "orthographic": { "xmag": 1, "ymag": 6, "znear": 0, "zfar": 40 } });
    file["cameras"].as_array_mut().unwrap().push(lens.clone());
    file["nodes"][0]["camera"] = 1.into();
    let both = run(&SceneFile::named("room.gltf", file.to_string()), 0);
    both.complains_of(&["1 orthographic camera(s) passed over"]);
    assert!(both.json()["cells"] == run(&SceneFile::named("room.gltf", room()), 0).json()["cells"]);

    let mut file: Value = serde_json::from_str(&room()).unwrap();
    file["cameras"][0] = lens;
    let plain = SceneFile::new(json!({
        "camera": { "position": [4, 1, 0], "forward": [-1, 0, 0], "orthographic_height": 12, "near": 0, "far": 40 },
        "lights": room_lights(),
    }));
    let expected = run(&plain, 0).json()["cells"].clone();
    assert!(expected.as_array().unwrap().len() > 20);
    assert!(run(&SceneFile::named("room.gltf", file.to_string()), 0).json()["cells"] == expected);
}

#[test]
fn what_is_optional_may_be_left_out() {
    let expected = run(&SceneFile::named("room.gltf", room()), 0).json()["cells"].clone();
    let changes: [fn(&mut Value); 5] = [
        |file| file["scenes"][0] = json!({ "name": "empty" }),
        |file| file["accessors"] = json!([{ "componentType": 5126, "count": 1, "type": "SCALAR" }]),
        |file| file["meshes"] = json!([{ "primitives": [{ "attributes": { "_OWN": 0 } }] }]),
        // A spot that is flat along its own axis still faces that way.
        |file| file["nodes"][2]["scale"] = json!([1, 1, 0]),
        |file| {
            file["nodes"][6] = json!({});
            file.as_object_mut().unwrap().retain(|key, _| !key.starts_with("scene"));
        },
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut file = serde_json::from_str(&room()).unwrap();
        change(&mut file);
        assert!(
            run(&SceneFile::named("room.gltf", file.to_string()), 0).json()["cells"] == expected,
            "{index}"
        );
    }
}

#[test]
fn an_index_may_be_written_with_a_point_or_an_exponent() {
    let expected = run(&SceneFile::named("room.gltf", room()), 0).json()["cells"].clone();
    for (plain, other) in [
        (r#""scene": 1"#, r#""scene": 1.0"#),
        (r#""camera": 0"#, r#""camera": 0.0"#),
        (r#""light": 1"#, r#""light": 1e0"#),
        (r#""children": [1, 2]"#, r#""children": [1.0, 0.2e1]"#),
    ] {
        assert!(room().contains(plain), "{plain}");
        let scene = SceneFile::named("room.gltf", room().replace(plain, other));
        assert!(run(&scene, 0).json()["cells"] == expected, "{other}");
    }
}

#[test]
fn lights_under_a_hidden_node_are_left_out_with_a_notice() {
    let cells = |own: &str| {
        let finished = run(
            &SceneFile::named("room.gltf", room().replace(r#""scale": [2, 2, 2], "children": [1, 2]"#, own)),
            0,
        );
        (finished.json()["cells"].clone(), finished.stderr.contains("2 light(s) left out, since their nodes"))
    };
    let (without, _) = cells(r#""name": "childless""#);
    for hiding in
        [r#""scale": [0, 0, 0]"#, r#""extensions": { "KHR_node_visibility": { "visible": false } }"#]
    {
        assert!(cells(&format!(r#"{hiding}, "children": [1, 2]"#)) == (without.clone(), true), "{hiding}");
    }
}

#[test]
fn a_new_export_is_advised_only_for_a_file_without_lights() {
    let advises = |nodes: &str| {
        let lights = r#""extensions": { "KHR_lights_punctual": { "lights": [{ "type": "point" }] } }"#;
        let file = format!(r#"{{ "asset": {{ "version": "2.0" }}, {lights}, "nodes": [{nodes}] }}"#);
        run(&SceneFile::named("dark.gltf", file), 0).stderr.contains("export it with")
    };
    assert!(advises("{}"));
    assert!(!advises(r#"{ "scale": [0, 0, 0], "extensions": { "KHR_lights_punctual": { "light": 0 } } }"#));
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_cause() {
    for (right, wrong, phrase) in [
        (r#""children": [1, 2]"#, r#""children": [1, 0]"#, "its own ancestor"),
        (r#""children": [1, 2]"#, r#""children": [1, 9]"#, "there is no node 9"),
        (r#""light": 1"#, r#""light": 7"#, "nodes[2]: there is no light 7"),
        (r#""light": 1"#, r#""light": 0.5"#, "the index 0.5 is not a whole number"),
        (r#""range": 2"#, r#""range": -2"#, "nodes[1]: `range` is -2"),
        (r#""scene": 1"#, r#""scene": 2"#, "there is no scene 2"),
        (r#""scene": 1,"#, r#""scene": 1"#, "not glTF 2.0"),
    ] {
        run(&SceneFile::named("room.gltf", room().replace(right, wrong)), 2)
            .complains_of(&["room.gltf", phrase]);
    }
    run(&SceneFile::named("room.glb", room()), 2).complains_of(&["room.glb", "must end in .gltf"]);
    run(&SceneFile::named("room.glb", &binary(&room())[..200]), 2)
        .complains_of(&["room.glb", "not glTF 2.0"]);
}
