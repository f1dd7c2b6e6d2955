//! The stencil test of a draw.

use serde::{Deserialize, Serialize};

use super::CompareOp;

/// The stencil test of the front or of the back faces, as a bench file gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { compare = \"equal\", reference = 1 }")]
pub struct StencilTest {
    /// How the reference must compare with the stored value, both under the `read_mask`.
    pub compare: CompareOp,
    /// What a fragment does if it passes both this test and the depth test.
    pub pass: StencilOperation,
    /// What a fragment does if it fails this test.
    pub fail: StencilOperation,
    /// What a fragment does if it passes this test and fails the depth test.
    pub depth_fail: StencilOperation,
    /// Only the lowest 8 bits of this and of the masks count.
    pub reference: u32,
    pub read_mask: u32,
    pub write_mask: u32,
}

impl Default for StencilTest {
    fn default() -> Self {
        Self {
            compare: CompareOp::Always,
            pass: StencilOperation::Keep,
            fail: StencilOperation::Keep,
            depth_fail: StencilOperation::Keep,
            reference: 0,
            read_mask: u8::MAX.into(),
            write_mask: u8::MAX.into(),
        }
    }
}

impl StencilTest {
    /// Whether a fragment can change the stencil.
    pub fn writes(&self) -> bool {
        self.write_mask as u8 != 0 && [self.pass, self.fail, self.depth_fail] != [StencilOperation::Keep; 3]
    }
}

/// What a fragment does to the stored value. The variants have WebGPU's names, and are in the order of `VkStencilOp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StencilOperation {
    Keep,
    Zero,
    Replace,
    IncrementClamp,
    DecrementClamp,
    Invert,
    IncrementWrap,
    DecrementWrap,
}
