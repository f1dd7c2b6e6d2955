//! The limits on a scene's values, which keep the kernels' arithmetic within the range of f32.
//!
//! The messages name each value by its key in a JSON scene file.

use glam::{Quat, Vec3};

use super::{Camera, Cone, Decal, Light, MAX_LIGHTS, Projection, SLICE_OFFSET};

/// The least height of an orthographic view, in metres. It keeps the squares of a tile's sides inside f32's range.
const MIN_ORTHOGRAPHIC_HEIGHT: f32 = 1e-6;
/// The greatest length or coordinate. It keeps the squares that the kernels compute far inside f32's range.
const MAX_METRES: f32 = 1e9;
/// The least sine of the angle between a camera's `forward` and `up`.
const MIN_UP_SINE: f64 = 1e-6;

/// Why a camera, lights and decals do not make a scene.
#[derive(Debug, thiserror::Error)]
pub enum SceneError {
    #[error("camera: {0}")]
    Camera(SceneValueError),
    #[error("{lights} lights are more than the limit of {MAX_LIGHTS}; use fewer")]
    TooManyLights { lights: usize },
    #[error("{lights} lights and {decals} decals are more than the limit of {MAX_LIGHTS}; use fewer")]
    TooManyLightsAndDecals { lights: usize, decals: usize },
}

/// A value of a camera, a light or a decal that is outside its limits.
#[derive(Debug, thiserror::Error)]
pub enum SceneValueError {
    #[error("`position` is {0}; each coordinate must be within {MAX_METRES:e} metres of 0")]
    Position(Vec3),
    #[error("`{key}` is {metres}; it must not be negative")]
    NegativeLength { key: &'static str, metres: f32 },
    #[error("`{key}` is {metres}; it must be at most {MAX_METRES:e} metres")]
    ExcessiveLength { key: &'static str, metres: f32 },
    #[error("`{key}` is {direction}; a direction must be finite and not zero")]
    Direction { key: &'static str, direction: Vec3 },
    #[error("`up` is parallel to `forward`; give an `up` that points another way")]
    UpParallelToForward,
    #[error("`fov_y_degrees` is {0}; it must be above 0 and below 180")]
    FieldOfView(f32),
    #[error("`orthographic_height` is {0}; it must be {MIN_ORTHOGRAPHIC_HEIGHT:e} to {MAX_METRES:e} metres")]
    OrthographicHeight(f32),
    #[error(
        "`far` is {far}, which gives no slices; it must be more than {SLICE_OFFSET} beyond `near` ({near})"
    )]
    FarTooNear { near: f32, far: f32 },
    #[error("`half_angle_degrees` is {0}; it must be above 0 and at most 90")]
    HalfAngle(f32),
    #[error("`rotation` is {0}; give a quaternion [x, y, z, w], such as [0, 0, 0, 1] for none")]
    Rotation(Quat),
}

/// Refuses more lights and decals than a scene can have.
pub fn check_count(lights: usize, decals: usize) -> Result<(), SceneError> {
    if lights + decals <= MAX_LIGHTS as usize {
        Ok(())
    } else if decals == 0 {
        Err(SceneError::TooManyLights { lights })
    } else {
        Err(SceneError::TooManyLightsAndDecals { lights, decals })
    }
}

impl Camera {
    pub(super) fn check(&self) -> Result<(), SceneValueError> {
        let Self { position, forward, up, projection, near, far } = *self;
        check_position(position)?;
        check_direction("forward", forward)?;
        check_direction("up", up)?;
        let sine = forward.as_dvec3().normalize().cross(up.as_dvec3().normalize()).length();
        require(sine > MIN_UP_SINE, SceneValueError::UpParallelToForward)?;

        match projection {
            Projection::Perspective { fov_y_degrees } => {
                let is_in_range = fov_y_degrees > 0.0 && fov_y_degrees < 180.0;
                require(is_in_range, SceneValueError::FieldOfView(fov_y_degrees))?;
            }
            Projection::Orthographic { height } => {
                let is_in_range = (MIN_ORTHOGRAPHIC_HEIGHT..=MAX_METRES).contains(&height);
                require(is_in_range, SceneValueError::OrthographicHeight(height))?;
            }
        }

        check_length("near", near)?;
        check_length("far", far)?;
        require(far > near + SLICE_OFFSET as f32, SceneValueError::FarTooNear { near, far })
    }
}

impl Light {
    pub(super) fn check(&self) -> Result<(), SceneValueError> {
        check_position(self.position)?;
        check_length("range", self.range)?;
        check_length("source_radius", self.source_radius)?;
        if let Some(Cone { direction, half_angle_degrees }) = self.cone {
            check_direction("direction", direction)?;
            let is_in_range = half_angle_degrees > 0.0 && half_angle_degrees <= 90.0;
            require(is_in_range, SceneValueError::HalfAngle(half_angle_degrees))?;
        }
        Ok(())
    }
}

impl Decal {
    pub(super) fn check(&self) -> Result<(), SceneValueError> {
        check_position(self.position)?;
        for half_extent in self.half_extents.to_array() {
            check_length("half_extents", half_extent)?;
        }
        let can_be_normalized = self.rotation.is_finite() && self.rotation.to_array() != [0.0; 4];
        require(can_be_normalized, SceneValueError::Rotation(self.rotation))
    }
}

/// Fails with `error` unless `is_valid`. Stating what is valid, and not what is wrong, also refuses NaN.
fn require(is_valid: bool, error: SceneValueError) -> Result<(), SceneValueError> {
    if is_valid { Ok(()) } else { Err(error) }
}

fn check_position(position: Vec3) -> Result<(), SceneValueError> {
    require(position.abs().cmple(Vec3::splat(MAX_METRES)).all(), SceneValueError::Position(position))
}

fn check_length(key: &'static str, metres: f32) -> Result<(), SceneValueError> {
    require(metres >= 0.0, SceneValueError::NegativeLength { key, metres })?;
    require(metres <= MAX_METRES, SceneValueError::ExcessiveLength { key, metres })
}

fn check_direction(key: &'static str, direction: Vec3) -> Result<(), SceneValueError> {
    require(direction.is_finite() && direction != Vec3::ZERO, SceneValueError::Direction { key, direction })
}
