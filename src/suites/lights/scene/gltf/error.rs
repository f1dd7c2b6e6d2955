//! Why a glTF file is refused.

use crate::suites::lights::scene::SceneError;
use crate::suites::lights::scene::validation::SceneValueError;

/// A fault in a glTF file. The message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum GltfError {
    #[error("not a binary glTF 2.0 file; a JSON one must end in .gltf")]
    NotBinaryGltf,
    #[error("its JSON is over {limit_mib} MiB; export the lights alone")]
    JsonTooLarge { limit_mib: u64 },
    #[error("not glTF 2.0 ({0}); export it again")]
    NotGltf(serde_json::Error),
    #[error("there is no scene {0}; export one")]
    MissingScene(usize),
    #[error("there is no node {0}; export it again")]
    MissingNode(usize),
    #[error("nodes[{0}] has two parents or is its own ancestor; export it again")]
    NodeReachedTwice(usize),
    #[error("nodes[{index}]: {error}")]
    InNode { index: usize, error: GltfNodeError },
    #[error(transparent)]
    Scene(#[from] SceneError),
}

/// A fault in the camera or the light of one node.
#[derive(Debug, thiserror::Error)]
pub enum GltfNodeError {
    #[error("there is no camera {0}; export the file again")]
    MissingCamera(usize),
    #[error("there is no light {0}; export the file again")]
    MissingLight(usize),
    #[error("its light has a negative intensity and no range; give it a range")]
    NegativeIntensity,
    #[error("its light's type is not point, spot or directional; give it one of those types")]
    UnknownLightType,
    #[error(transparent)]
    Value(#[from] SceneValueError),
}
