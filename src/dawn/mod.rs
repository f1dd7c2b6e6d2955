//! The WebGPU executor, which runs plans through Dawn in a Node.js process.
//!
//! WebGPU takes no SPIR-V, so Dawn compiles each kernel's WGSL: its own source, or the WGSL twin of a built-in
//! kernel.

mod exemptions;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value, json};

pub use self::exemptions::exemption;
use crate::message::Message;
use crate::node::{DAWN_VERSION, DawnDevice, NodeRunner, Toggles};
use crate::plan::reflection::{DescriptorKind, ImageType};
use crate::plan::{
    Constants, Contents, Device, Executor, Image, InitialFill, Inspection, KernelSource, Limits, Module,
    Pass, PassKind, Plan, PlanId, ResourceId, Sample, Words,
};
use crate::results::Adapter;
use crate::shader::compile;
use crate::shader::sample_copy::SampleCopy;
use crate::shader::tint::{self, TintOutput};
use crate::shader::twin::TwinFinder;
use crate::{Error, Progress, Result};

/// A toggle of Dawn's. Unless it is off, Dawn rounds timestamps to tens of microseconds.
const QUANTIZATION: &str = "timestamp_quantization";

/// An [`Executor`] that sends each request on to the Node.js runner.
pub struct DawnExecutor {
    runner: NodeRunner,
    /// The device as the runner describes it.
    opened: DawnDevice,
    /// The same device as it goes into records, with WebGPU's limits.
    device: Device,
    twins: TwinFinder,
    /// The kernels that the runner has compiled and keeps.
    kernels: HashMap<(KernelSource, Constants), Rc<TintOutput>>,
}

impl DawnExecutor {
    /// Opens the adapter that is the Vulkan device `wanted`, or failing that Dawn's own choice.
    ///
    /// `devices` are all the Vulkan devices, among which the adapter is identified.
    pub fn open(
        wanted: &Device,
        devices: &[Device],
        mut toggles: Toggles,
        twins: TwinFinder,
        progress: &dyn Progress,
    ) -> Result<(Self, Adapter)> {
        if !toggles.enable.iter().chain(&toggles.disable).any(|name| name == QUANTIZATION) {
            toggles.disable.push(QUANTIZATION.into());
        }

        let mut runner = NodeRunner::start(progress)?;
        let opened = runner.open(Some(&wanted.name), &toggles)?;

        let unknown =
            Device { name: opened.id.clone(), driver: opened.description.clone(), ..Device::default() };
        let found = [wanted].into_iter().chain(devices).find(|device| is_adapter(device, &opened));
        let device = Device {
            timestamp_period_ns: opened.features.iter().any(|name| name == "timestamp-query").then_some(1.0),
            timestamp_bits: Some(64),
            statistics: false,
            queue: None,
            limits: limits(&opened, found.unwrap_or(wanted).limits.clone()),
            ..found.cloned().unwrap_or(unknown)
        };
        // If several devices look like the adapter, it is not known which of them Dawn chose.
        let lookalikes = devices.iter().filter(|device| is_adapter(device, &opened)).count();
        let same_device = if !is_adapter(wanted, &opened) {
            Some(false)
        } else if lookalikes <= 1 {
            Some(true)
        } else {
            None
        };
        let adapter = Adapter {
            version: DAWN_VERSION.into(),
            device: device.clone(),
            same_device,
            toggles: toggles.signed(),
        };
        Ok((Self { runner, opened, device, twins, kernels: HashMap::new() }, adapter))
    }

    /// Sends the runner a request for the operation `op` on this device. `doing` names it in errors.
    fn call(&mut self, op: &str, mut request: Value, data: Vec<Contents>, doing: &str) -> Result<Message> {
        request["op"] = op.into();
        request["device"] = self.opened.device.into();
        self.runner.call(request, data, doing)
    }

    /// Has the runner compile a module's WGSL, unless it has done so already.
    fn compile_kernel(&mut self, Module { kernel, constants, entry, .. }: &Module) -> Result<Rc<TintOutput>> {
        let key = (kernel.clone(), constants.clone());
        if let Some(built) = self.kernels.get(&key) {
            return Ok(Rc::clone(built));
        }
        let (text, entry) = match kernel {
            KernelSource::Builtin(name) => (self.twins.source(name)?, None),
            KernelSource::File(source) => {
                (compile::expand(source, compile::AS_WRITTEN)?, Some(entry.as_str()))
            }
        };
        let built =
            Rc::new(tint::compile_on_device(&mut self.runner, &self.opened, &text, entry, constants, true)?);
        self.kernels.insert(key, Rc::clone(&built));
        Ok(built)
    }

