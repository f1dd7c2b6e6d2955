//! Parses Debian's two kinds of index: a `Release` file with its hashes, and a `Packages` list with dependencies.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::{Error, Result};

/// The hash and size that a file must have.
#[derive(Debug, PartialEq)]
pub struct Checksum {
    pub sha256: String,
    pub bytes: u64,
}

/// One entry of a `Packages` list.
pub struct Package {
    pub name: String,
    pub version: String,
    /// The path of its `.deb` file, from the mirror's root.
    pub path: String,
    pub checksum: Checksum,
    /// Its `Depends` field, unparsed.
    depends: String,
}

/// The packages of one or more suites, by name.
pub struct PackageIndex(HashMap<String, Package>);

/// The value of a stanza's line `NAME: value`.
fn field<'a>(stanza: &'a str, name: &str) -> Option<&'a str> {
    stanza
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .map(str::trim)
}

/// Refuses a release that is past its `Valid-Until`.
///
/// Such a release still has a good signature. Without this check, whoever stands between this machine and Debian
/// could serve it for ever, with packages whose flaws have long been fixed.
pub fn check_is_current(release: &str, now: Timestamp) -> Result<()> {
    let Some(date) = field(release, "Valid-Until") else { return Ok(()) };
    let remedy = "check this machine's clock, or name a mirror that you trust with --mirror URL";
    let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
    match parser.parse_timestamp(date.replace("UTC", "GMT")) {
        Ok(end) if now <= end => Ok(()),
        Ok(_) => Err(Error::Input(format!("its release expired on {date} (Valid-Until); {remedy}"))),
        Err(_) => {
            Err(Error::Input(format!("its release has `{date}` for Valid-Until, which is no date; {remedy}")))
        }
    }
}

/// Finds the path and checksum of a suite's list of packages, in the text of the suite's release.
pub fn locate(release: &str, suite: &str, architecture: &str) -> Result<(String, Checksum)> {
    // The same keys sign every suite, so a good signature does not show that this is the right one.
    if field(release, "Codename") != Some(suite) {
        return Err(Error::Input(format!(
            "its release for {suite} is another suite's; use another --mirror"
        )));
    }

    let list = format!("main/binary-{architecture}/Packages.xz");
    let hashes = release.lines().skip_while(|line| line.trim_end() != "SHA256:").skip(1);
    let read = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [sha256, bytes, path] if path == list => {
            Some(Checksum { sha256: sha256.into(), bytes: bytes.parse().ok()? })
        }
        _ => None,
    };
    let checksum = hashes.take_while(|line| line.starts_with(' ')).find_map(read);
    let checksum =
        checksum.ok_or_else(|| Error::Input(format!("{suite} has no {list}; use another --mirror")))?;
    Ok((format!("dists/{suite}/{list}"), checksum))
}

impl PackageIndex {
    /// Parses `Packages` lists. A package in an earlier list hides one of the same name in a later list. Within a
    /// list the last entry wins, since that is the newest.
    pub fn new(lists: &[String]) -> Self {
        let read = |stanza| {
            let get = |name| field(stanza, name).map(String::from);
            let checksum = Checksum { sha256: get("SHA256")?, bytes: field(stanza, "Size")?.parse().ok()? };
            let depends = get("Depends").unwrap_or_default();
            Some(Package {
                name: get("Package")?,
                version: get("Version")?,
                path: get("Filename")?,
                checksum,
                depends,
            })
        };
        let packages = lists.iter().rev().flat_map(|list| list.split("\n\n")).filter_map(read);
        Self(packages.map(|package| (package.name.clone(), package)).collect())
    }

    /// The named packages, followed by all that they depend on, directly or not.
    pub fn closure(&self, names: &[&str]) -> Result<Vec<&Package>> {
        let mut pending = VecDeque::from(names.to_vec());
        let mut found = IndexMap::new();
        while let Some(dependency) = pending.pop_front() {
            // A dependency lists alternatives, as in `a:any (>= 1) | b`. The first that exists is taken.
            let mut choices = dependency
                .split('|')
                .filter_map(|choice| choice.trim().split([' ', ':']).next());
            let package = choices.find_map(|name| self.0.get(name));
            let package = package.ok_or_else(|| {
                Error::Input(format!("it has no package {}; use another --mirror", dependency.trim()))
            })?;
            if found.insert(&package.name, package).is_none() {
                pending.extend(package.depends.split_terminator(','));
            }
        }
        Ok(found.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(packages: &[(&str, &str, &str)]) -> String {
        let stanza = |(name, version, depends): &(&str, &str, &str)| {
            format!(
                "Package: {name}\nVersion: {version}\nPre-Depends: no\nDepends: {depends}\nFilename: f\nSize: 1\nSHA256: 0\n\n"
            )
        };
        packages.iter().map(stanza).collect()
    }

    #[test]
    fn needs_are_followed_through_choices_and_circles_and_backports_win() {
        let backports = list(&[("mesa", "26", "virtual | libc:any (>= 2), libdrm"), ("libdrm", "2", "")]);
        let stable = list(&[
            ("mesa", "25", "gone"),
            ("libdrm", "1", ""),
            ("libc", "1", "mesa"),
            ("odd", "1", "gone (= 1)"),
        ]);
        let index = PackageIndex::new(&[backports, stable]);
        let packages = index.closure(&["mesa"]).unwrap();
        let found: Vec<_> = packages
            .iter()
            .map(|package| format!("{} {}", package.name, package.version))
            .collect();
        assert_eq!(found, ["mesa 26", "libc 1", "libdrm 2"]);
        assert!(
            index
                .closure(&["odd"])
                .is_err_and(|error| error.to_string().contains("gone (= 1)"))
        );
    }

    #[test]
    fn only_the_strong_hash_of_the_right_suite_counts() {
        let release = "Codename: a\nMD5Sum:\n 11 5 main/binary-x/Packages.xz\nSHA256:\n 22 5 main/binary-x/Packages.xz\n";
        assert_eq!(locate(release, "a", "x").unwrap().1, Checksum { sha256: "22".into(), bytes: 5 });
        assert!(locate(release, "b", "x").is_err() && locate(release, "a", "y").is_err());
    }
}
