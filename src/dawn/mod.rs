//! The WebGPU executor: plans run through Dawn, in node. It knows no suite.
//!
//! WebGPU takes no SPIR-V, so Dawn compiles the WGSL of each module's kernel.

mod exemptions;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value, json};

pub use self::exemptions::exemption;
use crate::message::Message;
use crate::node::{DAWN_VERSION, DawnDevice, NodeRunner, Toggles};
use crate::plan::reflection::ImageType;
use crate::plan::{
    Constants, Contents, Device, Executor, InitialFill, Inspection, KernelSource, Limits, Module, Pass,
    PassKind, Plan, PlanId, ResourceId, Sample, Words,
};
use crate::results::Adapter;
use crate::shader::compile;
use crate::shader::tint::{self, TintOutput};
use crate::shader::twin::TwinFinder;
use crate::{Error, Progress, Result};

/// Dawn rounds timestamps to tens of microseconds unless this is off.
const QUANTIZATION: &str = "timestamp_quantization";

pub struct DawnExecutor {
    runner: NodeRunner,
    opened: DawnDevice,
    device: Device,
    twins: TwinFinder,
    kernels: HashMap<(KernelSource, Constants), Rc<TintOutput>>,
}

impl DawnExecutor {
    /// Opens the adapter that is the Vulkan device `wanted`, or failing that Dawn's own choice.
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
        let alike = devices.iter().filter(|device| is_adapter(device, &opened)).count();
        let adapter = Adapter {
            version: DAWN_VERSION.into(),
            device: device.clone(),
            same_device: Some(is_adapter(wanted, &opened)).filter(|same| !same || alike <= 1),
            toggles: toggles.signed(),
        };
        Ok((Self { runner, opened, device, twins, kernels: HashMap::new() }, adapter))
    }

    fn call(&mut self, op: &str, mut request: Value, data: Vec<Contents>, doing: &str) -> Result<Message> {
        (request["op"], request["device"]) = (op.into(), self.opened.device.into());
        self.runner.call(request, data, doing)
    }

    fn kernel(&mut self, Module { kernel, constants, entry, .. }: &Module) -> Result<Rc<TintOutput>> {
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
        let built = Rc::new(tint::make(&mut self.runner, &self.opened, &text, entry, constants, true)?);
        self.kernels.insert(key, Rc::clone(&built));
        Ok(built)
    }

    /// The `Launch` of `tools/webgpu/runner/passes.js`.
    fn launch(&mut self, plan: &Plan, pass: &Pass) -> Result<Value> {
        let kernel = plan.pipeline(pass);
        let stages = kernel
            .stages
            .iter()
            .map(|module| self.kernel(module))
            .collect::<Result<Vec<_>>>()?;
        let mut entries = BTreeMap::new();
        for placement in stages
            .iter()
            .flat_map(|made| &made.module.placements)
            .filter(|one| one.actual.is_some())
        {
            let bound = pass
                .bindings
                .iter()
                .find(|binding| placement.answers_to(&binding.slot))
                .ok_or_else(|| {
                    let name = placement.name.as_deref().unwrap_or_default();
                    Error::Input(format!("{kernel} uses `{name}`, but the plan binds nothing to it"))
                })?;
            let declares = |made: &&Rc<TintOutput>| made.module.placements.contains(placement);
            let descriptors = stages
                .iter()
                .filter(declares)
                .flat_map(|made| &made.module.reflection.descriptors);
            let image = descriptors
                .filter(|one| placement.actual == Some([one.set, one.binding]))
                .find_map(|one| one.image);
            let [group, binding] = placement.declared;
            let entry = json!({ "group": group, "binding": binding, "view": bound.view, "dimension": image.map(dimension) });
            entries.insert(placement.declared, entry);
        }
        let groups = match pass.kind {
            PassKind::Dispatch(size) => Some(size.groups(stages[0].module.reflection.workgroup_size)),
            _ => None,
        };
        let most = self.device.limits.groups[0];
        if groups.is_some_and(|groups| groups.iter().any(|&count| count > most)) {
            return Err(Error::Unsupported(format!(
                "{kernel} starts more than the {most} workgroups that WebGPU allows on an axis"
            )));
        }
        let kept: Map<_, _> = stages
            .iter()
            .map(|made| (made.module.reflection.stage.name().into(), made.kept.into()))
            .collect();
        let entries: Vec<_> = entries.into_values().collect();
        Ok(json!({ "stages": kept, "raster": kernel.state.raster, "groups": groups, "entries": entries }))
    }
}

/// A `GPUTextureViewDimension`.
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
        let launches = plan.passes().map(|pass| self.launch(plan, pass)).collect::<Result<Vec<_>>>()?;
        let mut serialised = json!(plan.build(|_| Ok(()))?);
        let data = plan.contents();
        for ((index, resource), bytes) in plan.resources.iter().enumerate().zip(&data) {
            let declared = &mut serialised["resources"][index];
            (declared["bytes"], declared["data_bytes"]) = (resource.shape.bytes().into(), bytes.len().into());
            declared["texel_bytes"] = resource.shape.image().map(|image| image.format.texel_bytes).into();
        }
        let request = json!({ "id": id, "plan": serialised, "launches": launches });
        self.call("load", request, data, "loading a plan").map(|_| Vec::new())
    }

    fn unload(&mut self, plan: PlanId) {
        // Whatever stops this stops the next request too, which reports it.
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
        Ok(bytemuck::pod_collect_to_vec(&self.call("read", request, Vec::new(), "reading an output")?.bytes)
            .into())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        Ok(bytemuck::pod_collect_to_vec(
            &self.call("time", json!({ "samples": samples }), Vec::new(), "timing")?.bytes,
        ))
    }
}

/// WebGPU tells only an adapter's name, respelt, and its driver's description.
fn is_adapter(device: &Device, opened: &DawnDevice) -> bool {
    let letters = |text: &str| {
        text.chars()
            .filter(char::is_ascii_alphanumeric)
            .collect::<String>()
            .to_lowercase()
    };
    letters(&device.name) == letters(&opened.id)
        && letters(&opened.description).contains(&letters(&device.driver))
}

/// WebGPU's limits, over those of the same device natively.
fn limits(opened: &DawnDevice, native: Limits) -> Limits {
    let wide = |name: &str| opened.limits.get(name).copied().unwrap_or_default();
    let limit = |name: &str| wide(name).try_into().unwrap_or(u32::MAX);
    Limits {
        threads: limit("maxComputeInvocationsPerWorkgroup"),
        workgroup_size: ["X", "Y", "Z"].map(|axis| limit(&format!("maxComputeWorkgroupSize{axis}"))),
        groups: [limit("maxComputeWorkgroupsPerDimension"); 3],
        shared_bytes: limit("maxComputeWorkgroupStorageSize"),
        storage_bytes: wide("maxStorageBufferBindingSize").min(wide("maxBufferSize")),
        uniform_bytes: wide("maxUniformBufferBindingSize"),
        push_constant_bytes: limit("maxImmediateSize"),
        storage_buffers: limit("maxStorageBuffersPerShaderStage"),
        image_size: limit("maxTextureDimension2D"),
        subgroup_operations: opened.features.iter().any(|name| name == "subgroups"),
        ..native
    }
}