    /// Describes how to run a pass, as the `Launch` of `tools/webgpu/runner/passes.js`.
    fn launch(&mut self, plan: &Plan, pass: &Pass) -> Result<Value> {
        let pipeline = plan.pipeline(pass);
        let stages = pipeline
            .stages
            .iter()
            .map(|module| self.compile_kernel(module))
            .collect::<Result<Vec<_>>>()?;
        let entries = bind_group_entries(plan, pass, &stages)?;

        let groups = match pass.kind {
            PassKind::Dispatch(size) => Some(size.groups(stages[0].module.reflection.workgroup_size)),
            _ => None,
        };
        let max_groups = self.device.limits.groups[0];
        if groups.is_some_and(|groups| groups.iter().any(|&count| count > max_groups)) {
            return Err(Error::Unsupported(format!(
                "{pipeline} starts more than the {max_groups} workgroups that WebGPU allows on an axis"
            )));
        }

        let kept: Map<_, _> = stages
            .iter()
            .map(|stage| (stage.module.reflection.stage.name().into(), stage.kept.into()))
            .collect();
        Ok(json!({ "stages": kept, "raster": pipeline.state.raster, "groups": groups, "entries": entries }))
    }
}

/// An entry for each binding that a pass's compiled `stages` use, in the order of group and binding numbers.
fn bind_group_entries(plan: &Plan, pass: &Pass, stages: &[Rc<TintOutput>]) -> Result<Vec<Value>> {
    let mut entries = BTreeMap::new();
    for placement in stages.iter().flat_map(|stage| &stage.module.placements) {
        // Tint drops the bindings that an entry point does not use, and renumbers the others.
        let Some(actual) = placement.actual else { continue };
        let Some(bound) = pass.bindings.iter().find(|binding| placement.answers_to(&binding.slot)) else {
            let pipeline = plan.pipeline(pass);
            let name = placement.name.as_deref().unwrap_or_default();
            return Err(Error::Input(format!("{pipeline} uses `{name}`, but the plan binds nothing to it")));
        };

        let descriptor = stages
            .iter()
            .filter(|stage| stage.module.placements.contains(placement))
            .flat_map(|stage| &stage.module.reflection.descriptors)
            .filter(|descriptor| [descriptor.set, descriptor.binding] == actual)
            .find(|descriptor| descriptor.image.is_some());
        let dimension = descriptor.and_then(|descriptor| descriptor.image).map(dimension);
        let is_sampled = descriptor.is_some_and(|descriptor| descriptor.kind != DescriptorKind::StorageImage);
        let image = plan.resource(bound.view.resource).shape.image();
        let swizzle = image
            .map(|image| image.swizzle)
            .filter(|swizzle| is_sampled && !swizzle.is_identity());
        let [group, binding] = placement.declared;
        let entry = json!({ "group": group, "binding": binding, "view": bound.view, "dimension": dimension, "swizzle": swizzle });
        entries.insert(placement.declared, entry);
    }
    Ok(entries.into_values().collect())
}

/// The `GPUTextureViewDimension` of an image, such as `2d` or `cube-array`.
fn dimension(image: ImageType) -> String {
    let name = format!("{:?}", image.dimension).replace("Dim", "").to_lowercase();
    if image.arrayed { name + "-array" } else { name }
}

