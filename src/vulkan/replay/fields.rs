//! Reads the fields of a recorded create info, which may be damaged or made up.

use std::fmt::Display;

use ash::vk;
use serde_json::Value;

use crate::plan::{RecordedId, RecordedKind};
use crate::{Error, Result};

/// The error for recorded state that breaks a rule of Vulkan, on which a driver may read past the end of an array.
pub fn invalid(what: impl Display) -> Error {
    Error::Input(format!("its recorded state is not valid: {what}; record the archive again"))
}

/// Refuses an array whose length differs from the count that goes with it.
pub fn check_length(what: &str, length: usize, count: usize) -> Result<()> {
    if length == count { Ok(()) } else { Err(invalid(format!("it has {length} {what}, and needs {count}"))) }
}

/// Refuses an index that is past an array of `length`, unless it is `!0`, which Vulkan uses for "none".
pub fn check_index(what: &str, index: u32, length: usize) -> Result<()> {
    if index == u32::MAX || (index as usize) < length {
        return Ok(());
    }
    Err(invalid(format!("it names {what} {index}, and has {length}")))
}

/// The error for a struct in a `pNext` chain that replaying does not know, or not in that chain.
pub fn not_replayed(struct_type: vk::StructureType) -> Error {
    Error::Unsupported(format!("it has a struct of the type {struct_type:?}, which vkarms does not replay"))
}

/// One JSON object of a create info.
#[derive(Clone, Copy)]
pub struct RecordedFields<'a>(pub &'a Value);

/// A 32-bit value, which Fossilize may write as signed or as unsigned.
pub fn word(value: &Value) -> Option<u32> {
    let number = value.as_i64()?;
    u32::try_from(number)
        .ok()
        .or_else(|| Some(i32::try_from(number).ok()?.cast_unsigned()))
}

impl<'a> RecordedFields<'a> {
    /// Reads a field that must be there, and be what `convert` accepts.
    pub fn read<T>(self, name: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
        let value = self.0.get(name).and_then(convert);
        value.ok_or_else(|| invalid(format!("`{name}` is missing, or has the wrong type")))
    }

    pub fn has(self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    pub fn unsigned(self, name: &str) -> Result<u32> {
        self.read(name, word)
    }

    pub fn signed(self, name: &str) -> Result<i32> {
        Ok(self.unsigned(name)?.cast_signed())
    }

    pub fn wide(self, name: &str) -> Result<u64> {
        self.read(name, Value::as_u64)
    }

    pub fn boolean(self, name: &str) -> Result<bool> {
        Ok(self.unsigned(name)? != 0)
    }

    pub fn float(self, name: &str) -> Result<f32> {
        Ok(self.read(name, Value::as_f64)? as f32)
    }

    /// A count of samples, of which a driver takes the logarithm.
    pub fn samples(self, name: &str) -> Result<vk::SampleCountFlags> {
        match self.unsigned(name)? {
            count @ ..=64 if count.is_power_of_two() => Ok(vk::SampleCountFlags::from_raw(count)),
            count => Err(invalid(format!("`{name}` is {count}"))),
        }
    }

    pub fn extent(self, name: &str) -> Result<vk::Extent2D> {
        let extent = self.object(name)?;
        Ok(vk::Extent2D { width: extent.unsigned("width")?, height: extent.unsigned("height")? })
    }

    /// This object as a rectangle.
    pub fn rectangle(self) -> Result<vk::Rect2D> {
        Ok(vk::Rect2D {
            offset: vk::Offset2D { x: self.signed("x")?, y: self.signed("y")? },
            extent: vk::Extent2D { width: self.unsigned("width")?, height: self.unsigned("height")? },
        })
    }

    pub fn reference(self, name: &str, kind: RecordedKind) -> Result<RecordedId> {
        self.read(name, |value| RecordedId::from_json(kind, value))
    }

    pub fn object(self, name: &str) -> Result<Self> {
        self.read(name, |value| value.is_object().then_some(Self(value)))
    }

    pub fn optional(self, name: &str) -> Result<Option<Self>> {
        self.has(name).then(|| self.object(name)).transpose()
    }

    /// The elements of an array, each read by `convert`. Fossilize leaves out most arrays that are empty.
    pub fn array<T>(self, name: &str, convert: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<T>> {
        if !self.has(name) {
            return Ok(Vec::new());
        }
        self.read(name, |value| value.as_array()?.iter().map(convert).collect())
    }

    pub fn words(self, name: &str) -> Result<Vec<u32>> {
        self.array(name, word)
    }

    /// An array of exactly `N` words.
    pub fn fixed_words<const N: usize>(self, name: &str) -> Result<[u32; N]> {
        self.words(name)?
            .try_into()
            .map_err(|_| invalid(format!("`{name}` does not have {N} elements")))
    }

    pub fn references(self, name: &str, kind: RecordedKind) -> Result<Vec<RecordedId>> {
        self.array(name, |value| RecordedId::from_json(kind, value))
    }

    /// Converts each object of an array.
    pub fn each<T>(self, name: &str, convert: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.array(name, |value| Some(Self(value)))?.into_iter().map(convert).collect()
    }

    /// The structs of the `pNext` chain, each with its type.
    pub fn chain(self) -> Result<Vec<(vk::StructureType, Self)>> {
        let mut seen = std::collections::HashSet::new();
        self.each("pNext", |next| {
            let struct_type = vk::StructureType::from_raw(next.signed("sType")?);
            if !seen.insert(struct_type) {
                return Err(invalid(format!("a chain has {struct_type:?} twice")));
            }
            Ok((struct_type, next))
        })
    }

    /// Refuses any `pNext` chain, for a struct whose extensions are not replayed.
    pub fn refuse_chain(self) -> Result<()> {
        match self.chain()?.first() {
            Some(&(struct_type, _)) => Err(not_replayed(struct_type)),
            None => Ok(()),
        }
    }
}
