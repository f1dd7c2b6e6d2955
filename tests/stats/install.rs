//! `drivers install`, from a small mirror that the tests make and sign.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::Folder;
use crate::common::Expect;

/// Makes `mirror/` with Mesa at version $1, signed by the key in `keys.gpg`. `other.gpg` has a key that signs nothing.
const PUBLISH: &str = r#"
set -e
arch=$(dpkg --print-architecture) lib=usr/lib/$(uname -m)-linux-gnu
export GNUPGHOME=$PWD/gnupg
trap 'gpgconf --kill all' EXIT
[ -d gnupg ] || { mkdir -m 700 gnupg; for name in keys other; do
    gpg -q --batch --passphrase '' --quick-gen-key $name ed25519; gpg --export $name >$name.gpg; done; }
rm -rf mirror; mkdir -p mirror/pool
package() { # suite name version depends file
    rm -rf root; mkdir -p root/DEBIAN root/usr/share/doc "root/$(dirname $5)" mirror/dists/$1/main/binary-$arch
    echo "$2 $3" | tee root/$5 >root/usr/share/doc/$2
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\nDepends: %s\n' $2 $3 "$4" >root/DEBIAN/control
    deb=pool/$2_$3.deb; dpkg-deb -Zxz --build root mirror/$deb >/dev/null
    { cat root/DEBIAN/control; echo "Filename: $deb"; echo "Size: $(wc -c <mirror/$deb)"
      echo "SHA256: $(sha256sum mirror/$deb | cut -c-64)"; echo; } >>mirror/dists/$1/main/binary-$arch/Packages
}
package trixie-backports mesa-vulkan-drivers $1 'libc6 (>= 2)' usr/share/vulkan/icd.d/radeon_icd.json
package trixie-backports mesa-drm-shim $1 libc6 $lib/shim.so
package trixie mesa-vulkan-drivers 1 libc6 usr/share/vulkan/icd.d/radeon_icd.json
package trixie libc6 2 libc6 $lib/libc.so.6
for suite in trixie trixie-backports; do (
    cd mirror/dists/$suite; list=main/binary-$arch/Packages; xz $list
    printf 'Codename: %s\nValid-Until: %s\nSHA256:\n %s %s %s\n' $suite "$(LC_ALL=C date -u -d "${DAYS:-7} days" '+%a, %d %b %Y %T UTC')" $(sha256sum $list.xz | cut -c-64) $(wc -c <$list.xz) $list.xz |
        gpg -q --clearsign -u keys >InRelease
) done
"#;
const FROM_FOLDER: &str = "--mirror mirror --keyring keys.gpg";
const MANIFEST: &str = "cache/mesa/usr/share/vulkan/icd.d/radeon_icd.json";

fn shell(folder: &Folder, script: &str, argument: &str) {
    Command::new("sh")
        .args(["-c", script, "sh", argument])
        .current_dir(folder.path())
        .exits(0);
}

fn published() -> Folder {
    let folder = Folder::with(&[]);
    shell(&folder, PUBLISH, "26");
    folder
}

fn install(folder: &Folder, flags: &str) -> Command {
    let mut command = folder.vkarms(&format!("drivers install {flags}"));
    command.env("VKARMS_CACHE", "cache").env("NO_PROXY", "127.0.0.1");
    command
}

fn cached(folder: &Folder) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path().join("cache")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn it_unpacks_the_libraries_once_and_follows_the_mirror() {
    let folder = published();
    let done = install(&folder, &format!("{FROM_FOLDER} --json")).exits(0).json();
    assert!(done["version"] == "26" && done["downloaded_bytes"].as_u64() > Some(0));
    assert_eq!(folder.read("cache/mesa/packages.txt"), "mesa-vulkan-drivers 26\nmesa-drm-shim 26\nlibc6 2\n");
    assert!(!folder.path().join("cache/mesa/usr/share/doc").exists());
    assert!(install(&folder, FROM_FOLDER).exits(0).stdout.contains("Mesa 26 is current"));

    shell(&folder, PUBLISH, "27");
    assert!(install(&folder, FROM_FOLDER).exits(0).stdout.contains("Mesa 27 is installed"));
    assert_eq!(folder.read(MANIFEST), "mesa-vulkan-drivers 27\n");
    assert_eq!(cached(&folder), ["mesa", "mesa.lock"]);
}

#[test]
fn a_folder_with_a_file_of_the_users_is_not_replaced() {
    let folder = published();
    folder.write("cache/mesa/notes.txt", "mine");
    install(&folder, FROM_FOLDER)
        .exits(2)
        .complains_of(&["notes.txt", "VKARMS_CACHE"]);
    shell(&folder, "mv cache/mesa/notes.txt .", "");
    install(&folder, FROM_FOLDER).exits(0);
    shell(&folder, PUBLISH, "27");
    shell(&folder, "mv notes.txt cache/mesa/usr", "");
    install(&folder, FROM_FOLDER).exits(2).complains_of(&["notes.txt"]);
    assert_eq!(folder.read("cache/mesa/usr/notes.txt"), "mine");

    // Earlier releases left no receipt.
    shell(&folder, "rm cache/mesa/usr/notes.txt cache/mesa/.vkarms-receipt", "");
    assert!(install(&folder, FROM_FOLDER).exits(0).stdout.contains("Mesa 27 is installed"));
}

