//! Uniform blocks and push constants, filled by member name at the offsets that the shader declares.

use half::f16;
use indexmap::IndexMap;
use toml::Spanned;

use super::file::{Named, Value, suggest};
use super::schema::Scope;
use crate::Result;
use crate::plan::reflection::{Block, Scalar};

/// The bytes of `block`. `what` is its name in messages, and `place` is blamed for unset members.
pub fn fill<T>(
    scope: Scope,
    block: &Block,
    given: &Named<Value>,
    what: &str,
    place: &Spanned<T>,
) -> Result<Vec<u8>> {
    if let Some(member) = block.members.iter().find(|member| member.name.contains('[')) {
        let problem = format!("{what} has an array of structs, `{}`", member.name);
        return Err(scope.error(place, format!("{problem}; bind a buffer from a file instead")));
    }
    let mut values = IndexMap::new();
    given.iter().for_each(|(name, value)| flatten(name.get_ref().clone(), value.clone(), &mut values));
    // A uniform that is not a struct has one member with no name, so any name will do.
    if let ([member], 1) = (&block.members[..], values.len())
        && member.name.is_empty()
    {
        values = values.into_values().map(|value| (String::new(), value)).collect();
    }
    let names = || block.members.iter().map(|member| member.name.as_str());
    if let Some((name, value)) = values.iter().find(|(name, _)| names().all(|known| known != *name)) {
        return Err(scope.error(value, format!("{what} has no member `{name}`; {}", suggest(name, names()))));
    }
    let mut bytes = vec![0; block.min_bytes.next_multiple_of(4) as usize];
    for member in &block.members {
        let name = &member.name;
        let unset = || scope.error(place, format!("member `{name}` of {what} is not set; give it a value"));
        let value = values.get(name).ok_or_else(unset)?;
        let (numbers, wanted) = (scope.numbers(value)?, member.components.len());
        if numbers.len() != wanted {
            let problem = format!("`{name}` has {wanted} components, not {}", numbers.len());
            return Err(scope.error(value, format!("{problem}; give one number for each")));
        }
        for (number, offset) in numbers.into_iter().zip(&member.components) {
            let encoded = encode(member.scalar, number).map_err(|kind| {
                scope
                    .error(value, format!("`{name}` is {kind}, which cannot hold {number}; change the value"))
            })?;
            let start = member.offset as usize + *offset as usize;
            bytes.resize(bytes.len().max(start + encoded.len()), 0);
            bytes[start..start + encoded.len()].copy_from_slice(&encoded);
        }
    }
    Ok(bytes)
}

/// Names nested tables' values as reflection names nested structs' members: `outer.inner`.
fn flatten(name: String, value: Value, values: &mut IndexMap<String, Value>) {
    match value.get_ref() {
        toml::Value::Table(table) => table.iter().for_each(|(key, inner)| {
            flatten(format!("{name}.{key}"), Spanned::new(value.span(), inner.clone()), values);
        }),
        _ => drop(values.insert(name, value)),
    }
}

/// A number as that scalar, or the scalar's name if it does not fit.
fn encode(scalar: Scalar, number: f64) -> Result<Vec<u8>, String> {
    let (letter, bits, least) = match scalar {
        Scalar::Float(16) => return Ok(f16::from_f64(number).to_le_bytes().into()),
        Scalar::Float(32) => return Ok((number as f32).to_le_bytes().into()),
        Scalar::Float(_) => return Ok(number.to_le_bytes().into()),
        Scalar::Unsigned(bits) => ('u', bits, 0.0),
        Scalar::Signed(bits) => ('i', bits, -f64::from(bits - 1).exp2()),
    };
    // Past 2^53 an f64 has already lost the low bits of what was typed.
    let exact = number.fract() == 0.0 && number.abs() < 53f64.exp2();
    if !exact || number < least || number >= least + f64::from(bits).exp2() {
        return Err(format!("{letter}{bits}"));
    }
    Ok((number as i64).to_le_bytes().into_iter().take(bits as usize / 8).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_must_fit_their_member() {
        assert_eq!(encode(Scalar::Signed(16), -2.0), Ok(vec![0xFE, 0xFF]));
        assert_eq!(encode(Scalar::Unsigned(32), u32::MAX.into()), Ok(vec![0xFF; 4]));
        for (scalar, number) in
            [(Scalar::Unsigned(32), -1.0), (Scalar::Signed(8), 128.0), (Scalar::Signed(32), 0.5)]
        {
            assert!(encode(scalar, number).is_err());
        }
    }
}
