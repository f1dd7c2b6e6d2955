//! Places: where arms run, or where shaders are compiled. `docs/places.md` describes them.
//!
//! `axes` makes the places of a command line, and `waves` knows which subgroup sizes a device can be given.

mod axes;
pub(super) mod waves;

use std::collections::HashSet;
use std::str::FromStr;

use indexmap::IndexSet;

pub use self::axes::PlaceAxes;
use super::Launcher;
use crate::files::quote;
use crate::vulkan::DeviceOptions;
use crate::words::joined;
use crate::{Error, Result};

/// The most places in one run. Each keeps a device open.
const MAX_PLACES: usize = 32;
/// The longest name of a place that a user gives.
const MAX_NAME_LENGTH: usize = 64;

/// One way to start the worker that opens the device: with other environment variables, behind a command such as `ssh`,
/// on another device or at another subgroup size.
///
/// It parses from the text that `--on` takes:
///
/// ```
/// let place: vkarms::WorkerPlace = "deck=RADV_PERFTEST=cswave32 ssh deck".parse()?;
/// assert_eq!(place.name, "deck");
/// assert_eq!(place.command, ["ssh", "deck"]);
/// # Ok::<(), vkarms::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerPlace {
    /// What the results call it.
    pub name: String,
    /// The environment variables to set, each with its value.
    pub variables: Vec<(String, String)>,
    /// A program and its arguments, to which the worker's own command is appended. It is empty if there is none.
    pub command: Vec<String>,
    /// The device here, in place of [`DeviceOptions::device`].
    pub device: Option<String>,
    /// The subgroup size here, in place of [`DeviceOptions::wave`].
    pub wave: Option<Wave>,
}

/// Which subgroup size to require of compute pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wave {
    /// This one.
    Size(u32),
    /// Each that the device offers. The place then stands for one place for each size.
    All,
}

impl FromStr for Wave {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let size = text
            .parse()
            .map_err(|_| Error::Input("give sizes such as 32,64, or `all`".into()))?;
        Ok(Self::Size(size))
    }
}

impl FromStr for WorkerPlace {
    type Err = Error;

    /// Parses `NAME=[VAR=VALUE…] [COMMAND…]`. Words are split and quoted as in a POSIX shell, but no shell runs.
    fn from_str(text: &str) -> Result<Self> {
        let (name, rest) = text.split_once('=').unwrap_or_default();
        let name = name.trim();
        let is_allowed = |character: char| character.is_alphanumeric() || "._+-".contains(character);
        let is_name = name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed);
        if !is_name || name.len() > MAX_NAME_LENGTH {
            return Err(Error::Input(format!(
                "start with a name and `=`, as in `base=`, `w32=RADV_PERFTEST=cswave32` or `deck=ssh deck`; a name has \
                 up to {MAX_NAME_LENGTH} letters, digits and `._+-`"
            )));
        }
        if crate::vulkan::is_driver_setting(name) {
            return Err(Error::Input(format!(
                "`{name}` is a variable; put a name first, as in `new={}`",
                text.trim()
            )));
        }

        // On Windows a backslash parts folders, and escapes nothing.
        let rest = if cfg!(windows) { rest.replace('\\', "\\\\") } else { rest.into() };
        let words =
            shlex::split(&rest).ok_or_else(|| Error::Input("a quotation mark is not closed".into()))?;
        let mut place = Self { name: name.into(), ..Self::default() };
        for word in words {
            match word.split_once('=') {
                Some((variable, value)) if place.command.is_empty() && is_variable_name(variable) => {
                    place.variables.push((variable.into(), value.into()));
                }
                _ => place.command.push(word),
            }
        }
        Ok(place)
    }
}

fn is_variable_name(text: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_allowed)
}

impl WorkerPlace {
    /// The name for the `on` of a result. The one place of a run that names none has no name.
    pub(crate) fn label(&self) -> Option<String> {
        (!self.name.is_empty()).then(|| self.name.clone())
    }

