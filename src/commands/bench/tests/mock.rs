//! A simulated device with a clock of its own, and a workload whose arms' names say how they behave.

use std::collections::HashMap;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::plan::{
    Case, Device, DeviceKind, Draft, Executor, InitialFill, Inspection, Metrics, Mismatch, Outputs, Pass,
    Plan, PlanContext, PlanId, Reference, ResourceId, Sample, Words, Workload,
};
use crate::{Error, Result};

/// The kernel with which the harness warms the device up and watches for drift.
pub const BALLAST: &str = "harness/ballast";
/// The time of the ballast, and of any kernel whose name is not a number of microseconds.
pub const USUAL_US: f64 = 500.0;
/// The time that evicting the caches takes.
pub const EVICTION_US: f64 = 3000.0;
/// The entries that the arm `list` needs room for. Its first plan has room for fewer.
pub const LIST_NEEDS: u32 = 100;
const RIGHT_ANSWER: u32 = 42;

/// An executor that runs nothing, and only advances its clock. Some fields set how it behaves, and the others log what
/// it was asked to do.
pub struct MockExecutor {
    pub device: Device,
    /// Given the microseconds of work so far, how many times slower the device runs.
    pub slowdown: fn(f64) -> f64,
    /// Each dispatch takes up to this share longer.
    pub noise: f64,
    /// The chance that a dispatch takes 20 times as long.
    pub outliers: f64,
    /// A plan with buffers of its own takes up to this share longer, depending on where they lie in memory.
    pub placement: f64,
    /// The factor by which each plan's current placement slows it.
    pub placement_factors: HashMap<PlanId, f64>,
    /// Whether both timestamps of a span are taken after its work.
    pub late_timestamps: bool,
    /// What the timestamp counter read at the start.
    pub first_tick: u64,
    /// The microseconds of work after which the device is lost.
    pub lost_after_us: f64,
    /// The microseconds of work so far.
    pub now_us: f64,
    /// The length of each submit.
    pub submits_us: Vec<f64>,
    /// The first kernel of each sample, and whether it was timed.
    pub samples: Vec<(String, bool)>,
    pub is_lost: bool,
    /// The plans that are loaded.
    pub plans: HashMap<PlanId, Plan>,
    pub random: ChaCha8Rng,
}

