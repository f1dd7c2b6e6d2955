//! Splits a graphics stage's input and output variables into varyings, one for each location that they take.

use rspirv::spirv::Decoration;

use super::parse::ParsedModule;
use super::types::{Type, TypeShape};
use super::variables::Variable;
use crate::plan::Stage;
use crate::plan::reflection::{Scalar, Varying, VaryingRate};
use crate::{Error, Result};

/// More locations than any device has.
const LOCATION_LIMIT: u32 = 256;
/// The most parts of one variable's type that are visited. This also bounds arrays whose elements take no location.
const VISIT_LIMIT: u32 = 16 * LOCATION_LIMIT;

/// Appends to `out` a varying for each location that an input or output takes. A built-in takes none.
/// If the variable is an array over vertices or primitives, returns how many there are.
pub fn append_varyings(
    parsed: &ParsedModule,
    variable: &Variable,
    stage: Stage,
    out: &mut Vec<Varying>,
) -> Result<Option<u32>> {
    let decoration = |decoration| parsed.decoration(variable.id, None, decoration);
    // A block has these decorations on its members.
    let has = |wanted| {
        decoration(wanted).is_some()
            || parsed.decoration(variable.ty.innermost().id, Some(0), wanted).is_some()
    };
    let rate = if has(Decoration::Patch) {
        VaryingRate::Patch
    } else if has(Decoration::PerPrimitiveEXT) {
        VaryingRate::Primitive
    } else {
        VaryingRate::Vertex
    };

    let is_arrayed = rate.is_arrayed(stage, variable.class) || has(Decoration::PerVertexKHR);
    let (ty, array_length) = match &variable.ty.shape {
        TypeShape::Array { element, length, .. } if is_arrayed => {
            (element, length.and_then(|length| length.try_into().ok()))
        }
        _ => (&variable.ty, None),
    };

    let mut assigner = LocationAssigner {
        parsed,
        next_location: decoration(Decoration::Location),
        second_source: decoration(Decoration::Index) == Some(1),
        rate,
        visited: 0,
        out,
    };
    assigner.assign(ty, decoration(Decoration::Component).unwrap_or(0))?;
    Ok(array_length)
}

/// Walks one variable's type, and gives each scalar, vector and matrix column the next location.
struct LocationAssigner<'a> {
    parsed: &'a ParsedModule,
    /// `None` until a `Location` decoration has been met, which in a built-in is never.
    next_location: Option<u32>,
    second_source: bool,
    rate: VaryingRate,
    /// How many parts of the type have been visited.
    visited: u32,
    out: &'a mut Vec<Varying>,
}

impl LocationAssigner<'_> {
    fn assign(&mut self, ty: &Type, component: u32) -> Result<()> {
        self.visited += 1;
        if self.visited > VISIT_LIMIT || self.next_location.is_some_and(|next| next >= LOCATION_LIMIT) {
            return Err(Error::Input(format!(
                "its inputs or outputs pass location {LOCATION_LIMIT}; use fewer"
            )));
        }

        match &ty.shape {
            &TypeShape::Scalar(scalar) => self.push_varying(scalar, 1, component),
            &TypeShape::Vector(scalar, count) => self.push_varying(scalar, count, component),
            &TypeShape::Matrix { scalar, rows, columns } => {
                for _ in 0..columns {
                    self.push_varying(scalar, rows, 0);
                }
            }
            TypeShape::Array { element, length, .. } => {
                for _ in 0..length.unwrap_or(1) {
                    self.assign(element, component)?;
                }
            }
            TypeShape::Struct(fields) => {
                for (index, field) in (0..).zip(fields) {
                    let decoration = |decoration| self.parsed.decoration(ty.id, Some(index), decoration);
                    let component = decoration(Decoration::Component).unwrap_or(0);
                    self.next_location = decoration(Decoration::Location).or(self.next_location);
                    self.assign(&field.ty, component)?;
                }
            }
            TypeShape::Opaque => {}
        }
        Ok(())
    }

    fn push_varying(&mut self, scalar: Scalar, count: u32, component: u32) {
        let Some(location) = self.next_location else { return };
        let second_source = self.second_source;
        self.out
            .push(Varying { location, component, scalar, count, second_source, rate: self.rate });
        let locations_taken = if scalar.bits() == 64 && count > 2 { 2 } else { 1 };
        self.next_location = Some(location + locations_taken);
    }
}
