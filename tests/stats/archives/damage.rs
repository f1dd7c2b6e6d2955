//! What is damaged, not valid or not replayed costs one pipeline, and that pipeline gets the reason.

use serde_json::{Value, json};

use super::writer::{ArchiveWriter, NULL, constants, group, render_pass, sampler, set_layout, with};
use super::{KERNEL, specialized, stats_of};
use crate::common::Expect;
use crate::{Folder, column, list, only};

#[test]
fn a_damaged_entry_costs_what_depends_on_it() {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(KERNEL);
    let with_module = |module: &str| with(&info, json!({"stage": {"module": module}}));
    let mut expected = Vec::new();

    let mut add_module = |archive: &mut ArchiveWriter, contents: &[u8], why: &'static str| {
        let module =
            archive.entry(4, |hash| String::from_utf8_lossy(contents).replace("HASH", hash).into_bytes());
        expected.push((archive.add("computePipelines", &with_module(&module)), why));
    };
    let two_words =
        br#"{"version":6,"shaderModules":{"HASH":{"varintOffset":0,"varintSize":2,"codeSize":8}}}"#;
    add_module(&mut archive, b"{", "its JSON cannot be read");
    add_module(&mut archive, br#"{"version":7}"#, "format 7");
    add_module(&mut archive, &[&two_words[..], b"\0\x01"].concat(), "its LEB128");
    add_module(&mut archive, &[&two_words[..], b"\0\x01\x02"].concat(), "the magic number");
    expected
        .push((archive.add("computePipelines", &with_module("00000000000000ff")), "is not in the archive"));

    expected.push((archive.add("computePipelines", &specialized(&info, 8, 2)), "its checksum is wrong"));
    *archive.entries.last_mut().unwrap().last_mut().unwrap() ^= 1;
    expected.push((archive.add("computePipelines", &specialized(&info, 8, 3)), "the wrong size"));
    archive.entries.last_mut().unwrap()[43] = 0x7f;
    let before = archive.add("computePipelines", &specialized(&info, 8, 4));
    archive.add("computePipelines", &specialized(&info, 8, 5));
    archive.entries.last_mut().unwrap()[3] = b'x';
    let after = archive.add("computePipelines", &specialized(&info, 8, 6));

    let record = stats_of(&archive, "--validate", 2);
    assert_eq!(column(&record, "pipelines", "variant"), json!([before, after]));
    for (pipeline, why) in &expected {
        only(&record, "errors", &[("relative_path", "a.foz"), ("variant", pipeline), ("message", why)]);
    }
    only(&record, "errors", &[("message", "a.foz: an entry's header is damaged")]);
    assert_eq!(list(&record, "errors").len(), expected.len() + 1);
}

#[test]
fn a_last_entry_that_is_cut_off_is_no_error() {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(KERNEL);
    let whole = archive.add("computePipelines", &specialized(&info, 8, 1));
    let cut = archive.add("computePipelines", &specialized(&info, 8, 2));
    archive.entries.last_mut().unwrap().pop();

    let record = stats_of(&archive, "", 0);
    assert_eq!(column(&record, "pipelines", "variant"), json!([whole]));
    only(&record, "skipped", &[("variant", &cut), ("message", "is cut off")]);
    assert_eq!(record["archives"][0]["cut_off"], true);
}

#[test]
fn a_file_that_is_no_archive_or_has_no_pipelines_says_so() {
    let folder = Folder::with(&[("text.foz", "This is no archive at all."), ("empty.foz", "")]);
    folder.write("newer.foz", b"\x81FOSSILIZEDB\0\0\0\x07");
    folder.vkarms("stats .").exits(2).complains_of(&[
        "text.foz: it does not start as a Fossilize archive does",
        "newer.foz: it is in Fossilize's format 7",
    ]);
    folder
        .vkarms("stats empty.foz")
        .exits(2)
        .complains_of(&["no pipeline was recorded"]);
}

/// Asserts that each pipeline is in a list of problems with its reason, and that none has a row.
#[track_caller]
fn assert_refused(record: &Value, problems: &str, expected: &[(String, &str)]) {
    for (pipeline, why) in expected {
        only(record, problems, &[("variant", pipeline), ("message", why)]);
    }
    assert_eq!(record["pipelines"], json!([]));
}

