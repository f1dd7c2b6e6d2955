//! The recorded layout and state reach the driver, and are valid when they do.

use serde_json::{Value, json};

use super::writer::{
    ArchiveWriter, NULL, RGBA8, blend, group, render_pass, rendering, sampler, set_layout, with,
};
use super::{KERNEL, folder_of, row, specialized, stats_of};
use crate::common::{Expect, OldMesa};
use crate::{column, list, only};

/// RADV for its figures, and lavapipe. The validation layer watches both.
const VALIDATED: &str = "--target navi21,live --validate";
const LIBRARY: u32 = 0x800;

fn instructions(record: &Value, pipeline: &str, stage: &str) -> u64 {
    row(record, pipeline, stage)["instructions"].as_u64().unwrap()
}

#[test]
fn a_kernel_has_its_constants_subgroup_size_and_flags() {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(KERNEL);
    let light = archive.add("computePipelines", &specialized(&info, 64, 1));
    let heavy = archive.add("computePipelines", &specialized(&info, 128, 9));
    let with_size = |size: u32| {
        let stage = json!({"flags": 2, "pNext": [{"sType": 1_000_225_001, "requiredSubgroupSize": size}]});
        with(&specialized(&info, 64, 1), json!({"stage": stage}))
    };
    let narrow = archive.add("computePipelines", &with_size(32));
    let wide = archive.add("computePipelines", &with_size(64));

    let record = stats_of(&archive, VALIDATED, 0);
    assert!(instructions(&record, &heavy, "compute") >= instructions(&record, &light, "compute") + 8);
    let fields = |pipeline| {
        let row = row(&record, pipeline, "compute");
        json!([row["threads"], row["subgroup_size"], row["full_subgroups"], row["constants"]["1"]])
    };
    assert_eq!(
        [&heavy, &narrow].map(|pipeline| fields(pipeline)),
        [json!([128, 64, false, "9"]), json!([64, 32, true, "1"])]
    );
    only(
        &record,
        "skipped",
        &[("variant", &narrow), ("target", "llvmpipe"), ("message", "subgroup size 32 was asked for")],
    );

    let at_32 = stats_of(&archive, "--target navi21 --wave 32", 0);
    assert_eq!([&light, &wide].map(|pipeline| &row(&at_32, pipeline, "compute")["subgroup_size"]), [32, 64]);
}

#[test]
fn each_pipeline_has_the_robustness_of_its_own_program() {
    let robust =
        json!({"robustBufferAccess": 1, "pNext": [{"sType": 1_000_286_000, "robustBufferAccess2": 1}]});
    let mut archive = ArchiveWriter::default();
    let info = archive.compute_info(KERNEL);
    let mut hashes = Vec::new();
    for features in [json!({"robustBufferAccess": 0}), robust] {
        let application = archive.application(features);
        let hash = archive.add("computePipelines", &specialized(&info, 64, 1));
        let link = json!({"version": 6, "link": {"application": application, "tag": 7, "hash": hash}});
        archive.entry(8, |_| link.to_string().into_bytes());
        hashes.push(hash);
    }
    let unlinked = archive.add("computePipelines", &specialized(&info, 64, 1));

    // Without robustness, RADV may join the two loads into one.
    let record = stats_of(&archive, VALIDATED, 0);
    let plain = instructions(&record, &hashes[0], "compute");
    assert!(instructions(&record, &hashes[1], "compute") > plain);
    assert!(
        row(&record, &unlinked, "compute")["notes"]
            .to_string()
            .contains("does not say which features")
    );

    let overruled = stats_of(&archive, "--target navi21 --no-robust", 0);
    assert_eq!(instructions(&overruled, &hashes[1], "compute"), plain);
    assert!(
        row(&overruled, &hashes[1], "compute")["notes"]
            .to_string()
            .contains("its program had robustBufferAccess")
    );
}

#[test]
fn a_layout_has_its_immutable_samplers_binding_flags_and_mutable_types() {
    let source = "#version 460
        layout(binding = 0) buffer Data { vec4 data[]; };
        layout(binding = 1) uniform sampler2D picture;
        layout(push_constant) uniform Push { vec2 place; };
        void main() { data[0] = textureLod(picture, place, 0.0); }";
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(source);
    let reduction = json!({"pNext": [{"sType": 1_000_130_001, "reductionMode": 1}]});
    let sampler = archive.add("samplers", &with(&sampler(), reduction));
    let mut add_with_set = |set: &Value| {
        let layout = archive.layout_of_set(set);
        archive.add("computePipelines", &with(&info, json!({"layout": layout})))
    };

    let mut set = set_layout(&[7, 1]);
    let plain = add_with_set(&set);
    set["bindings"][1]["immutableSamplers"] = json!([sampler]);
    let immutable = add_with_set(&set);
    add_with_set(&with(
        &set,
        json!({"flags": 2, "pNext": [{"sType": 1_000_161_000, "bindingFlags": [1, 4]}]}),
    ));
    add_with_set(&with(&set, json!({"flags": 1})));
    let types = json!({"pNext": [{"sType": 1_000_351_002, "mutableDescriptorTypeLists": [[7, 2]]}]});
    add_with_set(&with(&set_layout(&[1_000_351_000, 1]), types));

    let record = stats_of(&archive, VALIDATED, 0);
    assert_eq!(list(&record, "pipelines").len(), 2 * 5, "{}", record["skipped"]);
    // RADV writes an immutable sampler into the code, in place of loading it.
    assert_ne!(
        row(&record, &plain, "compute")["code_bytes"],
        row(&record, &immutable, "compute")["code_bytes"]
    );
}

