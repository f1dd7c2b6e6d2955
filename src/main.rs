//! The `vkarms` program.

fn main() -> std::process::ExitCode {
    vkarms::cli::main()
}
