//! The parts of glTF 2.0 that place lights and cameras, with the format's own defaults.
//!
//! Nothing else in a file is looked at, so nothing else can keep it from loading.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// An index into one of the file's lists. The format allows `1.0` and `1e0` for `1`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "f64")]
pub struct GltfIndex(pub usize);

/// A number that cannot be a [`GltfIndex`].
#[derive(Debug, thiserror::Error)]
#[error("the index {0} is not a whole number from 0 up")]
pub struct GltfIndexError(f64);

impl TryFrom<f64> for GltfIndex {
    type Error = GltfIndexError;

    fn try_from(number: f64) -> Result<Self, GltfIndexError> {
        if number < 0.0 || number.fract() != 0.0 {
            return Err(GltfIndexError(number));
        }
        Ok(Self(number as usize))
    }
}

/// The top-level object of a file.
#[derive(Deserialize)]
#[serde(expecting = "an object with `asset`")]
pub struct GltfRoot {
    /// The one field that every file has, which tells it from other JSON.
    #[serde(rename = "asset")]
    _asset: IgnoredAny,
    /// The default scene.
    pub scene: Option<GltfIndex>,
    #[serde(default)]
    pub scenes: Vec<GltfScene>,
    #[serde(default)]
    pub nodes: Vec<GltfNode>,
    #[serde(default)]
    pub cameras: Vec<GltfCamera>,
    #[serde(default)]
    pub extensions: RootExtensions,
}

/// The file's `extensions`.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object of extensions")]
pub struct RootExtensions {
    #[serde(rename = "KHR_lights_punctual")]
    pub punctual: GltfLights,
}

/// The file's `KHR_lights_punctual`, which defines the lights that nodes refer to.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with `lights`")]
pub struct GltfLights {
    pub lights: Vec<GltfLight>,
}

/// An element of `scenes`, which lists its top nodes.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a scene: an object with `nodes`")]
pub struct GltfScene {
    pub nodes: Vec<GltfIndex>,
}

/// An element of `nodes`. It is placed by `matrix`, or else by `translation`, `rotation` and `scale`.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a node: an object")]
pub struct GltfNode {
    pub children: Vec<GltfIndex>,
    pub camera: Option<GltfIndex>,
    pub matrix: Option<[f32; 16]>,
    pub translation: [f32; 3],
    pub rotation: Option<[f32; 4]>,
    pub scale: Option<[f32; 3]>,
    pub extensions: NodeExtensions,
}

/// A node's `extensions`.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object of extensions")]
pub struct NodeExtensions {
    #[serde(rename = "KHR_lights_punctual")]
    pub punctual: Option<GltfLightRef>,
    #[serde(rename = "KHR_node_visibility")]
    pub visibility: Option<GltfVisibility>,
}

/// A node's `KHR_lights_punctual`, which attaches one of the file's lights to the node.
#[derive(Deserialize)]
#[serde(expecting = "an object with `light`")]
pub struct GltfLightRef {
    pub light: GltfIndex,
}

/// A node's `KHR_node_visibility`.
#[derive(Deserialize)]
#[serde(expecting = "an object with `visible`")]
pub struct GltfVisibility {
    pub visible: Option<bool>,
}

/// An element of `cameras`.
#[derive(Deserialize)]
#[serde(expecting = "a camera: an object with `perspective` or `orthographic`")]
pub struct GltfCamera {
    pub perspective: Option<GltfPerspective>,
    pub orthographic: Option<GltfOrthographic>,
}

/// A camera's `orthographic`. `ymag` is half the height of its view.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with `ymag`, `znear` and `zfar`")]
pub struct GltfOrthographic {
    pub ymag: f32,
    pub znear: f32,
    pub zfar: Option<f32>,
}

/// A camera's `perspective`. `yfov` is in radians, and with no `zfar` the projection is infinite.
#[derive(Deserialize)]
#[serde(expecting = "an object with `yfov` and `znear`")]
pub struct GltfPerspective {
    pub yfov: f32,
    pub znear: f32,
    pub zfar: Option<f32>,
}

/// The definition of a light. A point's or a spot's `intensity` is in candela.
#[derive(Deserialize)]
#[serde(default, expecting = "a light: an object with `type`")]
pub struct GltfLight {
    #[serde(rename = "type")]
    pub kind: String,
    pub color: [f32; 3],
    pub intensity: f32,
    pub range: Option<f32>,
    pub spot: GltfSpot,
}

impl Default for GltfLight {
    fn default() -> Self {
        Self { kind: String::new(), color: [1.0; 3], intensity: 1.0, range: None, spot: GltfSpot::default() }
    }
}

/// A light's `spot`. `outer_cone_angle` is the half-angle, in radians.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `outerConeAngle`")]
pub struct GltfSpot {
    pub outer_cone_angle: Option<f32>,
}
