//! Installs Mesa from a Debian mirror, with no package manager and no root.
//!
//! The chain of trust is that of apt: a key in the keyring signs a release, the release has the hash of its list of
//! packages, and that list has the hash of each package.

mod index;
mod mirror;
mod signature;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use self::index::{Package, PackageIndex};
use self::mirror::Mirror;
use self::signature::Verifier;
use super::{FOLDER, Installation, MANIFESTS, Options, multiarch_folder};
use crate::saving::{self, Replacement};
use crate::{Error, Progress, Result, files};

/// Debian's suites in order of preference. Mesa comes from the first, and the second has whatever the first lacks.
const SUITES: [&str; 2] = ["trixie-backports", "trixie"];
const PACKAGES: [&str; 2] = ["mesa-vulkan-drivers", "mesa-drm-shim"];
/// A file in the installed tree that lists its packages and their versions.
const PACKAGE_LIST: &str = "packages.txt";

/// Installs the drivers into the cache, unless the same versions are there already.
pub fn install(options: &Options, progress: &dyn Progress) -> Result<Installation> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => {
            return Err(Error::Environment(format!("the drivers are for x86_64 and aarch64, not {other}")));
        }
    };
    let mirrors = Mirror::candidates(options.mirror.as_deref());
    let verifier = Verifier::new(options.keyring.as_deref());
    // If both are missing, the user hears of both at once.
    if let (Err(first), Err(second)) = (&mirrors, &verifier) {
        return Err(Error::Environment(format!("{first}\n{second}")));
    }

    let mirrors = mirrors?;
    let verifier = verifier?;
    let cache = files::cache()?;
    let _lock = lock(&cache)?;
    progress.advance(0, 0, "reading the mirror's index");
    let (mirror, index) = first_index(&mirrors, &verifier, architecture, progress)?;
    let packages = index.closure(&PACKAGES).map_err(|error| error.about(mirror))?;

    let list: String = packages
        .iter()
        .map(|package| format!("{} {}\n", package.name, package.version))
        .collect();
    let folder = cache.join(FOLDER);
    let version = packages[0].version.clone();
    if std::fs::read_to_string(folder.join(PACKAGE_LIST)).is_ok_and(|known| known == list) {
        return Ok(Installation { folder, version, downloaded_bytes: 0 });
    }

    let replacement = Replacement::begin(&folder, was_unpacked)?;
    saving::create(&replacement.path().join(PACKAGE_LIST), list)?;
    let downloaded_bytes = fetch(mirror, &packages, &replacement.path(), progress)?;
    // A signal's handler runs on this thread, so the other threads may all finish before they see an interruption.
    if progress.cancelled() {
        return Err(Error::Interrupted);
    }
    replacement.finish()?;
    Ok(Installation { downloaded_bytes, folder, version })
}

/// The folders whose files are taken from a package.
fn wanted_folders() -> [PathBuf; 2] {
    [Path::new("usr").join(multiarch_folder()), MANIFESTS.into()]
}

/// Whether an install left this file in a tree that has no receipt, going by the tree's list of packages and by the
/// file's folder.
fn was_unpacked(tree: &Path, file: &Path) -> bool {
    let list = std::fs::read_to_string(tree.join(PACKAGE_LIST)).unwrap_or_default();
    let is_wanted = wanted_folders().iter().any(|folder| file.parent() == Some(folder));
    list.starts_with(&format!("{} ", PACKAGES[0])) && (is_wanted || file == Path::new(PACKAGE_LIST))
}

/// Takes the lock on the drivers' folder, after waiting for any other install. The lock lasts until the file is
/// closed.
fn lock(cache: &Path) -> Result<File> {
    let path = cache.join(FOLDER).with_extension("lock");
    let locked = std::fs::create_dir_all(cache)
        .and_then(|()| File::options().append(true).create(true).open(&path))
        .and_then(|file| file.lock().map(|()| file));
    locked.map_err(|error| {
        Error::Environment(format!("{}: {error}; name another folder in VKARMS_CACHE", cache.display()))
    })
}

