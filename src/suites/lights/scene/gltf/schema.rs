//! The parts of glTF 2.0 that place lights and cameras, with the format's own defaults.
//!
//! Nothing else in a file is looked at, so nothing else can keep it from loading.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A place in one of the file's lists. The format allows `1.0` and `1e0` for `1`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "f64")]
pub struct GltfIndex(pub usize);

impl TryFrom<f64> for GltfIndex {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if number < 0.0 || number.fract() != 0.0 {
            return Err(format!("the index {number} is not a whole number from 0 up"));
        }
        Ok(Self(number as usize))
    }
}

#[derive(Deserialize)]
pub struct GltfRoot {
    /// The one field that every file has, which tells it from other JSON.
    #[serde(rename = "asset")]
    _asset: IgnoredAny,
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

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RootExtensions {
    #[serde(rename = "KHR_lights_punctual")]
    pub punctual: GltfLights,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GltfLights {
    pub lights: Vec<GltfLight>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GltfScene {
    pub nodes: Vec<GltfIndex>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GltfNode {
    pub children: Vec<GltfIndex>,
    pub camera: Option<GltfIndex>,
    pub matrix: Option<[f32; 16]>,
    pub translation: [f32; 3],
    pub rotation: Option<[f32; 4]>,
    pub scale: Option<[f32; 3]>,
    pub extensions: NodeExtensions,
}

#[derive(Default, Deserialize)]
pub struct NodeExtensions {
    #[serde(rename = "KHR_lights_punctual")]
    pub punctual: Option<GltfLightRef>,
    #[serde(rename = "KHR_node_visibility")]
    pub visibility: Option<Visibility>,
}

#[derive(Deserialize)]
pub struct GltfLightRef {
    pub light: GltfIndex,
}

#[derive(Deserialize)]
pub struct Visibility {
    pub visible: Option<bool>,
}

#[derive(Deserialize)]
pub struct GltfCamera {
    pub perspective: Option<Perspective>,
    pub orthographic: Option<Orthographic>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Orthographic {
    pub ymag: f32,
    pub znear: f32,
    pub zfar: Option<f32>,
}

#[derive(Deserialize)]
pub struct Perspective {
    pub yfov: f32,
    pub znear: f32,
    pub zfar: Option<f32>,
}

#[derive(Deserialize)]
#[serde(default)]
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

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GltfSpot {
    pub outer_cone_angle: Option<f32>,
}
