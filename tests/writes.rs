//! No command replaces or deletes a file of the user's.

mod common;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Expect, Folder, npy};

const MINE: &str = "my own notes\n";
const LIGHTS: &str = "lights --resolution 64x64 --lights 8";
const DOUBLE: &str = "@group(0) @binding(0) var<storage, read> given: array<u32>;
    @group(0) @binding(1) var<storage, read_write> doubled: array<u32>;
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
        doubled[i] = 0;
        for (var left = 0u; left < given[i]; left++) { doubled[i] += 2; }
    }";
const BENCH: &str = r#"[params]
    n = 4
    [buffers]
    given = { type = "u32", file = "given.bin" }
    doubled = { type = "u32", count = "n", output = true, expect = "golden/k/doubled.npy" }
    [[arm]]
    name = "k"
    pass = [{ shader = "k.wgsl", bind = ["given", "doubled"], groups = 1 }]"#;

/// A folder with a bench file, its shader and its data, in which the program runs.
struct Home(Folder);

impl Home {
    fn new() -> Self {
        let home = Self(Folder::with(&[]));
        home.write("bench.toml", BENCH);
        home.write("k.wgsl", DOUBLE);
        home.write("given.bin", bytemuck::cast_slice(&[1u32, 2, 3, 4]));
        home.write(
            "golden/k/doubled.npy",
            npy("'<u4'", "False", "(4,)", bytemuck::cast_slice(&[2u32, 4, 6, 8])),
        );
        home
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        self.0.write(name, bytes);
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = walkdir::WalkDir::new(self.0.path()).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file());
        files
            .map(|entry| (entry.path().into(), std::fs::read(entry.path()).unwrap()))
            .collect()
    }

    fn run(&self, arguments: &str) -> Command {
        let mut command = self.0.vkarms(&arguments.replace("VKARMS", env!("CARGO_BIN_EXE_vkarms")));
        command.env("COLUMNS", "400");
        command
    }

    #[track_caller]
    fn still_has(&self, files: &BTreeMap<PathBuf, Vec<u8>>, after: &str) {
        for (path, bytes) in files {
            assert!(
                std::fs::read(path).is_ok_and(|now| now == *bytes),
                "`{after}` changed {}",
                path.display()
            );
        }
    }
}

/// Every way to make vkarms write, and whether it has another place to turn to when the user's file is in the way.
fn writers() -> Vec<(String, bool)> {
    let mut commands = vec![
        ("verify bench.toml --save-outputs out".to_owned(), false),
        ("stats k.wgsl --target gfx1036 --isa isa".into(), false),
        ("lowering k.wgsl --target gfx1036 --patch fix.diff".into(), false),
        (format!("run {LIGHTS} --arm A2 --shade --image a.png --heat-map b.png"), false),
        ("run sort --arm fast --count 8 --distribution random -o sorted.json".into(), false),
        ("init fresh".into(), false),
        ("kernels port".into(), false),
        ("capture --save saved -- VKARMS verify bench.toml".into(), true),
        ("capture --lift all -- VKARMS verify bench.toml".into(), true),
    ];
    let recorders = [
        "verify bench.toml",
        "bench bench.toml --iterations 2",
        "tune tuned.toml --trials 2 --iterations 2",
        "stats k.wgsl --target gfx1036",
        "explain k.wgsl",
        "cross bench.toml --untimed",
        "lowering k.wgsl --target gfx1036",
        "tightness --resolution 64x64 --lights 8 --seeds 1",
        "capture",
    ];
    for recorder in recorders {
        let program = if recorder == "capture" { " -- VKARMS verify bench.toml" } else { "" };
        commands.push((format!("{recorder} -o r.json -o r.csv -o r.md -o r.html{program}"), false));
    }
    for ending in ["md", "json"] {
        commands.push((format!("diff old.json old.json -o d.{ending}"), false));
    }
    for ending in ["md", "html"] {
        commands.push((format!("report old.json -o page.{ending}"), false));
    }
    commands
}

