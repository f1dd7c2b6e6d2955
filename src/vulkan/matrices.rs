//! Checks that a device supports the shapes of a module's cooperative matrices. A driver may crash on any other
//! shape.

use ash::{khr, vk};
use spirv::CooperativeMatrixUse;

use super::context::Context;
use crate::plan::Module;
use crate::plan::reflection::CooperativeMatrix;
use crate::{Error, Result};

/// With this feature a matrix may also be a multiple of the shapes that another query lists.
const FLEXIBLE: &str = "CooperativeMatrix2NV.cooperativeMatrixFlexibleDimensions";

/// Refuses a module that has a matrix of an unsupported shape. A device with flexible dimensions is not checked,
/// since not all its shapes are known here.
pub fn check(context: &Context, module: &Module) -> Result<()> {
    if context.features.has(FLEXIBLE) { Ok(()) } else { check_shapes(context, module) }
}

/// Explains a failed compile by a matrix's shape, if one is suspect. This is for the devices that [`check`] lets
/// pass.
pub fn likely_cause_of_failure(context: &Context, module: &Module) -> Option<Error> {
    check_shapes(context, module).err()
}

fn check_shapes(context: &Context, module: &Module) -> Result<()> {
    if module.reflection.matrices.is_empty() || !context.features.has("VK_KHR_cooperative_matrix") {
        return Ok(());
    }

    let is_flexible = context.features.has(FLEXIBLE);
    let extension = khr::cooperative_matrix::Instance::new(&context.instance.entry, &context.instance.raw);
    // SAFETY: a query about the context's own device, which has the extension.
    let offered =
        unsafe { extension.get_physical_device_cooperative_matrix_properties(context.physical.handle) };
    let offered = offered.map_err(super::failed("listing matrix shapes"))?;
    let is_offered =
        |matrix: &&CooperativeMatrix| offered.iter().any(|product| suits(product, matrix, is_flexible));
    let Some(matrix) = module.reflection.matrices.iter().find(|matrix| !is_offered(matrix)) else {
        return Ok(());
    };

    let products = offered
        .iter()
        .map(|product| format!("{}x{}x{}", product.m_size, product.n_size, product.k_size));
    let products: indexmap::IndexSet<_> = products.collect();
    let products: Vec<_> = products.into_iter().collect();
    let mut message = format!(
        "it has a cooperative matrix of {}x{}, and this device multiplies only with M, N and K of {}{}",
        matrix.rows,
        matrix.columns,
        products.join(", "),
        if is_flexible { ", or multiples of those" } else { "" }
    );
    if matrix.follows_a_default {
        let unset = module.default_constants.iter().map(|(name, value)| format!("{name}={value}"));
        let unset: Vec<_> = unset.collect();
        message +=
            &format!("; these constants were left unset, so set them with --spec: {}", unset.join(", "));
    }
    Err(Error::Unsupported(message))
}

/// Whether a matrix has the shape of its operand in one of the products that the device can compute.
fn suits(
    product: &vk::CooperativeMatrixPropertiesKHR,
    matrix: &CooperativeMatrix,
    is_flexible: bool,
) -> bool {
    let [rows, columns] = match matrix.role {
        CooperativeMatrixUse::MatrixAKHR => [product.m_size, product.k_size],
        CooperativeMatrixUse::MatrixBKHR => [product.k_size, product.n_size],
        CooperativeMatrixUse::MatrixAccumulatorKHR => [product.m_size, product.n_size],
    };
    if is_flexible {
        return matrix.rows.is_multiple_of(rows) && matrix.columns.is_multiple_of(columns);
    }
    [rows, columns] == [matrix.rows, matrix.columns]
}
