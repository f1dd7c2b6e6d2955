//! Workers behind a command: a real `sshd` on loopback, and scripts that play a faulty link.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::common::{Expect, Folder};
use crate::{assert_has, project, rows, run_on};

/// An `sshd` on loopback, which lets in only its own key.
struct Server {
    process: Child,
    folder: Folder,
    port: u16,
}

fn openssh(program: &str) -> String {
    format!("{}/{program}", std::env::var("OPENSSH_BIN").expect("tools/test sets OPENSSH_BIN"))
}

impl Server {
    fn start() -> Self {
        let folder = Folder::with(&[]);
        let root = folder.path().display();
        for key in ["host", "user"] {
            let mut keygen = Command::new(openssh("ssh-keygen"));
            keygen
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(folder.path().join(key))
                .exits(0);
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        folder.write("known_hosts", format!("[127.0.0.1]:{port} {}", folder.read("host.pub")));
        folder.write(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nPidFile none\n\
                 AuthenticationMethods publickey\nStrictModes no\nDisableForwarding yes\n"
            ),
        );
        folder.write(
            "ssh_config",
            format!(
                "HostName 127.0.0.1\nPort {port}\nIdentityFile {root}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
                 UserKnownHostsFile {root}/known_hosts\nBatchMode yes\n"
            ),
        );

        let mut sshd = Command::new(openssh("sshd"));
        let mut process = sshd
            .args(["-D", "-e", "-f"])
            .arg(folder.path().join("sshd_config"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first_line = log.next().unwrap_or_default();
        std::thread::spawn(move || log.count());
        let server = Self { process, folder, port };
        assert_has(&first_line, &["Server listening"]);
        server
    }

    fn stop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    /// The value of `--on` for this server. A login has none of the test's variables, so the place brings the driver's.
    fn place(&self, variables: &str) -> String {
        let inherited = ["VK_DRIVER_FILES", "LD_LIBRARY_PATH"]
            .map(|name| format!("{name}='{}'", std::env::var(name).unwrap()));
        let config = self.folder.path().join("ssh_config");
        format!("far={} {variables} '{}' -F '{}' deck", inherited.join(" "), openssh("ssh"), config.display())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn a_machine_behind_ssh_is_timed_and_checked_from_here() {
    let mut server = Server::start();
    let folder = project();
    // A shell on the way would take this value apart.
    let far = server.place("LP_NATIVE_VECTOR_WIDTH=128 NIR_NOTE='a b;$(c) \"d'");
    let mut command = run_on(&folder, "bench bench.toml --iterations 6 --json", &["here=", &far]);
    let record = command.env("LP_PERF", "no_tex").exits(1).json();

    let results = &record["results"];
    let expected = ["any here reference", "any far verified", "assumed here verified", "assumed far wrong"];
    assert_eq!(rows(results, &["arm", "on", "verdict"]), expected);
    assert!(results[1]["place_ratio"]["interval"].is_array());
    // The worker really is behind the login, since it lacks this process's `LP_PERF`.
    assert_eq!(
        record["devices"][1]["variables"],
        json!({"LP_NATIVE_VECTOR_WIDTH": "128", "NIR_NOTE": "a b;$(c) \"d"})
    );

    let again = shlex::split(results[3]["reproduce"].as_str().unwrap()).unwrap();
    assert_has(&folder.vkarms("").args(&again[1..]).exits(1).stdout, &["assumed on far is WRONG"]);

    let far = server.place("");
    let record = run_on(&folder, "stats sum.comp --wave 4,8 --json", &[&far]).exits(0).json();
    assert_eq!(rows(&record["pipelines"], &["on"]), ["far/wave4", "far/wave8"]);

    server.stop();
    let finished = run_on(&folder, "verify bench.toml --json", &["here=", &far]).exits(2);
    finished.complains_of(&["on far", "could not connect", &server.port.to_string()]);
    assert_eq!(rows(&finished.json()["results"], &["on"]), ["here", "here"]);
}

/// Passes the requests on until the first of the kind `$1`, and refuses any later connection.
const FAILING_LINK: &str = r#"
if [ -e connected ]; then echo 'No route to host' >&2; exit 255; fi
touch connected
kind=$1
shift
exec 3<&0
mkfifo requests
"$CLIENT_BIN/python" -c '
import sys
source, sink = sys.stdin.buffer, sys.stdout.buffer
while (line := source.readline()) and ("{\"" + sys.argv[1]).encode() not in line[:40]:
    sink.write(line + source.read(int(line.split()[1])))
    sink.flush()
' "$kind" <&3 >requests 2>/dev/null &
exec "$@" <requests
"#;

#[test]
fn a_lost_connection_costs_that_machines_rows_with_the_cause() {
    for request in ["Load", "Time", "Relocate"] {
        let folder = project();
        folder.write("link.sh", FAILING_LINK);
        let far = format!("far=sh link.sh {request}");
        let finished =
            run_on(&folder, "bench bench.toml -p n=64,128 --iterations 6 --json", &[&far, "here="]).exits(2);
        finished.complains_of(&["on far", "could not connect", "No route to host"]);

        let record = finished.json();
        assert_eq!(rows(&record["errors"], &["on"]), ["far"; 4], "{request}");
        assert_eq!(rows(&record["results"], &["on"]), ["here"; 4], "{request}");
        assert!(record["results"][1]["ratio"]["interval"].is_array() && record["stopped"].is_null());
    }
}

#[test]
fn another_version_costs_that_machines_rows_with_the_cause() {
    let folder = project();
    // The worker is told that another version asks, which it can no more serve than the reverse.
    folder.write("other.sh", format!("exec '{}' worker 0.0.7", env!("CARGO_BIN_EXE_vkarms")));
    let finished = run_on(&folder, "verify bench.toml --json", &["here=", "far=sh other.sh"]).exits(2);
    finished.complains_of(&[
        "on far",
        concat!("the worker is vkarms ", env!("CARGO_PKG_VERSION"), "+"),
        "not 0.0.7",
        "on the PATH there",
    ]);
    assert_eq!(rows(&finished.json()["results"], &["on"]), ["here", "here"]);
}

#[test]
fn the_program_is_found_on_the_other_machines_path_or_named() {
    let folder = project();
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_vkarms"));
    let path = program.parent().unwrap().display();
    folder.write("elsewhere.sh", format!("case $1 in /*) exit 127 ;; esac\nPATH='{path}' exec \"$@\""));
    let named = format!("named=env '{}'", program.display());
    let record = run_on(&folder, "verify bench.toml --arms any --json", &["path=sh elsewhere.sh", &named])
        .exits(0)
        .json();
    assert_eq!(rows(&record["results"], &["on", "verdict"]), ["path reference", "named verified"]);
}
