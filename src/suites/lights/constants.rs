//! The constants that the host and the kernels of both languages must agree on. A test writes them to
//! `constants.glsl` and `constants.wgsl`: after a change here, run `UPDATE=1 tools/test --lib constants`.

/// Declares each in Rust. Its value must be an expression in all three languages.
macro_rules! shared {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr;)*) => {
        $($(#[doc = $doc])+ pub const $name: $type = $value;)*

        /// The lines of each one's comment, and then its name, type and value.
        #[cfg(test)]
        const ALL: &[(&[&str], [&str; 3])] =
            &[$((&[$($doc),+], [stringify!($name), stringify!($type), stringify!($value)])),*];
    };
}

shared! {
    /// An entry names a light or a decal: its id, plus this for a spot.
    SPOT_BIT: u32 = 1 << 24;
    /// The same for a decal.
    DECAL_BIT: u32 = 1 << 25;
    /// Below this cosine a cone is so wide that the sphere about its apex bounds it better.
    NARROW_COSINE: f32 = 0.7;

    /// A cell of Format A keeps this many lights of each type: those with the smallest ids.
    CAP: usize = 128;
    /// It keeps this many decals: those with the largest ids.
    DECAL_CAP: usize = 32;

    /// The depth bins of Format B.
    BINS: usize = 1024;
    /// The bins' range when no bound ends farther in front of the eye than this, in metres.
    LEAST_RANGE: f64 = 1e-3;
    /// The steps to which Format B rounds depths, to sort by them.
    DEPTH_STEPS: usize = 1 << 18;

    /// Keeps shading's direction to a light finite at the light itself, in square metres.
    LEAST_SQUARED_DISTANCE: f64 = 1e-4;

    /// A3: the cells on each side of a coarse cell.
    COARSE_SIDE: u32 = 4;
    /// Z1 and Z2: the keys that one workgroup sorts, in 16 KiB of shared memory.
    RUN: u32 = 4096;

    /// M1: the neighbouring columns, rows or slices that make a band. A block is a square of cells with this side.
    BAND: u32 = 4;
    /// M1: the bands that a workgroup of `mask_lines` takes.
    BANDS_PER_GROUP: u32 = 4;
    /// M1: the most slices that a workgroup of `mask_cells` can take, with 32 lanes to count each.
    SLICES_PER_GROUP: u32 = 8;
    /// M1: the lanes that count a slice in the deep build, which takes so many more slices.
    DEEP_SQUAD: u32 = 16;

    /// Z3: the lights that a workgroup of `mask_rank` ranks.
    RANKS_PER_GROUP: u32 = 16;
    /// Z3: the side of the square of tiles that a workgroup of `mask_tiles` takes.
    PATCH: u32 = 16;
    /// Z3: the words that it takes of each tile. They are 32 bytes, the least that memory writes whole.
    PATCH_WORDS: u32 = 8;
    /// Z3: the bins that it takes instead, which fill one vector.
    BINS_PER_GROUP: u32 = 4;
}

#[cfg(test)]
mod tests {
    use super::ALL;

    /// `declare` is given a constant's name, whether it is a float, and its value.
    fn text(declare: impl Fn(&str, bool, &str) -> String) -> String {
        let constant = |(comment, [name, kind, value]): &(&[&str], [&str; 3])| {
            let comment = String::from_iter(comment.iter().map(|line| format!("//{line}\n")));
            format!("{comment}{}\n", declare(name, kind.starts_with('f'), value))
        };
        ALL.iter().map(constant).collect()
    }

    #[test]
    fn both_languages_have_the_hosts_constants() {
        let head = "// The constants that the kernels share with the host. Generated from src/suites/lights/constants.rs.\n";
        let glsl = text(|name, is_float, value| {
            format!("const {} {name} = {value};", if is_float { "float" } else { "uint" })
        });
        let wgsl = text(|name, is_float, value| {
            format!("const {name}: {} = {value};", if is_float { "f32" } else { "u32" })
        });
        for (path, text) in [
            (
                "glsl/lights/constants.glsl",
                format!("{head}#ifndef CONSTANTS_GLSL\n#define CONSTANTS_GLSL\n\n{glsl}\n#endif\n"),
            ),
            ("tools/webgpu/lights/constants.wgsl", format!("{head}\n{wgsl}")),
        ] {
            let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
            if std::env::var_os("UPDATE").is_some() {
                std::fs::write(&path, &text).unwrap();
            }
            let committed = std::fs::read_to_string(path).unwrap();
            assert!(committed.lines().eq(text.lines()), "run UPDATE=1 tools/test --lib constants");
        }
    }
}