    /// The value that this place gives a variable. If it gives several, the last counts.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().rfind(|(other, _)| other == name)?;
        Some(value)
    }

    /// The run's options with this place's device and subgroup size.
    pub(crate) fn device_options(&self, of_run: &DeviceOptions) -> DeviceOptions {
        let mut options = of_run.clone();
        if self.device.is_some() {
            options.device.clone_from(&self.device);
        }
        if let Some(Wave::Size(size)) = self.wave {
            options.wave = Some(size);
        }
        options
    }

    /// The run's launcher with this place's variables and command.
    pub(crate) fn launcher(&self, of_run: &Launcher) -> Launcher {
        let mut launcher = of_run.clone();
        // Only a worker can have an environment of its own.
        if self.label().is_some() {
            launcher.program.get_or_insert("vkarms".into());
        }
        launcher.place = self.clone();
        for (name, value) in &self.variables {
            launcher.environment.set(name, value);
        }
        launcher
    }

    /// The value of `--on` that gives this place's variables and command.
    fn flag_value(&self) -> String {
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={}", quote(value)));
        let words: Vec<String> = variables.chain(self.command.iter().map(|word| quote(word))).collect();
        // The rest of the name is for the device and the subgroup size, which have their own flags.
        let name = self.name.split('/').next().unwrap_or_default();
        format!("{name}={}", words.join(" "))
    }

    /// The flags `--on`, `--device` and `--wave` of a run with these options that has at least these places.
    pub(crate) fn flags(places: &[Self], of_run: &DeviceOptions) -> Vec<String> {
        let mut flags = Vec::new();
        if places
            .iter()
            .any(|place| !place.variables.is_empty() || !place.command.is_empty())
        {
            let values: IndexSet<String> = places.iter().map(Self::flag_value).collect();
            flags.extend(values.into_iter().flat_map(|value| ["--on".into(), value]));
        }

        let mut options: Vec<DeviceOptions> =
            places.iter().map(|place| place.device_options(of_run)).collect();
        if options.is_empty() {
            options.push(of_run.clone());
        }
        let devices: IndexSet<String> = options.iter().filter_map(|options| options.device.clone()).collect();
        let waves: IndexSet<String> =
            options.iter().filter_map(|options| Some(options.wave?.to_string())).collect();
        for (flag, values) in [("--device", devices), ("--wave", waves)] {
            if !values.is_empty() {
                flags.extend([flag.into(), joined(values, ",")]);
            }
        }
        flags
    }

    /// This place with one more part in its name, as `old/wave32` has.
    fn named_after(&self, part: &str) -> Self {
        let name = if self.name.is_empty() { part.into() } else { format!("{}/{part}", self.name) };
        Self { name, ..self.clone() }
    }

    /// Refuses several places, for a command that has one driver.
    pub(crate) fn only_one(given: &[Self], command: &str) -> Result<()> {
        if given.len() <= 1 && given.iter().all(|place| place.wave != Some(Wave::All)) {
            return Ok(());
        }
        Err(Error::Input(format!(
            "`{command}` works at one place; give --on, --device and --wave one value each, and run it again for the next"
        )))
    }

    /// The places of a run that was given these. With none, the run has one place with no name.
    pub(crate) fn of_run(given: &[Self]) -> Result<Vec<Self>> {
        if given.len() > MAX_PLACES {
            return Err(Error::Input(format!(
                "--on, --device and --wave make {} places; give at most {MAX_PLACES} in one run",
                given.len()
            )));
        }
        // A name is also a folder's, which may ignore case.
        let mut names = HashSet::new();
        if let Some(Self { name, .. }) = given.iter().find(|place| !names.insert(place.name.to_lowercase())) {
            return Err(Error::Input(format!(
                "two places are called `{name}`; give each --on its own name, and list a device or a size once"
            )));
        }
        Ok(if given.is_empty() { vec![Self::default()] } else { given.to_vec() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn variables_end_where_the_command_starts() {
        let place: WorkerPlace = " a.1 =X=1 Y='two words' ssh -o Port=22 deck".parse().unwrap();
        assert_eq!(place.name, "a.1");
        assert_eq!(place.variables, [("X".into(), "1".into()), ("Y".into(), "two words".into())]);
        assert_eq!(place.command, ["ssh", "-o", "Port=22", "deck"]);
        assert_eq!(
            "base=".parse::<WorkerPlace>().unwrap(),
            WorkerPlace { name: "base".into(), ..WorkerPlace::default() }
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("ssh deck", "start with a name"),
            ("ssh -o Port=22 deck", "start with a name"),
            ("=X=1", "start with a name"),
            ("../up=", "start with a name"),
            ("ACO_DEBUG=noopt", "`new=ACO_DEBUG=noopt`"),
            ("VK_DRIVER_FILES=a.json", "put a name first"),
            ("a=X='1", "not closed"),
        ] {
            let error = text.parse::<WorkerPlace>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_place_parses_back_from_its_flag(
            variables in prop::collection::vec(("[A-Z_][A-Z0-9_]{0,5}", "[ -~é]{0,8}"), 1..4),
            arguments in prop::collection::vec("[ -~é]{0,8}", 0..4),
        ) {
            let command = [vec!["ssh".to_owned()], arguments].concat();
            let place = WorkerPlace { name: "x".into(), variables, command, ..WorkerPlace::default() };
            prop_assert_eq!(place.flag_value().parse::<WorkerPlace>().unwrap(), place);
        }
    }
}