/// Reads the index of the first mirror that gives a valid one. If none does, the error is that of the first mirror.
fn first_index<'a>(
    mirrors: &'a [Mirror],
    verifier: &Verifier,
    architecture: &str,
    progress: &dyn Progress,
) -> Result<(&'a Mirror, PackageIndex)> {
    let read_index = |mirror: &'a Mirror| -> Result<_> {
        let lists = SUITES
            .par_iter()
            .map(|suite| read_package_list(mirror, verifier, suite, architecture, progress));
        let lists = lists.collect::<Result<Vec<_>>>()?;
        Ok((mirror, PackageIndex::new(&lists)))
    };
    match read_index(&mirrors[0]) {
        Ok(found) => Ok(found),
        Err(error) => mirrors[1..].iter().find_map(|mirror| read_index(mirror).ok()).ok_or(error),
    }
}

/// Fetches and verifies a suite's release, and then fetches the list of packages that the release names.
fn read_package_list(
    mirror: &Mirror,
    verifier: &Verifier,
    suite: &str,
    architecture: &str,
    progress: &dyn Progress,
) -> Result<String> {
    let about_release = |error: Error| error.about(format!("{mirror}, {suite}"));
    let signed = mirror.get(&format!("dists/{suite}/InRelease"), None, progress)?;
    let release = verifier.verify(&signed).map_err(about_release)?;
    if !mirror.was_named {
        index::check_is_current(&release, jiff::Timestamp::now()).map_err(about_release)?;
    }

    let (path, checksum) =
        index::locate(&release, suite, architecture).map_err(|error| error.about(mirror))?;
    let packed = mirror.get(&path, Some(&checksum), progress)?;
    std::io::read_to_string(unxz(&packed[..])).map_err(Error::io(Path::new(&path)))
}

/// Fetches the packages in parallel, largest first, and unpacks them into `root`. Returns the bytes that were
/// fetched.
fn fetch(mirror: &Mirror, packages: &[&Package], root: &Path, progress: &dyn Progress) -> Result<u64> {
    let done = AtomicU64::new(0);
    let total = packages.iter().map(|package| package.checksum.bytes).sum::<u64>();
    let mut packages = packages.to_vec();
    packages.sort_by_key(|package| std::cmp::Reverse(package.checksum.bytes));
    packages.into_iter().par_bridge().try_for_each(|package| {
        let report = |bytes| {
            progress.advance(bytes / files::MIB, total / files::MIB, &format!("MiB, {}", package.name));
        };
        report(done.load(Relaxed));
        let deb = mirror.get(&package.path, Some(&package.checksum), progress)?;
        let unpacked = unpack(&deb, root, progress);
        report(done.fetch_add(package.checksum.bytes, Relaxed) + package.checksum.bytes);
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        unpacked.map_err(|error| {
            Error::Environment(format!("cannot unpack {} into {}: {error}", package.name, root.display()))
        })
    })?;
    Ok(total)
}

/// Unpacks a `.deb` file's libraries and driver manifests into `root`, and nothing else.
fn unpack(deb: &[u8], root: &Path, progress: &dyn Progress) -> std::io::Result<()> {
    let wanted = wanted_folders().map(|folder| Path::new(".").join(folder));
    let mut members = ar::Archive::new(deb);
    while let Some(member) = members.next_entry().transpose()? {
        if member.header().identifier() != b"data.tar.xz" {
            continue;
        }
        for entry in tar::Archive::new(unxz(member)).entries()?.take_while(|_| !progress.cancelled()) {
            let mut entry = entry?;
            let is_wanted = entry
                .path()?
                .parent()
                .is_some_and(|folder| wanted.iter().any(|known| known == folder));
            if is_wanted {
                entry.unpack_in(root)?;
            }
        }
        return Ok(());
    }
    Err(std::io::Error::other("it has no data.tar.xz"))
}

fn unxz(packed: impl Read) -> impl Read {
    lzma_rust2::XzReader::new(packed, false)
}
