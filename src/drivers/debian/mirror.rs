//! Finds a Debian mirror, and fetches its files.

use std::io::Read;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use ureq::tls::{RootCerts, TlsConfig};

use super::index::Checksum;
use crate::{Error, Progress, Result, files};

/// The names of releases by which an apt source is recognised as Debian's own. Ubuntu's have other names.
const CODENAMES: [&str; 6] = ["bullseye", "bookworm", "trixie", "forky", "duke", "sid"];
/// Debian's other names for its releases. Other archives use these too, so the source's URL has to show that it is
/// Debian.
const ROLES: [&str; 4] = ["oldstable", "stable", "testing", "unstable"];
/// The most that is read of a file whose size is not known from a signed index.
const UNSIGNED_LIMIT: u64 = 16 * files::MIB;
/// How much is read between two checks for an interruption.
const CHUNK_BYTES: u64 = 64 << 10;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const FILE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A copy of Debian's archive, on a server or in a folder.
pub struct Mirror {
    /// A URL or a folder, with no slash at its end.
    root: String,
    agent: ureq::Agent,
    /// Whether the user chose it, and so may mean to have an old one, such as a snapshot.
    pub was_named: bool,
}

/// Shows the mirror's root, without any user name and password.
impl std::fmt::Display for Mirror {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some((scheme, rest)) = self.root.split_once("://")
            && let Some((_credentials, location)) = rest.split_once('@')
        {
            return write!(f, "{scheme}://{location}");
        }
        f.write_str(&self.root)
    }
}

impl Mirror {
    /// The mirrors to try: the one that was given, or else those in apt's sources. It is an error if there is none.
    pub fn candidates(given: Option<&str>) -> Result<Vec<Self>> {
        let roots = match given {
            Some(root) => IndexSet::from([root.trim().to_owned()]),
            None => apt_mirrors(),
        };
        if roots.is_empty() {
            let remedy = "name one with --mirror URL, which usually ends in /debian";
            return Err(Error::Environment(format!(
                "this system's apt sources name no Debian mirror; {remedy}"
            )));
        }

        #[expect(
            deprecated,
            reason = "its successor is a large C build, and only signatures are trusted here"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(ANSWER_TIMEOUT))
            .timeout_recv_response(Some(ANSWER_TIMEOUT))
            .timeout_recv_body(Some(FILE_TIMEOUT));
        let agent = config.build().new_agent();
        Ok(roots
            .iter()
            .map(|root| Self {
                root: root.trim_end_matches('/').into(),
                agent: agent.clone(),
                was_named: given.is_some(),
            })
            .collect())
    }

    /// Fetches a whole file, and checks it against `checksum` if there is one.
    pub fn get(&self, path: &str, checksum: Option<&Checksum>, progress: &dyn Progress) -> Result<Vec<u8>> {
        let failed = |cause: String| Error::Environment(format!("{self}/{path}: {cause}"));
        let unreachable =
            |error| failed(format!("{error}; check the network, or name a Debian mirror with --mirror URL"));
        let limit = checksum.map_or(UNSIGNED_LIMIT, |checksum| checksum.bytes + 1);
        let mut file = self.open(path).map_err(unreachable)?.take(limit);
        let mut bytes = Vec::new();
        while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes).map_err(unreachable)? > 0 {
            if progress.cancelled() {
                return Err(Error::Interrupted);
            }
        }

        if checksum.is_some_and(|checksum| checksum.sha256 != files::digest(&bytes)) {
            return Err(failed(
                "it is not the file that Debian signed; if the mirror is being updated, try again later"
                    .into(),
            ));
        }
        Ok(bytes)
    }

    fn open(&self, path: &str) -> std::io::Result<Box<dyn Read>> {
        let location = format!("{}/{path}", self.root);
        if location.starts_with("http://") || location.starts_with("https://") {
            let response = self.agent.get(&location).call().map_err(ureq::Error::into_io)?;
            return Ok(Box::new(response.into_body().into_reader()));
        }
        Ok(Box::new(std::fs::File::open(location.trim_start_matches("file:"))?))
    }
}

/// The roots of the Debian archives among apt's sources, whether or not apt has fetched their lists.
fn apt_mirrors() -> IndexSet<String> {
    let format = "$(RELEASE) $(COMPONENT) $(REPO_URI)";
    let output = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", format])
        .output();
    let Ok(output) = output else { return IndexSet::new() };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(debian_root)
        .collect()
}

/// The root of the archive in a line `RELEASE COMPONENT URI`, if that is the `main` component of Debian.
fn debian_root(line: &str) -> Option<String> {
    let words: Vec<_> = line.split(' ').collect();
    let [release, "main", uri] = words[..] else { return None };
    let is_debian = CODENAMES.contains(&release) || (ROLES.contains(&release) && uri.ends_with("/debian/"));
    if !is_debian {
        return None;
    }

    // Debian's cloud images keep a list of mirrors in a file. The first of them is taken.
    let Some(path) = uri.strip_prefix("mirror+file:") else { return Some(uri.to_owned()) };
    let list = std::fs::read_to_string(path.trim_end_matches('/')).ok()?;
    let mut entries = list.lines().filter(|line| !line.starts_with('#'));
    entries.find_map(|line| line.split_whitespace().next()).map(Into::into)
}