#[test]
fn nothing_that_was_not_signed_replaces_the_drivers() {
    let folder = published();
    install(&folder, FROM_FOLDER).exits(0);
    shell(&folder, PUBLISH, "27");
    install(&folder, "--mirror mirror --keyring other.gpg")
        .exits(2)
        .complains_of(&["other.gpg", "vouches"]);
    for (damage, complaint) in [
        ("echo x >>mirror/pool/libc6_2.deb", "libc6_2.deb: it is not the file that Debian signed"),
        ("echo x | tee -a mirror/dists/trixie/main/*/Packages.xz", "Packages.xz: it is not the file"),
        ("sed -i 's/^SHA256:/SHA256: x/' mirror/dists/trixie/InRelease", "vouches"),
        ("sed -i '/^-----/d' mirror/dists/trixie/InRelease", "vouches"),
        ("cp mirror/dists/trixie/InRelease mirror/dists/trixie-backports", "another suite's"),
        ("rm -r mirror/dists", "--mirror URL"),
    ] {
        shell(&folder, &format!("cp -r mirror whole && {damage}"), "");
        install(&folder, FROM_FOLDER).exits(2).complains_of(&[complaint]);
        shell(&folder, "rm -r mirror && mv whole mirror", "");
        assert_eq!(folder.read(MANIFEST), "mesa-vulkan-drivers 26\n");
        assert_eq!(cached(&folder), ["mesa", "mesa.lock"]);
    }
}

#[test]
fn the_mirror_comes_from_debians_sources_and_from_no_others() {
    let folder = published();
    let root = folder.path().display();
    folder.write(
        "apt.conf",
        format!("Dir::Etc::SourceList \"{root}/sources.list\"; Dir::Etc::SourceParts \"-\";"),
    );
    let from_sources = |keyring: &str| {
        let mut command = install(&folder, &format!("--keyring {keyring}"));
        command.env("APT_CONFIG", folder.path().join("apt.conf"));
        command
    };
    let others = format!("deb file:{root}/ubuntu noble main\ndeb file:{root}/browser stable main\n");
    folder.write("sources.list", &others);
    from_sources("absent.gpg")
        .exits(2)
        .complains_of(&["--mirror URL", "absent.gpg", "--keyring FILE"]);
    install(&folder, "--mirror mirror")
        .env("PATH", "")
        .exits(2)
        .complains_of(&["gpgv or sqv"]);

    folder.write("mirrors.list", format!("# nearest first\nfile:{root}/mirror\tpriority:1\n"));
    for source in [format!("file:{root}/mirror"), format!("mirror+file:{root}/mirrors.list")] {
        folder.write(
            "sources.list",
            format!("{others}deb file:{root}/vendor bookworm main\ndeb {source} bookworm main\n"),
        );
        from_sources("keys.gpg").exits(0);
    }

    folder.write("sources.list", format!("deb file:{root}/mirror bookworm main\n"));
    shell(&folder, &format!("DAYS=-1\n{PUBLISH}"), "27");
    from_sources("keys.gpg").exits(2).complains_of(&["Valid-Until"]);
    assert_eq!(folder.read(MANIFEST), "mesa-vulkan-drivers 26\n");
    assert!(install(&folder, FROM_FOLDER).exits(0).stdout.contains("Mesa 27 is installed"));
}

#[test]
fn an_interrupted_download_leaves_no_drivers_and_the_next_one_finishes() {
    for signal in ["-INT", "-KILL"] {
        let folder = published();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command =
            install(&folder, &format!("--keyring keys.gpg --mirror http://{}", server.local_addr().unwrap()));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        server.set_nonblocking(true).unwrap();
        let status = loop {
            if let Some(status) = child.try_wait().unwrap() {
                break status;
            }
            let Ok((mut stream, _)) = server.accept() else {
                std::thread::sleep(std::time::Duration::from_millis(10));
                continue;
            };
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let Some(request) = head.into_iter().collect::<Vec<_>>().into_iter().next() else { continue };
            if request.contains("libc6") {
                Command::new("kill").args([signal, &child.id().to_string()]).exits(0);
            }
            let body =
                std::fs::read(folder.path().join(format!("mirror{}", request.split(' ').nth(1).unwrap())))
                    .unwrap();
            let head =
                format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        };
        assert_eq!(status.code(), (signal == "-INT").then_some(2));
        assert_eq!(cached(&folder).contains(&"mesa.new".into()), signal == "-KILL");
        assert!(!cached(&folder).contains(&"mesa".into()));
        install(&folder, FROM_FOLDER).exits(0);
        assert_eq!(cached(&folder), ["mesa", "mesa.lock"]);
    }
}

#[test]
fn a_missing_driver_names_the_command() {
    let folder = Folder::with(&[]);
    let stats = |target| {
        folder
            .vkarms(&format!("stats harness/touch --target {target}"))
            .env("VKARMS_CACHE", "none")
            .exits(2)
    };
    stats("intel-dg2").complains_of(&["vkarms drivers install", "libintel_noop_drm_shim.so", "--shim"]);
}
