//! Writes Fossilize archives, and has ordinary create infos for tests to change.

use std::io::Write;
use std::process::Command;

use base64::Engine;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};

use crate::common::{self, Expect, Folder};

pub const NULL: &str = "0000000000000000";
pub const ALL_STAGES: u32 = 0x7fff_ffff;
pub const RGBA8: u32 = 37;
pub const DEPTH32: u32 = 126;

/// An archive in the making. Each method adds an entry, and most return its hash.
#[derive(Clone, Default)]
pub struct ArchiveWriter {
    /// The entries as they are to stand in the file.
    pub entries: Vec<Vec<u8>>,
    /// The hash that was given out last.
    pub last_hash: u64,
}

/// A copy of a JSON object with some fields replaced or added. A null removes its field.
pub fn with(base: &Value, changes: Value) -> Value {
    let mut changed = base.clone();
    for (name, value) in changes.as_object().unwrap() {
        match value {
            Value::Null => drop(changed.as_object_mut().unwrap().shift_remove(name)),
            Value::Object(_) if base[name].is_object() => changed[name] = with(&base[name], value.clone()),
            _ => changed[name] = value.clone(),
        }
    }
    changed
}

impl ArchiveWriter {
    /// An archive of a program that had these features.
    pub fn of_program(features: Value) -> Self {
        let mut archive = Self::default();
        archive.application(features);
        archive
    }

    /// An archive of a program that had no robustness.
    pub fn new() -> Self {
        Self::of_program(json!({"robustBufferAccess": 0}))
    }

    pub fn bytes(&self) -> Vec<u8> {
        [&b"\x81FOSSILIZEDB\0\0\0\x06"[..], &self.entries.concat()].concat()
    }

    /// Adds an entry, whose contents `make` gives for its hash.
    pub fn entry(&mut self, tag: u32, make: impl FnOnce(&str) -> Vec<u8>) -> String {
        self.last_hash += 1;
        let hash = format!("{:016x}", self.last_hash);
        let contents = make(&hash);
        let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&contents).unwrap();
        let stored = encoder.finish().unwrap();
        let mut checksum = flate2::Crc::new();
        checksum.update(&stored);