impl MockExecutor {
    /// A GPU on which every dispatch takes exactly its time.
    pub fn new(seed: u64) -> Self {
        Self {
            device: Device {
                kind: DeviceKind::Discrete,
                timestamp_period_ns: Some(1.0),
                timestamp_bits: Some(64),
                ..Device::default()
            },
            slowdown: |_| 1.0,
            noise: 0.0,
            outliers: 0.0,
            placement: 0.0,
            placement_factors: HashMap::new(),
            late_timestamps: false,
            first_tick: 0,
            lost_after_us: f64::INFINITY,
            now_us: 0.0,
            submits_us: Vec::new(),
            samples: Vec::new(),
            is_lost: false,
            plans: HashMap::new(),
            random: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    fn plan(&self, plan: PlanId) -> &Plan {
        &self.plans[&plan]
    }

    /// The name of each of a plan's timed passes. [`MockWorkload`] puts its names into the push constants.
    fn kernels(&self, plan: PlanId) -> Vec<String> {
        let plan = self.plan(plan);
        let name = |pass: &Pass| match &pass.push_constants[..] {
            [] => plan.pipeline(pass).to_string(),
            name => String::from_utf8_lossy(name).into(),
        };
        plan.timed.iter().map(name).collect()
    }

    /// What the timestamp counter reads at the current time.
    fn tick(&self) -> u64 {
        let ticks = (self.now_us * 1e3 / self.device.timestamp_period_ns.unwrap()).round() as u64;
        let valid_bits = u64::MAX >> (64 - self.device.timestamp_bits.unwrap());
        self.first_tick.wrapping_add(ticks) & valid_bits
    }

    /// Puts a plan's own buffers, if it has any, somewhere new.
    fn place(&mut self, id: PlanId) {
        let has_own = self.plan(id).resources.iter().any(|resource| resource.borrowed.is_none());
        let share =
            if has_own && self.placement > 0.0 { self.placement * self.random.random::<f64>() } else { 0.0 };
        self.placement_factors.insert(id, 1.0 + share);
    }

    /// Advances the clock by the time that these kernels take.
    fn dispatch(&mut self, plan: PlanId, kernels: &[String]) -> Result<()> {
        for kernel in kernels {
            let noise = 1.0 + self.noise * self.random.random::<f64>();
            let outlier = if self.random.random_bool(self.outliers) { 20.0 } else { 1.0 };
            self.now_us += kernel.parse().unwrap_or(USUAL_US)
                * (self.slowdown)(self.now_us)
                * noise
                * outlier
                * self.placement_factors[&plan];
            if self.now_us > self.lost_after_us || kernel == "fatal" {
                self.is_lost = true;
                return Err(Error::DeviceLost(kernel.clone()));
            }
        }
        Ok(())
    }
}

impl Executor for &mut MockExecutor {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_usable(&self) -> bool {
        !self.is_lost
    }

    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>> {
        self.plans.insert(id, plan.clone());
        self.place(id);
        Ok(vec![Inspection::default(); plan.pipelines.len()])
    }

    fn unload(&mut self, plan: PlanId) {
        self.plans.remove(&plan);
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        for &plan in plans {
            self.place(plan);
        }
        Ok(())
    }

    fn execute(&mut self, plan: PlanId, _: InitialFill) -> Result<()> {
        self.dispatch(plan, &self.kernels(plan))
    }

    fn read(&mut self, plan: PlanId, resource: ResourceId, words: Range<u64>) -> Result<Words> {
        let word = match self.plan(plan).resource(resource).name.as_str() {
            "needed" => LIST_NEEDS,
            _ if self.kernels(plan)[0] == "wrong" => RIGHT_ANSWER + 1,
            _ => RIGHT_ANSWER,
        };
        Ok(words.map(|_| word).collect::<Vec<_>>().into())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let start_us = self.now_us;
        let mut ticks = Vec::new();
        for sample in samples {
            let kernels = self.kernels(sample.plan);
            self.samples.push((kernels[0].clone(), !sample.spans.is_empty()));
            if sample.before.is_some() {
                self.now_us += EVICTION_US;
            }
            if sample.spans.is_empty() {
                self.dispatch(sample.plan, &kernels)?;
            }
            for span in &sample.spans {
                let begin = self.tick();
                self.dispatch(sample.plan, &kernels[span.clone()])?;
                let end = self.tick();
                let begin = if self.late_timestamps { end - 40 } else { begin };
                ticks.push([begin, end]);
                // Some time passes between spans, which shows the timer's step.
                self.first_tick = self.first_tick.wrapping_add(1);
            }
        }
        self.submits_us.push(self.now_us - start_us);
        Ok(ticks)
    }
}

/// A case, known by its number. The arm `10+20` is two dispatches of 10 and 20 µs; `wrong` gives a wrong answer,
/// `fatal` loses the device, `unfit` has no plan, and `list` overflows its first guess.
pub struct MockWorkload(pub usize);

impl Workload for MockWorkload {
    fn suite(&self) -> &str {
        "toy"
    }

    fn case(&self) -> Case {
        Case::default().with("n", self.0)
    }

    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft> {
        if arm == "unfit" {
            return Err(Error::Unsupported("it needs subgroups".into()));
        }
        let mut plan = Draft::default();
        let room = if arm == "list" { planning.capacity("list", LIST_NEEDS / 2) } else { 1 };
        let answer = plan.output::<u32>("answer", room.into());
        if arm == "list" {
            let needed = plan.scratch::<u32>("needed", 1);
            plan.capacity("list", room, needed, 0);
        }
        let scratch = plan.scratch::<u32>("scratch", 1);
        for (index, kernel) in arm.split('+').enumerate() {
            plan.pass("harness/touch")
                .write("answer", answer)
                .write("scratch", scratch)
                .groups([1; 3]);
            plan.timed[index].push_constants = kernel.into();
        }
        Ok(plan)
    }

    fn check(&self, _arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        match outputs.words("answer") {
            words @ [RIGHT_ANSWER, ..] => Ok(Metrics::from([("words".into(), words.len() as f64)])),
            words => Err(Mismatch(format!("the answer is {words:?}"))),
        }
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        if left.by_name == right.by_name { Ok(()) } else { Err(Mismatch("the answers differ".into())) }
    }

    fn arguments(&self) -> Vec<String> {
        vec!["toy".into(), "--count".into(), self.0.to_string()]
    }
}
