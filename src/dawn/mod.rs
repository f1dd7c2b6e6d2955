//! The WebGPU executor: plans run through Dawn, in node. It knows no suite.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::executor::{Executor, Loaded, Sample};
use crate::node::{self, Opened, Runner, Toggles};
use crate::plan::{Constants, Dispatch, Id, Init, Kernel, Language, Limits, POISON, Plan};
use crate::results::{Device, Pipeline};
use crate::shader::tint::{self, Built, Unit};
use crate::shader::twin::Twins;
use crate::shader::{Toolchain, builtin, compile};
use crate::{Error, Progress, Result};

/// Dawn rounds timestamps to tens of microseconds unless this is off.
const QUANTIZATION: &str = "timestamp_quantization";

pub struct Dawn {
    runner: Runner,
    opened: Opened,
    toggles: Toggles,
    device: Device,
    twins: Twins,
    kernels: HashMap<(Kernel, Constants), Rc<Built>>,
}

impl Dawn {
    /// Opens the adapter that is the Vulkan device `wanted`, or failing that Dawn's own choice.
    /// `devices` are all the Vulkan devices, among which the adapter is identified.
    pub fn open(
        wanted: &Device,
        devices: &[Device],
        mut toggles: Toggles,
        twins: Twins,
        progress: &dyn Progress,
    ) -> Result<Self> {
        if !toggles.enable.iter().chain(&toggles.disable).any(|name| name == QUANTIZATION) {
            toggles.disable.push(QUANTIZATION.into());
        }
        let mut runner = Runner::start(progress)?;
        let opened = runner.open(Some(&wanted.name), &toggles)?;
        let unknown =
            Device { name: opened.id.clone(), driver: opened.description.clone(), ..Device::default() };
        let found = [wanted].into_iter().chain(devices).find(|device| is_adapter(device, &opened));
        let device = Device {
            timestamp_period_ns: opened.features.iter().any(|name| name == "timestamp-query").then_some(1.0),
            timestamp_bits: Some(64),
            statistics: false,
            limits: limits(&opened, found.unwrap_or(wanted).limits.clone()),
            ..found.cloned().unwrap_or(unknown)
        };
        Ok(Self { runner, opened, toggles, device, twins, kernels: HashMap::new() })
    }

    /// Whether the adapter may be this Vulkan device.
    pub fn runs_on(&self, device: &Device) -> bool {
        is_adapter(device, &self.opened)
    }

    pub fn toggles(&self) -> &Toggles {
        &self.toggles
    }

    /// Why WebGPU can never run a plan, if it cannot.
    pub fn cannot_express(plan: &Plan) -> Option<String> {
        plan.dispatches().find_map(|Dispatch { kernel, subgroup_size, .. }| match kernel {
            _ if subgroup_size.is_some() => {
                Some(format!("{kernel} requires a subgroup size, which a WebGPU pipeline cannot"))
            }
            Kernel::Builtin(name) => builtin::manifest(name).ok()?.exemption(name),
            Kernel::File(source) if compile::language(source) == Some(Language::Wgsl) => None,
            Kernel::File(_) => Some(format!("{kernel} is not WGSL, which is all that WebGPU runs")),
        })
    }

    fn call(
        &mut self,
        op: &str,
        mut request: Value,
        data: &[Arc<[u8]>],
        doing: &str,
    ) -> Result<node::Message> {
        (request["op"], request["device"]) = (op.into(), self.opened.device.into());
        self.runner.call(request, data, doing)
    }

    fn kernel(&mut self, Dispatch { kernel, constants, .. }: &Dispatch) -> Result<Rc<Built>> {
        let key = (kernel.clone(), constants.clone());
        if let Some(built) = self.kernels.get(&key) {
            return Ok(Rc::clone(built));
        }
        let (text, entry) = match kernel {
            Kernel::Builtin(name) => (self.twins.source(name)?, None),
            Kernel::File(source) => (compile::expand(source)?, source.entry.as_deref()),
        };
        let unit = Unit { text: &text, entry, constants };
        let built = Rc::new(tint::build(&mut self.runner, &self.opened, &self.toggles, &unit, true)?);
        self.kernels.insert(key, Rc::clone(&built));
        Ok(built)
    }