        let words = [stored.len() as u32, 2, checksum.sum(), contents.len() as u32].map(u32::to_le_bytes);
        self.entries
            .push([format!("{tag:024x}{hash}").as_bytes(), &words.concat(), &stored].concat());
        hash
    }

    /// Adds a create info to the section of this name, such as `setLayouts`.
    pub fn add(&mut self, section: &str, info: &Value) -> String {
        let tag = match section {
            "samplers" => 1,
            "setLayouts" => 2,
            "pipelineLayouts" => 3,
            "renderPasses" | "renderPasses2" => 5,
            "graphicsPipelines" => 6,
            "computePipelines" => 7,
            "raytracingPipelines" => 9,
            _ => panic!("there is no section {section}"),
        };
        self.entry(tag, |hash| json!({"version": 6, section: {hash: info}}).to_string().into_bytes())
    }

    pub fn application(&mut self, features: Value) -> String {
        let info = json!({"applicationName": "test", "applicationVersion": 1, "engineVersion": 0, "apiVersion": 4_206_592});
        let document = json!({"version": 6, "applicationInfo": info, "physicalDeviceFeatures": features});
        self.entry(0, |_| document.to_string().into_bytes())
    }

    /// Compiles GLSL for the stage with this file ending, and adds the module. Returns a stage of a pipeline.
    pub fn stage(&mut self, ending: &str, source: &str) -> Value {
        let folder = Folder::with(&[(&format!("shader.{ending}"), source)]);
        let mut glslc = Command::new("glslc");
        glslc.args(["-g", "--target-env=vulkan1.2", "-o", "out.spv", &format!("shader.{ending}"), "-I"]);
        glslc.arg(common::input("stats/stages")).current_dir(folder.path()).exits(0);
        let code = std::fs::read(folder.path().join("out.spv")).unwrap();

        let mut encoded = Vec::new();
        for mut word in code.as_chunks().0.iter().copied().map(u32::from_le_bytes) {
            while word > 0x7f {
                encoded.push(word as u8 | 0x80);
                word >>= 7;
            }
            encoded.push(word as u8);
        }
        let info =
            json!({"varintOffset": 0, "varintSize": encoded.len(), "codeSize": code.len(), "flags": 0});
        let module = self.entry(4, |hash| {
            [json!({"version": 6, "shaderModules": {hash: info}}).to_string().as_bytes(), &[0], &encoded]
                .concat()
        });

        // Vulkan's stage flags are in this order.
        let endings = "vert tesc tese geom frag comp task mesh rgen rahit rchit rmiss rint rcall";
        let bit = endings.split(' ').position(|other| other == ending).unwrap();
        json!({"flags": 0, "name": "main", "module": module, "stage": 1 << bit})
    }

    /// Adds one of the shaders in `tests/inputs/stats/stages`. Returns a stage of a pipeline.
    pub fn sample_stage(&mut self, name: &str) -> Value {
        let source = std::fs::read_to_string(common::input("stats/stages").join(name)).unwrap();
        self.stage(name.rsplit_once('.').unwrap().1, &source)
    }

    /// Adds a pipeline layout with one set.
    pub fn layout_of_set(&mut self, set: &Value) -> String {
        let set = self.add("setLayouts", set);
        let ranges = json!([{"stageFlags": ALL_STAGES, "size": 16, "offset": 0}]);
        self.add("pipelineLayouts", &json!({"flags": 0, "pushConstantRanges": ranges, "setLayouts": [set]}))
    }

    /// Adds a pipeline layout whose one set has a binding of each of these descriptor types.
    pub fn layout(&mut self, types: &[u32]) -> String {
        self.layout_of_set(&set_layout(types))
    }

    /// Adds what a compute pipeline with one storage buffer needs, and returns the pipeline's create info.
    pub fn compute_info(&mut self, source: &str) -> Value {
        json!({
            "flags": 0, "basePipelineHandle": NULL, "basePipelineIndex": -1,
            "layout": self.layout(&[7]), "stage": self.stage("comp", source),
        })
    }

    /// Adds what a pipeline needs that draws triangles into a render pass, and returns the pipeline's create info.
    pub fn graphics_info(&mut self) -> Value {
        let stencil = json!({"compareOp": 7, "writeMask": 0, "reference": 0, "compareMask": 0, "passOp": 0, "failOp": 0, "depthFailOp": 0});
        json!({
            "flags": 0, "basePipelineHandle": NULL, "basePipelineIndex": -1, "subpass": 0,
            "layout": self.layout(&[]),
            "renderPass": self.add("renderPasses", &render_pass()),
            "stages": [self.sample_stage("surface.vert"), self.sample_stage("surface.frag")],
            "dynamicState": {"flags": 0, "dynamicState": [0, 1]},
            "vertexInputState": {
                "flags": 0,
                "attributes": [{"location": 0, "binding": 0, "offset": 0, "format": 109}],
                "bindings": [{"binding": 0, "stride": 16, "inputRate": 0}],
            },
            "inputAssemblyState": {"flags": 0, "topology": 3, "primitiveRestartEnable": 0},
            "viewportState": {"flags": 0, "viewportCount": 1, "scissorCount": 1},
            "rasterizationState": {
                "flags": 0, "depthBiasConstantFactor": 0.0, "depthBiasSlopeFactor": 0.0, "depthBiasClamp": 0.0,
                "depthBiasEnable": 0, "depthClampEnable": 0, "polygonMode": 0, "rasterizerDiscardEnable": 0,
                "frontFace": 0, "lineWidth": 1.0, "cullMode": 0,
            },
            "multisampleState": {
                "flags": 0, "rasterizationSamples": 1, "sampleShadingEnable": 0, "minSampleShading": 0.0,
                "alphaToOneEnable": 0, "alphaToCoverageEnable": 0,
            },
            "depthStencilState": {
                "flags": 0, "stencilTestEnable": 0, "maxDepthBounds": 0.0, "minDepthBounds": 0.0, "depthBoundsTestEnable": 0,
                "depthWriteEnable": 1, "depthTestEnable": 1, "depthCompareOp": 1, "front": stencil, "back": stencil,
            },
            "colorBlendState": {
                "flags": 0, "logicOp": 0, "logicOpEnable": 0, "blendConstants": [0.0, 0.0, 0.0, 0.0], "attachments": [blend(15)],
            },
        })
    }

    /// Adds what a ray tracing pipeline with every stage needs, and returns the pipeline's create info.
    pub fn ray_tracing_info(&mut self) -> Value {
        let names = ["camera.rgen", "sky.rmiss", "shade.rchit", "cutout.rahit", "blob.rint", "tint.rcall"];
        let groups = [
            group(json!({"generalShader": 0})),
            group(json!({"generalShader": 1})),
            group(json!({"type": 2, "closestHitShader": 2, "anyHitShader": 3, "intersectionShader": 4})),
            group(json!({"generalShader": 5})),
        ];
        json!({
            "flags": 0, "basePipelineHandle": NULL, "basePipelineIndex": -1, "maxPipelineRayRecursionDepth": 1,
            "layout": self.layout(&[1_000_150_000, 3]), "stages": names.map(|name| self.sample_stage(name)), "groups": groups,
        })
    }
}

