//! Whether a device has the shapes of a module's cooperative matrices. A driver may crash on any other.

use ash::{khr, vk};
use spirv::CooperativeMatrixUse as Role;

use super::context::Context;
use crate::plan::Module;
use crate::plan::reflection::Matrix;
use crate::{Error, Result};

/// With this feature a matrix may have any multiple of the sizes that another query lists.
const ANY_SHAPE: &str = "CooperativeMatrix2NV.cooperativeMatrixFlexibleDimensions";

/// The device must have cooperative matrices, if the module has any.
pub fn check(context: &Context, module: &Module) -> Result<()> {
    let is_enabled = context.features.has("VK_KHR_cooperative_matrix");
    if module.reflection.matrices.is_empty() || !is_enabled || context.features.has(ANY_SHAPE) {
        return Ok(());
    }
    let extension = khr::cooperative_matrix::Instance::new(&context.instance.entry, &context.instance.raw);
    // SAFETY: a query about the context's own device, which has the extension.
    let offered =
        unsafe { extension.get_physical_device_cooperative_matrix_properties(context.physical.handle) };
    let offered = offered.map_err(super::failed("listing matrix shapes"))?;
    let is_offered = |matrix: &&Matrix| offered.iter().any(|product| suits(product, matrix));
    let Some(matrix) = module.reflection.matrices.iter().find(|matrix| !is_offered(matrix)) else {
        return Ok(());
    };
    let products = offered.iter().map(|one| format!("{}x{}x{}", one.m_size, one.n_size, one.k_size));
    let products: indexmap::IndexSet<_> = products.collect();
    let products: Vec<_> = products.into_iter().collect();
    let mut message = format!(
        "it has a cooperative matrix of {}x{}, and this device multiplies only with M, N and K of {}",
        matrix.rows,
        matrix.columns,
        products.join(", ")
    );
    if matrix.follows_a_default {
        let unset = module.default_constants.iter().map(|(name, value)| format!("{name}={value}"));
        let unset: Vec<_> = unset.collect();
        message +=
            &format!("; these constants were left unset, so set them with --spec: {}", unset.join(", "));
    }
    Err(Error::Unsupported(message))
}

fn suits(product: &vk::CooperativeMatrixPropertiesKHR, matrix: &Matrix) -> bool {
    let shape = match matrix.role {
        Role::MatrixAKHR => [product.m_size, product.k_size],
        Role::MatrixBKHR => [product.k_size, product.n_size],
        Role::MatrixAccumulatorKHR => [product.m_size, product.n_size],
    };
    shape == [matrix.rows, matrix.columns]
}