#[test]
fn render_state_changes_the_code_and_three_ways_to_give_it_agree() {
    let mut archive = ArchiveWriter::new();
    let info = archive.graphics_info();
    let second_pass = archive.add("renderPasses2", &render_pass());
    let mut add = |changes: Value| archive.add("graphicsPipelines", &with(&info, changes));
    let first = add(json!({}));
    let second = add(json!({"renderPass": second_pass}));
    let masked = add(json!({"colorBlendState": {"attachments": [blend(0)]}}));
    let instanced = add(json!({"vertexInputState": {
        "bindings": [{"binding": 0, "stride": 16, "inputRate": 1}],
        "pNext": [{"sType": 1_000_190_001, "vertexBindingDivisorCount": 1, "vertexBindingDivisors": [{"binding": 0, "divisor": 7}]}],
    }}));

    let dynamic = add(json!({"renderPass": NULL, "pNext": [rendering(RGBA8)]}));
    let old = folder_of(&[("a.foz", &archive)])
        .vkarms("stats a.foz --target navi21 --json")
        .on_old_mesa()
        .exits(0)
        .json();
    for record in [stats_of(&archive, VALIDATED, 0), old] {
        assert_eq!(record["skipped"], json!([]));
        let fragment = |pipeline: &str| instructions(&record, pipeline, "fragment");
        assert_eq!([fragment(&second), fragment(&dynamic)], [fragment(&first); 2]);
        assert!(fragment(&masked) < fragment(&first));
        assert!(instructions(&record, &instanced, "vertex") > instructions(&record, &first, "vertex"));
    }
}

#[test]
fn the_structs_of_extensions_make_valid_pipelines() {
    let mut archive = ArchiveWriter::new();
    let info = archive.graphics_info();
    let multiview = json!({"pNext": [{"sType": 1_000_053_000, "viewMasks": [3], "correlationMasks": [3]}]});
    let multiview = archive.add("renderPasses", &with(&render_pass(), multiview));
    let rectangle = json!({"x": 0, "y": 0, "width": 8, "height": 8});
    let viewport = with(&rectangle, json!({"minDepth": 0.0, "maxDepth": 1.0}));
    let patches =
        ["surface.vert", "patch.tesc", "patch.tese", "surface.frag"].map(|name| archive.sample_stage(name));
    let meshlets = ["cull.task", "meshlet.mesh", "facet.frag"].map(|name| archive.sample_stage(name));

    let variants = [
        json!({"renderPass": multiview}),
        json!({"dynamicState": null, "viewportState": {
            "viewports": [viewport], "scissors": [rectangle], "pNext": [{"sType": 1_000_355_001, "negativeOneToOne": 1}],
        }}),
        json!({"rasterizationState": {"pNext": [
            {"sType": 1_000_102_001, "flags": 0, "depthClipEnable": 0},
            {"sType": 1_000_254_001, "provokingVertexMode": 1},
            {"sType": 1_000_028_002, "flags": 0, "rasterizationStream": 0},
            {"sType": 1_000_259_001, "lineRasterizationMode": 0, "stippledLineEnable": 0, "lineStippleFactor": 1, "lineStipplePattern": 1},
        ]}}),
        json!({"multisampleState": {"sampleMask": [1], "alphaToCoverageEnable": 1}}),
        json!({"colorBlendState": {"pNext": [{"sType": 1_000_381_001, "attachmentCount": 1, "colorWriteEnables": [1]}]}}),
        // Viewports with their count, vertex input, the topology and the colour write mask are dynamic.
        json!({
            "dynamicState": {"dynamicState": [1_000_267_003, 1_000_267_004, 1_000_352_000, 1_000_267_002, 1_000_455_012]},
            "vertexInputState": null, "viewportState": {"viewportCount": 0, "scissorCount": 0},
        }),
        json!({"renderPass": NULL, "pNext": [
            rendering(RGBA8),
            {"sType": 1_000_232_001, "colorAttachmentCount": 1, "colorAttachmentLocations": [0]},
            {"sType": 1_000_232_002, "colorAttachmentCount": 1, "depthInputAttachmentIndex": 1},
            {"sType": 1_000_470_005, "flags": 0x101},
            {"sType": 1_000_068_000, "storageBuffers": 1, "vertexInputs": 1, "uniformBuffers": 1, "images": 1},
        ]}),
        json!({
            "stages": patches, "inputAssemblyState": {"topology": 10},
            "tessellationState": {"flags": 0, "patchControlPoints": 4, "pNext": [{"sType": 1_000_117_003, "domainOrigin": 1}]},
        }),
        json!({"stages": meshlets, "vertexInputState": null, "inputAssemblyState": null}),
    ];
    let hashes = variants.map(|changes| archive.add("graphicsPipelines", &with(&info, changes)));

    let record = stats_of(&archive, VALIDATED, 0);
    assert_eq!(record["skipped"], json!([]));
    for hash in &hashes {
        assert!(instructions(&record, hash, "fragment") > 0);
    }
    assert_eq!(row(&record, &hashes[8], "task")["threads"], 32);
}

