//! Finds a Debian mirror, and fetches its files.

use std::io::Read;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use ureq::tls::{RootCerts, TlsConfig};

use super::index::Checksum;
use crate::{Error, Progress, Result, files};

/// The releases by which an apt source is known for Debian's own. Ubuntu's have other names.
const CODENAMES: [&str; 6] = ["bullseye", "bookworm", "trixie", "forky", "duke", "sid"];
/// Other archives use these names too.
const ROLES: [&str; 4] = ["oldstable", "stable", "testing", "unstable"];
/// The most that is read of a file whose size nothing has vouched for.
const UNSIGNED_LIMIT: u64 = 16 * files::MIB;
const CHUNK_BYTES: u64 = 64 << 10;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const FILE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

pub struct Mirror {
    /// A URL or a folder, with no slash at its end.
    root: String,
    agent: ureq::Agent,
    /// Whether the user chose it, and so may mean to have an old one, such as a snapshot.
    pub was_named: bool,
}

/// Without any password in it.
impl std::fmt::Display for Mirror {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self
            .root
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?.1)))
        {
            Some((scheme, rest)) => write!(f, "{scheme}://{rest}"),
            None => f.write_str(&self.root),
        }
    }
}

impl Mirror {
    /// The one that was given, or else those of the system. There is at least one.
    pub fn candidates(given: Option<&str>) -> Result<Vec<Self>> {
        let roots = given.map_or_else(of_apt, |root| [root.trim().to_owned()].into());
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

    /// A whole file, which must match any checksum.
    pub fn get(&self, path: &str, checksum: Option<&Checksum>, progress: &dyn Progress) -> Result<Vec<u8>> {
        let failed = |why: String| Error::Environment(format!("{self}/{path}: {why}"));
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
        let place = format!("{}/{path}", self.root);
        if place.starts_with("http://") || place.starts_with("https://") {
            let response = self.agent.get(&place).call().map_err(ureq::Error::into_io)?;
            return Ok(Box::new(response.into_body().into_reader()));
        }
        Ok(Box::new(std::fs::File::open(place.trim_start_matches("file:"))?))
    }
}

/// The Debian archives among apt's sources, whether or not their lists have been fetched.
fn of_apt() -> IndexSet<String> {
    let format = "$(RELEASE) $(COMPONENT) $(REPO_URI)";
    let listed = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", format])
        .output();
    let listed = listed
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let root = |line: &str| {
        let [release, "main", uri] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_debian = CODENAMES.contains(&release) || ROLES.contains(&release) && uri.ends_with("/debian/");
        // Debian's cloud images keep a list of mirrors in a file.
        let Some(list) = uri.strip_prefix("mirror+file:") else { return is_debian.then(|| uri.to_owned()) };
        let list = std::fs::read_to_string(list.trim_end_matches('/')).ok().filter(|_| is_debian)?;
        list.lines()
            .filter(|line| !line.starts_with('#'))
            .find_map(|line| line.split_whitespace().next())
            .map(Into::into)
    };
    listed.lines().filter_map(root).collect()
}