impl Executor for DawnExecutor {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_usable(&self) -> bool {
        !self.runner.has_ended()
    }

    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>> {
        plan.validate(&self.device.limits)
            .map_err(|error| Error::Unsupported(format!("in WebGPU, {error}")))?;
        let is_lacked = |needed: &&str| !self.opened.features.iter().any(|name| name == needed);
        if let Some(feature) = exemptions::needed_features(plan).into_iter().find(is_lacked) {
            return Err(Error::Unsupported(format!(
                "needs WebGPU's feature `{feature}`, which this adapter lacks"
            )));
        }
        let launches = plan.passes().map(|pass| self.launch(plan, pass)).collect::<Result<Vec<_>>>()?;

        // Send the plan without its pipelines, which the launches stand for, and with the sizes of its resources.
        let mut serialised = json!(plan.map_pipelines(|_| Ok(()))?);
        let data = plan.contents();
        for ((index, resource), bytes) in plan.resources.iter().enumerate().zip(&data) {
            let declared = &mut serialised["resources"][index];
            declared["bytes"] = resource.shape.bytes().into();
            declared["data_bytes"] = bytes.len().into();
            if let Some(Image { format, samples, .. }) = resource.shape.image() {
                let [width, height] = format.block.unwrap_or([1, 1]);
                declared["block"] = json!({ "width": width, "height": height, "bytes": format.texel_bytes });
                if samples > 1 {
                    let spread = SampleCopy::Spread.wgsl(format, &self.device);
                    declared["sample_copies"] =
                        json!({ "spread": spread, "gather": SampleCopy::Gather.wgsl(format, &self.device) });
                }
            }
        }
        let request = json!({ "id": id, "plan": serialised, "launches": launches });
        self.call("load", request, data, "loading a plan")?;
        Ok(Vec::new())
    }

    fn unload(&mut self, plan: PlanId) {
        // Whatever makes this request fail will make the next one fail too, and that reports it.
        let _ = self.call("unload", json!({ "plan": plan }), Vec::new(), "freeing a plan");
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        self.call("relocate", json!({ "moved": plans }), Vec::new(), "moving buffers")
            .map(drop)
    }

    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()> {
        let request =
            json!({ "plan": plan, "poison": start.poison(), "carried": start == InitialFill::Carried });
        self.call("execute", request, Vec::new(), "running a plan").map(drop)
    }

    fn read(&mut self, plan: PlanId, resource: ResourceId, words: Range<u64>) -> Result<Words> {
        let request =
            json!({ "plan": plan, "resource": resource, "start": words.start * 4, "end": words.end * 4 });
        let reply = self.call("read", request, Vec::new(), "reading an output")?;
        Ok(bytemuck::pod_collect_to_vec(&reply.bytes).into())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let request = json!({ "samples": samples, "defers_timestamps": self.device.defers_timestamps() });
        let reply = self.call("time", request, Vec::new(), "timing")?;
        Ok(bytemuck::pod_collect_to_vec(&reply.bytes))
    }
}

/// Whether a Vulkan device looks like the adapter that Dawn opened.
///
/// WebGPU gives only the adapter's name, in another spelling, and a description of its driver.
fn is_adapter(device: &Device, opened: &DawnDevice) -> bool {
    let normalised = |text: &str| {
        text.chars()
            .filter(char::is_ascii_alphanumeric)
            .collect::<String>()
            .to_lowercase()
    };
    normalised(&device.name) == normalised(&opened.id)
        && normalised(&opened.description).contains(&normalised(&device.driver))
}

/// The adapter's limits in WebGPU. Those that WebGPU does not report are taken from `native`.
fn limits(opened: &DawnDevice, native: Limits) -> Limits {
    let limit_u64 = |name: &str| opened.limits.get(name).copied().unwrap_or_default();
    let limit_u32 = |name: &str| limit_u64(name).try_into().unwrap_or(u32::MAX);
    Limits {
        threads: limit_u32("maxComputeInvocationsPerWorkgroup"),
        workgroup_size: ["X", "Y", "Z"].map(|axis| limit_u32(&format!("maxComputeWorkgroupSize{axis}"))),
        groups: [limit_u32("maxComputeWorkgroupsPerDimension"); 3],
        shared_bytes: limit_u32("maxComputeWorkgroupStorageSize"),
        storage_bytes: limit_u64("maxStorageBufferBindingSize").min(limit_u64("maxBufferSize")),
        uniform_bytes: limit_u64("maxUniformBufferBindingSize"),
        push_constant_bytes: limit_u32("maxImmediateSize"),
        storage_buffers: limit_u32("maxStorageBuffersPerShaderStage"),
        image_size: limit_u32("maxTextureDimension2D"),
        subgroup_operations: opened.features.iter().any(|name| name == "subgroups"),
        ..native
    }
}