#[test]
fn graphics_libraries_are_compiled_alone_and_linked() {
    let mut archive = ArchiveWriter::new();
    let info = archive.graphics_info();
    let whole = archive.add("graphicsPipelines", &info);
    let mut bare = info.clone();
    bare.as_object_mut()
        .unwrap()
        .retain(|name, _| !name.ends_with("State") && name != "stages");

    let parts = [
        (1, &["vertexInputState", "inputAssemblyState"][..], None),
        (2, &["viewportState", "rasterizationState", "dynamicState"], Some(0)),
        (4, &["depthStencilState", "multisampleState"], Some(1)),
        (8, &["colorBlendState", "multisampleState"], None),
    ];
    let libraries = parts.map(|(part, states, stage): (u32, &[&str], Option<usize>)| {
        // The flag beside `LIBRARY` keeps what optimising at link time needs.
        let mut library = with(
            &bare,
            json!({"flags": LIBRARY | 0x80_0000, "pNext": [{"sType": 1_000_320_002, "flags": part}]}),
        );
        for &state in states {
            library[state] = info[state].clone();
        }
        library["stages"] = stage.iter().map(|&index| info["stages"][index].clone()).collect();
        archive.add("graphicsPipelines", &library)
    });
    let linking = |flags: u32| {
        with(&bare, json!({"flags": flags, "pNext": [{"sType": 1_000_290_000, "libraries": libraries}]}))
    };
    let quick = archive.add("graphicsPipelines", &linking(0));
    let optimised = archive.add("graphicsPipelines", &linking(0x400));

    let record = stats_of(&archive, VALIDATED, 0);
    let vertex = |pipeline: &str| instructions(&record, pipeline, "vertex");
    // Only a vertex shader that is compiled with its fragment shader loses the output that nothing reads.
    assert_eq!(vertex(&optimised), vertex(&whole));
    assert_eq!(vertex(&quick), vertex(&libraries[1]));
    assert_ne!(vertex(&quick), vertex(&whole));
    assert!(
        row(&record, &libraries[2], "fragment")["notes"]
            .to_string()
            .contains("it is a library")
    );
    only(&record, "skipped", &[("variant", &libraries[0]), ("target", "navi21"), ("message", "no shaders")]);
}

#[test]
fn ray_tracing_pipelines_have_their_groups_and_libraries() {
    let mut archive = ArchiveWriter::new();
    let info = archive.ray_tracing_info();
    let whole = archive.add("raytracingPipelines", &info);
    let interface = json!({"maxPipelineRayPayloadSize": 16, "maxPipelineRayHitAttributeSize": 8});
    let second_miss = archive.stage(
        "rmiss",
        "#version 460
        #extension GL_EXT_ray_tracing : require
        layout(location = 0) rayPayloadInEXT vec4 colour;
        void main() { colour = vec4(0); }",
    );
    let library = json!({
        "flags": LIBRARY, "libraryInterface": interface, "stages": [second_miss], "groups": [group(json!({"generalShader": 0}))],
    });
    let library = archive.add("raytracingPipelines", &with(&info, library));
    let linking = json!({"libraryInterface": interface, "libraryInfo": {"libraries": [library]}});
    let linked = archive.add("raytracingPipelines", &with(&info, linking));

    let record = stats_of(&archive, VALIDATED, 0);
    assert_eq!(record["skipped"], json!([]));
    let miss = |pipeline: &str, entry: &str| {
        let is_wanted =
            |row: &&Value| row["variant"] == pipeline && row["stage"] == "miss" && row["entry"] == entry;
        list(&record, "pipelines").iter().find(is_wanted).unwrap()
    };
    assert!(miss(&whole, "main")["instructions"].as_u64() > miss(&library, "main")["instructions"].as_u64());
    assert_eq!(miss(&linked, "main#2")["module_hash"], miss(&library, "main")["module_hash"]);
    assert_ne!(miss(&linked, "main#2")["module_hash"], miss(&linked, "main")["module_hash"]);

    let lacking = stats_of(&archive, "--target apple-m1", 2);
    assert_eq!(column(&lacking, "skipped", "variant"), json!([whole, library, linked]));
    assert!(
        list(&lacking, "skipped")
            .iter()
            .all(|skip| skip["message"].as_str().unwrap().ends_with("this device lacks"))
    );
}