#[test]
fn graphics_state_whose_counts_or_indices_are_wrong_never_reaches_the_driver() {
    let mut archive = ArchiveWriter::new();
    let info = archive.graphics_info();
    let mut pass_with = |section: &str, change: fn(&mut Value)| {
        let mut pass = render_pass();
        change(&mut pass);
        json!({"renderPass": archive.add(section, &pass)})
    };
    let cases = [
        (
            pass_with("renderPasses", |pass| {
                pass["subpasses"][0]["colorAttachments"][0]["attachment"] = json!(2);
            }),
            "names attachment 2",
        ),
        (
            pass_with("renderPasses2", |pass| pass["dependencies"][0]["dstSubpass"] = json!(1)),
            "names subpass 1",
        ),
        (
            pass_with("renderPasses", |pass| {
                pass["pNext"] = json!([{"sType": 1_000_053_000, "viewMasks": [1, 1]}]);
            }),
            "2 view masks",
        ),
        (
            pass_with("renderPasses2", |pass| {
                pass["subpasses"][0]["resolveAttachments"] = json!([{"attachment": 0}, {"attachment": 0}]);
            }),
            "2 resolve attachments",
        ),
        (json!({"subpass": 1}), "no subpass 1"),
        (json!({"layout": NULL}), "needs a pipeline layout"),
        (json!({"dynamicState": null}), "0 viewports, and needs 1"),
        (json!({"rasterizationState": null}), "no `rasterizationState`"),
        (json!({"depthStencilState": {"front": 3}}), "`front` is missing, or has the wrong type"),
        (
            json!({"multisampleState": {"rasterizationSamples": 64, "sampleMask": [1]}}),
            "1 words of sample mask",
        ),
        (json!({"multisampleState": {"rasterizationSamples": 3}}), "`rasterizationSamples` is 3"),
        (json!({"colorBlendState": {"attachments": []}}), "blend state for 0 of 1"),
        (
            json!({"vertexInputState": {"pNext": [{"sType": 1_000_190_001, "vertexBindingDivisorCount": 9}]}}),
            "0 divisors",
        ),
        (json!({"stages": [info["stages"][1]]}), "a vertex shader or a mesh shader"),
        (json!({"stages": [info["stages"][0], info["stages"][0]]}), "two shaders for one stage"),
        (json!({"stages": [with(&info["stages"][0], json!({"stage": 32}))]}), "no stage 0x20"),
    ];
    let expected = cases.map(|(changes, why)| (archive.add("graphicsPipelines", &with(&info, changes)), why));
    assert_refused(&stats_of(&archive, "--validate", 2), "errors", &expected);
}

#[test]
fn layouts_constants_and_groups_that_do_not_fit_never_reach_the_driver() {
    let mut archive = ArchiveWriter::new();
    let info = archive.compute_info(KERNEL);
    let mut too_few_samplers = set_layout(&[7, 0]);
    too_few_samplers["bindings"][1]["descriptorCount"] = json!(2);
    too_few_samplers["bindings"][1]["immutableSamplers"] = json!([archive.add("samplers", &sampler())]);
    let too_few_flags =
        with(&set_layout(&[7, 7]), json!({"pNext": [{"sType": 1_000_161_000, "bindingFlags": [0]}]}));
    let constants_with =
        |changes: Value| json!({"stage": {"specializationInfo": with(&constants(&[8]), changes)}});

    let cases = [
        (json!({"layout": archive.layout(&[])}), "set 0, binding 0, which its layout lacks"),
        (json!({"layout": archive.layout(&[1_000_351_000])}), "no list of types"),
        (json!({"layout": archive.layout_of_set(&too_few_samplers)}), "1 immutable samplers, and needs 2"),
        (json!({"layout": archive.layout_of_set(&too_few_flags)}), "1 binding flags, and needs 2"),
        (constants_with(json!({"dataSize": 400})), "4 bytes of constants, and needs 400"),
        (
            constants_with(json!({"mapEntries": [{"offset": 2, "size": 4, "constantID": 0}]})),
            "outside its 4 bytes",
        ),
        (json!({"stage": {"name": "other"}}), "no compute entry point `other`"),
    ];
    let mut expected: Vec<_> = cases
        .map(|(changes, why)| (archive.add("computePipelines", &with(&info, changes)), why))
        .into();

    let rays = archive.ray_tracing_info();
    for shader in [2, 6] {
        let groups = json!({"groups": [group(json!({"generalShader": shader}))]});
        expected.push((
            archive.add("raytracingPipelines", &with(&rays, groups)),
            "`generalShader` is no stage of that kind",
        ));
    }
    let no_library = json!({"libraryInfo": {"libraries": [expected[7].0]}});
    expected.push((archive.add("raytracingPipelines", &with(&rays, no_library)), "which is no library"));
    assert_refused(&stats_of(&archive, "--validate", 2), "errors", &expected);
}

#[test]
fn what_the_device_lacks_or_vkarms_does_not_replay_is_skipped_by_name() {
    let mut archive = ArchiveWriter::new();
    let info = archive.graphics_info();
    let cases = [
        (
            json!({"pNext": [{"sType": 1_000_166_001}]}),
            "PIPELINE_REPRESENTATIVE_FRAGMENT_TEST_STATE_CREATE_INFO_NV",
        ),
        (
            json!({"dynamicState": {"dynamicState": [0, 1, 1_000_087_000]}}),
            "VK_NV_clip_space_w_scaling, which this device lacks",
        ),
        (
            json!({"inputAssemblyState": {"topology": 99}}),
            "VkPrimitiveTopology 99, which vkarms does not know",
        ),
        (json!({"viewportState": {"viewportCount": 1000}}), "1000 viewports; this device allows"),
        (json!({"flags": 0x2000_0000}), "descriptorBuffer, which is off unless the archive says"),
    ];
    let expected = cases.map(|(changes, why)| (archive.add("graphicsPipelines", &with(&info, changes)), why));
    assert_refused(&stats_of(&archive, "--validate", 2), "skipped", &expected);
}