pub fn set_layout(types: &[u32]) -> Value {
    let binding = |(ty, number): (&u32, u32)| json!({"descriptorType": ty, "descriptorCount": 1, "stageFlags": ALL_STAGES, "binding": number});
    let bindings: Vec<Value> = types.iter().zip(0..).map(binding).collect();
    json!({"flags": 0, "bindings": bindings})
}

pub fn sampler() -> Value {
    json!({
        "flags": 0, "minFilter": 1, "magFilter": 1, "maxAnisotropy": 1.0, "compareOp": 0, "anisotropyEnable": 0,
        "mipmapMode": 0, "addressModeU": 2, "addressModeV": 2, "addressModeW": 2, "borderColor": 0,
        "unnormalizedCoordinates": 0, "compareEnable": 0, "mipLodBias": 0.0, "minLod": 0.0, "maxLod": 0.0,
    })
}

/// The state of an attachment that is not blended.
pub fn blend(write_mask: u32) -> Value {
    json!({
        "dstAlphaBlendFactor": 0, "srcAlphaBlendFactor": 0, "dstColorBlendFactor": 0, "srcColorBlendFactor": 0,
        "colorWriteMask": write_mask, "alphaBlendOp": 0, "colorBlendOp": 0, "blendEnable": 0,
    })
}

/// A render pass that presents a colour attachment, and has a depth attachment. It has the fields of both versions.
pub fn render_pass() -> Value {
    let attachment = |format: u32, layout: u32| {
        json!({
            "flags": 0, "format": format, "finalLayout": layout, "initialLayout": 0, "loadOp": 1, "storeOp": 0,
            "samples": 1, "stencilLoadOp": 2, "stencilStoreOp": 1,
        })
    };
    json!({
        "flags": 0,
        "attachments": [attachment(RGBA8, 1_000_001_002), attachment(DEPTH32, 3)],
        "subpasses": [{
            "flags": 0, "pipelineBindPoint": 0, "viewMask": 0,
            "colorAttachments": [{"attachment": 0, "layout": 2, "aspectMask": 0}],
            "depthStencilAttachment": {"attachment": 1, "layout": 3, "aspectMask": 0},
        }],
        "dependencies": [{
            "dependencyFlags": 0, "dstAccessMask": 256, "srcAccessMask": 0, "dstStageMask": 1024, "srcStageMask": 1024,
            "dstSubpass": 0, "srcSubpass": u32::MAX, "viewOffset": 0,
        }],
    })
}

/// The struct that stands in for [`render_pass`] with dynamic rendering.
pub fn rendering(colour_format: u32) -> Value {
    json!({
        "sType": 1_000_044_002, "depthAttachmentFormat": DEPTH32, "stencilAttachmentFormat": 0, "viewMask": 0,
        "colorAttachmentFormats": [colour_format],
    })
}

/// A shader group that has no shaders but those in `fields`.
pub fn group(fields: Value) -> Value {
    let none = u32::MAX;
    with(
        &json!({"type": 0, "generalShader": none, "closestHitShader": none, "anyHitShader": none, "intersectionShader": none}),
        fields,
    )
}

/// Specialization constants with these values, whose ids count from 0.
pub fn constants(values: &[u32]) -> Value {
    let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let entries: Vec<Value> = (0..values.len())
        .map(|id| json!({"offset": 4 * id, "size": 4, "constantID": id}))
        .collect();
    json!({"dataSize": data.len(), "data": base64::prelude::BASE64_STANDARD.encode(data), "mapEntries": entries})
}
