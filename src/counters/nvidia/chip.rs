//! What CUPTI knows of a chip: its metrics, how to set the hardware up for them, and how to compute them from samples.

use std::ffi::{CStr, CString};

use super::calls::{self, Handle};
use super::cupti::{Cupti, MetricNames};
use crate::Result;

/// `CUPTI_PROFILER_TYPE_PM_SAMPLING`.
const PM_SAMPLING: u32 = 1;
/// The values of `CUpti_MetricType` for counters and for throughputs. No ratio is used.
const METRIC_KINDS: [u32; 2] = [0, 2];

/// One device's chip.
pub struct Chip {
    pub cupti: Cupti,
    /// The device's index in CUDA.
    pub device: usize,
    pub name: CString,
    /// CUPTI's record of which counters the device has.
    availability: Vec<u8>,
}

impl Chip {
    pub fn open(cupti: Cupti, device: usize) -> Result<Self> {
        // SAFETY: the name is a C string of CUPTI's, and the buffer has the size that CUPTI asked for.
        unsafe {
            cupti.call(calls::Initialize {})?;
            let name = cupti.call(calls::GetChipName { device, ..Default::default() })?.chip;
            if name.is_null() {
                return Err(cupti.outdated("does not know this chip"));
            }
            let name = CStr::from_ptr(name).to_owned();
            let bytes = cupti.call(calls::GetAvailability { device, ..Default::default() })?.bytes;
            let mut availability = vec![0; bytes];
            cupti.call(calls::GetAvailability { device, bytes, availability: availability.as_mut_ptr() })?;
            Ok(Self { cupti, device, name, availability })
        }
    }

    /// The names of all the chip's counters and throughputs, without suffixes such as `.sum`.
    pub fn metric_names(&self) -> Result<Vec<String>> {
        let host = HostObject::new(self)?;
        let mut names = Vec::new();
        for kind in METRIC_KINDS {
            // SAFETY: the host object is alive, and so is the array of `count` C strings that it returns.
            unsafe {
                let listed =
                    self.cupti
                        .call(calls::GetBaseMetrics { host: host.raw, kind, ..Default::default() })?;
                for index in 0..listed.count {
                    names.push(CStr::from_ptr(*listed.names.add(index)).to_string_lossy().into_owned());
                }
            }
        }
        Ok(names)
    }

    /// Works out how to set the hardware up for these metrics.
    pub fn configure(&self, metrics: MetricNames) -> Result<Configuration<'_>> {
        let object = HostObject::new(self)?;
        let host = object.raw;
        // SAFETY: the host object and the names are alive, and the buffer has the size that CUPTI asked for.
        unsafe {
            self.cupti
                .call(calls::AddMetrics { host, names: metrics.as_ptr(), count: metrics.count() })?;
            let bytes = self.cupti.call(calls::GetConfigSize { host, bytes: 0 })?.bytes;
            let mut image = vec![0; bytes];
            let config = image.as_mut_ptr();
            self.cupti.call(calls::GetConfig { host, bytes, config })?;
            let runs = self.cupti.call(calls::GetPasses { bytes, config, passes: 0 })?.passes;
            Ok(Configuration { metrics, image, runs, host: object })
        }
    }
}

/// A set of metrics, with the hardware's settings for them.
pub struct Configuration<'a> {
    pub metrics: MetricNames,
    /// The settings, in CUPTI's own format.
    pub image: Vec<u8>,
    /// How many runs the hardware needs to count them all. Sampling allows only one.
    pub runs: usize,
    host: HostObject<'a>,
}

impl Configuration<'_> {
    /// The value of each metric in one sample.
    ///
    /// # Safety
    /// `data` must have been decoded under this configuration, and hold that sample.
    pub unsafe fn evaluate(&self, data: &[u8], sample: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.metrics.count()];
        let parameters = calls::Evaluate {
            host: self.host.raw,
            data: data.as_ptr(),
            bytes: data.len(),
            sample,
            names: self.metrics.as_ptr(),
            count: self.metrics.count(),
            values: values.as_mut_ptr(),
        };
        // SAFETY: the caller's promise, and there is room for a value of each metric.
        unsafe { self.host.cupti.call(parameters) }?;
        Ok(values)
    }
}

/// CUPTI's object for the work that needs no device. Metrics can be added to one, but never removed.
struct HostObject<'a> {
    cupti: &'a Cupti,
    raw: Handle,
}

impl<'a> HostObject<'a> {
    fn new(chip: &'a Chip) -> Result<Self> {
        let parameters = calls::HostInitialize {
            profiler: PM_SAMPLING,
            chip: chip.name.as_ptr(),
            availability: chip.availability.as_ptr(),
            ..Default::default()
        };
        // SAFETY: both pointers are into `chip`, which outlives the object.
        let raw = unsafe { chip.cupti.call(parameters) }?.host;
        Ok(Self { cupti: &chip.cupti, raw })
    }
}

impl Drop for HostObject<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the object's only owner.
        _ = unsafe { self.cupti.call(calls::HostDeinitialize { host: self.raw }) };
    }
}