#[test]
fn every_command_replaces_its_own_files_and_none_of_the_users() {
    let start = Home::new();
    start.run("bench bench.toml --iterations 2 -o old.json").exits(0);
    let old = std::fs::read(start.path("old.json")).unwrap();
    for (arguments, has_another_place) in writers() {
        let home = Home::new();
        home.write("old.json", &old);
        home.write(
            "tuned.toml",
            BENCH
                .replace("n = 4", "n = 4\ngroups = [1, 2]")
                .replace("groups = 1", "groups = 'groups'"),
        );
        home.write("out/notes.txt", MINE);
        let inputs = home.files();
        home.run(&arguments).exits(0);
        let starts_a_folder = arguments.starts_with("init") || arguments.starts_with("kernels");
        home.run(&arguments).exits(if starts_a_folder { 2 } else { 0 });
        home.still_has(&inputs, &arguments);

        // Now the user has put something of their own under every name that the command writes.
        let is_written = |path: &PathBuf| !inputs.contains_key(path) && !path.ends_with(".vkarms-receipt");
        let written: Vec<_> = home.files().into_keys().filter(is_written).collect();
        assert!(!written.is_empty(), "`{arguments}` wrote nothing");
        for path in &written {
            home.write(path, MINE);
        }
        let mut users = home.files();
        users.retain(|path, _| !path.ends_with(".vkarms-receipt"));
        let said = home.run(&arguments).exits(if has_another_place { 0 } else { 2 });
        assert!(
            has_another_place || said.stderr.contains("not replaced") || starts_a_folder,
            "{}",
            said.stderr
        );
        home.still_has(&users, &arguments);
    }
}

#[test]
fn nothing_writes_but_through_the_rule() {
    const WRITES: [&str; 7] = [
        "fs::write",
        "File::create",
        "fs::rename",
        "fs::copy",
        "fs::remove_",
        "OpenOptions",
        "File::options",
    ];
    // A capture's counters in its temporary folder, a lock that is only opened, and a helper of tests.
    const EXCEPTIONS: [&str; 4] =
        ["commands/capture/run.rs", "drivers/debian/mod.rs", "layer/library/link.rs", "suites/shared.rs"];
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&source)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap)
    {
        let name = entry.path().strip_prefix(&source).unwrap().to_string_lossy().into_owned();
        if name.ends_with(".rs") && !name.starts_with("saving/") && !name.contains("tests") {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            found.extend(WRITES.iter().any(|call| code.contains(call)).then_some(name));
        }
    }
    assert_eq!(found, EXCEPTIONS);
}

#[test]
fn an_input_is_never_replaced_even_by_its_own_kind() {
    let home = Home::new();
    home.run("verify bench.toml --save-outputs first").exits(0);
    home.run("verify bench.toml -o old.json").exits(0);
    // The golden file is now one that vkarms itself wrote, and the kernel has gone wrong since.
    let saved = home
        .files()
        .into_keys()
        .find(|path| path.starts_with(home.path("first")) && path.ends_with("doubled.npy"));
    home.write("bench.toml", BENCH.replace("golden/k/doubled.npy", saved.unwrap().to_str().unwrap()));
    home.write("k.wgsl", DOUBLE.replace("+= 2", "+= 3"));
    home.write("other.wgsl", DOUBLE);
    home.write("keys.json", "[3, 1, 2]");
    std::os::unix::fs::symlink("given.bin", home.path("link.json")).unwrap();
    let before = home.files();
    for (arguments, complaint) in [
        ("verify bench.toml --save-outputs first", "this command reads it"),
        ("lowering --patch other.wgsl k.wgsl", "does not look like a patch"),
        ("lowering bench.toml --patch given.bin", "this command reads it"),
        ("verify sort --input keys.json -o keys.json", "this command reads it"),
        ("verify bench.toml -o link.json", "this command reads it"),
        ("diff old.json old.json -o old.json", "this command reads it"),
    ] {
        let said = home.run(arguments).exits(2);
        said.complains_of(&[complaint]);
        assert_eq!(said.stdout, "", "`{arguments}` ran before it was refused");
        home.still_has(&before, arguments);
    }
    home.run("verify bench.toml").exits(1);
}

#[test]
fn empty_files_and_pipes_take_any_output() {
    let home = Home::new();
    home.write("empty.json", "");
    std::os::unix::fs::symlink("/dev/stdout", home.path("pipe.csv")).unwrap();
    let shown = home.run("verify bench.toml -o empty.json -o pipe.csv").exits(0).stdout;
    assert!(
        shown.contains("k,")
            && std::fs::read_to_string(home.path("empty.json")).unwrap().contains("verified")
    );
}

#[test]
fn a_copy_of_a_plot_is_the_users() {
    let home = Home::new();
    home.run(&format!("bench {LIGHTS},16 --arms A1,A2 --iterations 2 -o r.json"))
        .exits(0);
    home.run("report r.json -o p.md").exits(0);
    let plot = home.path("p-plots").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::copy(&plot, home.path("p-plots/mine.svg")).unwrap();
    home.run("verify bench.toml -o r.json").exits(0);
    home.run("report r.json -o p.md").exits(0);
    assert!(home.path("p-plots/mine.svg").exists() && !plot.exists());
}
