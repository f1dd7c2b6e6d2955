//! A folder of shaders and their modules, with a program that runs the modules and gives no debug names.

use std::path::PathBuf;
use std::process::Command;

use crate::common::{Expect, Folder, vkarms};

/// Runs a compiler in the folder. `command` is the program and its arguments.
pub fn compile(folder: &Folder, command: &str) {
    let words = shlex::split(command).unwrap();
    let program = match words[0].as_str() {
        "slangc" => PathBuf::from(std::env::var_os("SLANG_BIN").unwrap()).join("slangc"),
        other => other.into(),
    };
    Command::new(program).args(&words[1..]).current_dir(folder.path()).exits(0);
}

/// A program that runs these passes of a bench file, which may use the buffers `x` and `y` and the image `picture`.
///
/// The program is vkarms itself, so it also runs instrumented copies of the kernels.
pub fn running(folder: &Folder, passes: &[&str]) -> Command {
    let passes = passes.join(", ");
    let dispatches = passes.contains("groups");
    let draws = passes.contains("target");
    let text = format!(
        r#"[buffers]
        x = {{ type = "f32", count = 64, fill = "random" }}
        y = {{ type = "f32", count = 64, fill = 0, output = {dispatches} }}
        [images]
        picture = {{ format = "rgba8unorm", size = [16, 16], fill = 0, output = {draws} }}
        [[arm]]
        name = "program"
        pass = [{passes}]"#
    );
    folder.write("program.toml", text);
    let mut command = vkarms("verify");
    command.arg(folder.path().join("program.toml"));
    command
}

/// A pass that runs a compute module with `x` and `y` at its first two bindings.
pub fn dispatch(module: &str) -> String {
    format!(r#"{{ shader = "{module}", bind = ["x", "y"], groups = 1 }}"#)
}

/// A pass that draws one triangle into `picture`.
pub fn draw(vertex: &str, fragment: &str) -> String {
    format!(r#"{{ shader = "{fragment}", vertex_shader = "{vertex}", vertices = 3, target = "picture" }}"#)
}

/// A kernel that sets each element of `y` to `value`, in which `v` is the element of `x`. `head` follows its version.
pub fn kernel(head: &str, value: &str) -> String {
    format!(
        "#version 450\n{head}\nlayout(local_size_x = 64) in;
         layout(binding = 0) readonly buffer X {{ float x[]; }};
         layout(binding = 1) buffer Y {{ float y[]; }};
         void main() {{ float v = x[gl_LocalInvocationIndex]; y[gl_LocalInvocationIndex] = {value}; }}\n"
    )
}

/// A vertex shader whose triangle looks different upside down.
pub const TRIANGLE: &str = "#version 450
    void main() { gl_Position = vec4(gl_VertexIndex == 1 ? 1 : -1, gl_VertexIndex == 2 ? 0.5 : -1, 0, 1); }\n";

/// A fragment shader whose red is the macro `RED`.
pub const PAINT: &str = "#version 450
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(RED, gl_FragCoord.xy / 16, 1); }\n";