    /// The `Launch` of `tools/webgpu/runner/plan.js`.
    fn launch(&mut self, dispatch: &Dispatch) -> Result<Value> {
        let kernel = &dispatch.kernel;
        let Built { module, pipeline } = &*self.kernel(dispatch)?;
        let mut entries = Vec::new();
        for placement in module.placements.iter().filter(|placement| placement.actual.is_some()) {
            let bound = dispatch
                .bindings
                .iter()
                .find(|binding| placement.answers_to(&binding.slot))
                .ok_or_else(|| {
                    let name = placement.name.as_deref().unwrap_or_default();
                    Error::Input(format!("{} uses `{name}`, but the plan binds nothing to it", module.name))
                })?;
            let [group, binding] = placement.declared;
            entries.push(json!({ "group": group, "binding": binding, "resource": bound.resource }));
        }
        let groups = dispatch.size.groups(module.reflection.workgroup_size);
        let most = self.device.limits.groups[0];
        if groups.is_some_and(|groups| groups.iter().any(|&count| count > most)) {
            return Err(Error::Unsupported(format!(
                "{kernel} starts more than the {most} workgroups that WebGPU allows on an axis"
            )));
        }
        let immediates = module.reflection.push_constants.as_ref().map_or(0, |block| block.min_bytes);
        Ok(
            json!({ "pipeline": pipeline, "groups": groups, "entries": entries, "immediate_bytes": immediates }),
        )
    }
}

impl Executor for Dawn {
    fn device(&self) -> &Device {
        &self.device
    }

    fn compiler(&self, _plan: &Plan, _toolchain: &Toolchain) -> String {
        "dawn".into()
    }

    fn load(&mut self, plan: &Plan, _toolchain: &Toolchain) -> Result<Loaded> {
        if let Some(reason) = Self::cannot_express(plan) {
            return Err(Error::Unsupported(reason));
        }
        plan.validate(&self.device.limits)
            .map_err(|error| Error::Unsupported(format!("in WebGPU, {error}")))?;
        let launches = plan.dispatches().map(|dispatch| self.launch(dispatch)).collect::<Result<Vec<_>>>()?;
        let (mut serialised, mut data) = (json!(plan), Vec::new());
        for (Id(index), resource) in plan.entries() {
            let bytes =
                if let Init::Data(bytes) = &resource.init { Arc::clone(bytes) } else { Arc::default() };
            let declared = &mut serialised["resources"][index];
            (declared["bytes"], declared["data_bytes"]) = (resource.shape.bytes().into(), bytes.len().into());
            data.push(bytes);
        }
        let request = json!({ "plan": serialised, "launches": launches, "poison": POISON });
        node::parse(self.call("load", request, &data, "loading a plan")?.fields["plan"].take()).map(Loaded)
    }

    fn unload(&mut self, Loaded(plan): Loaded) {
        // Whatever stops this stops the next request too, which reports it.
        let _ = self.call("unload", json!({ "plan": plan }), &[], "freeing a plan");
    }

    fn execute(&mut self, Loaded(plan): Loaded) -> Result<()> {
        self.call("execute", json!({ "plan": plan }), &[], "running a plan").map(drop)
    }

    fn read(&mut self, Loaded(plan): Loaded, resource: Id, words: Range<u64>) -> Result<Vec<u32>> {
        let request =
            json!({ "plan": plan, "resource": resource, "start": words.start * 4, "end": words.end * 4 });
        Ok(bytemuck::pod_collect_to_vec(&self.call("read", request, &[], "reading an output")?.bytes))
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let serialise = |sample: &Sample| json!({ "plan": sample.plan.0, "evict": sample.evict.map(|plan| plan.0), "spans": sample.spans });
        let request = json!({ "samples": Vec::from_iter(samples.iter().map(serialise)) });
        Ok(bytemuck::pod_collect_to_vec(&self.call("time", request, &[], "timing")?.bytes))
    }

    fn pipelines(&self, _plan: Loaded) -> Vec<Pipeline> {
        Vec::new()
    }
}

/// WebGPU tells only an adapter's name, respelt, and its driver's description.
fn is_adapter(device: &Device, opened: &Opened) -> bool {
    let letters =
        |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    letters(&device.name) == letters(&opened.id)
        && letters(&opened.description).contains(&letters(&device.driver))
}

/// WebGPU's limits, over those of the same device natively.
fn limits(opened: &Opened, native: Limits) -> Limits {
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
