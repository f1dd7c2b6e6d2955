//! A second capture into the same folder loses nothing.

use std::process::Command;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::common::Expect;
use crate::gpu::Gpu;
use crate::{Captured, capture, capturing, program};

fn again(captured: &Captured, flags: &str, program: &Command) -> Command {
    capturing(captured.folder.path(), flags, program)
}

#[test]
fn the_users_list_and_edited_data_are_kept_and_no_lift_takes_the_modules_folder() {
    let program = program(|| {
        let gpu = Gpu::open();
        gpu.add("modules", 1, 1);
        gpu.add("variants.toml", 2, 1);
    });
    let flags = "--save out --lift all";
    let captured = capture(flags, &program, 0);
    captured.list("lifted").iter().for_each(|lifted| captured.verifies(lifted));
    captured.then("stats out/variants.toml").exits(0);

    let data = captured
        .path(captured.named("lifted", "modules")["path"].as_str().unwrap())
        .with_file_name("words.bin");
    let edited = [data, captured.path("out/variants.toml")];
    for path in &edited {
        std::fs::write(path, "mine").unwrap();
    }
    again(&captured, flags, &program).exits(0);
    assert!(edited.iter().all(|path| std::fs::read(path).unwrap() == b"mine"));
    let record = crate::read(captured.folder.path());
    assert_eq!(record["variants"], "out/variants.2.toml");
    record["lifted"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|lifted| captured.verifies(lifted));
}

#[test]
fn a_lift_that_cannot_be_written_leaves_the_last_one_whole() {
    let mut program = program(|| {
        // The driver's memory is files too, so the program lifts the limit that it inherits.
        setrlimit(Resource::Fsize, Rlimit { current: None, maximum: None }).unwrap();
        let gpu = Gpu::open();
        let words: u32 = std::env::var("WORDS").unwrap().parse().unwrap();
        let kernel = gpu.adder("add", 1);
        let buffer = gpu.buffer(0..words);
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[buffer.whole()]);
            gpu.dispatch(commands);
        });
    });
    let captured = capture("--lift all", program.env("WORDS", "64"), 0);
    // A limit on the size of a file stands in for a full disk. The layer's own files stay under it.
    let larger = again(&captured, "--lift all", program.env("WORDS", "16777216"));
    let mut limited = Command::new("bash");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -S -f 49152; exec \"$@\"", "bash"])
        .arg(larger.get_program())
        .args(larger.get_args());
    limited.envs(larger.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited
        .current_dir(captured.folder.path())
        .exits(2)
        .complains_of(&["could not be written"]);
    assert_eq!(captured.words("captured/add/words.bin").len(), 64);
    captured.verifies(captured.named("lifted", "add"));
}
