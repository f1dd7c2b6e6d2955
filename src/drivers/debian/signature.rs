//! Checks the signature on a release, with the program that apt itself uses.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result, files, saving};

const SYSTEM_KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const KEYRING_LIMIT: u64 = 64 * files::MIB;

pub struct Verifier {
    /// `gpgv` up to Debian 12, and `sqv` from 13 on.
    program: PathBuf,
    is_sqv: bool,
    keyring: PathBuf,
}

impl Verifier {
    pub fn new(keyring: Option<&Path>) -> Result<Self> {
        let given = keyring.unwrap_or(Path::new(SYSTEM_KEYRING));
        let keyring = std::path::absolute(given).ok().filter(|path| path.is_file()).ok_or_else(|| {
            let remedy = "install the package debian-archive-keyring, or name a copy of its keyring with --keyring FILE";
            Error::Environment(format!("{}: no such keyring; {remedy}", given.display()))
        });
        let program = which::which("gpgv").or_else(|_| which::which("sqv"));
        let program = program
            .map_err(|_| Error::Environment("checking signatures takes gpgv or sqv; install either".into()));
        let (keyring, program) = match (keyring, program) {
            (Err(first), Err(second)) => return Err(Error::Environment(format!("{first}\n{second}"))),
            (keyring, program) => (keyring?, program?),
        };
        let is_sqv = program.ends_with("sqv");
        if !is_sqv && files::read_text(&keyring, KEYRING_LIMIT)?.contains("-----BEGIN PGP PUBLIC KEY BLOCK") {
            let why = "gpgv cannot read keys that are saved as text; convert them with `gpg --dearmor`";
            return Err(Error::Input(why.into()).about(given.display()));
        }
        Ok(Self { program, is_sqv, keyring })
    }

    /// The text that was signed, and nothing that stood around it.
    pub fn verify(&self, signed: &[u8]) -> Result<String> {
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let [input, output] = ["InRelease", "Release"].map(|name| folder.path().join(name));
        saving::create(&input, signed)?;
        let mut command = Command::new(&self.program);
        command.args(if self.is_sqv { &["--cleartext"][..] } else { &["--status-fd", "1"] });
        command
            .arg("--keyring")
            .arg(&self.keyring)
            .arg("--output")
            .arg(&output)
            .arg(&input);
        let ended = command.output().map_err(Error::io(&self.program))?;
        // A release has several signatures. gpgv fails if it lacks any one's key, where apt is content with one good one.
        let status = String::from_utf8_lossy(&ended.stdout);
        let says = |word: &str| status.lines().any(|line| line.starts_with(&format!("[GNUPG:] {word} ")));
        let is_good = if self.is_sqv {
            ended.status.success()
        } else {
            says("GOODSIG") && !says("BADSIG") && !says("ERROR")
        };
        if !is_good {
            let said = String::from_utf8_lossy(&ended.stderr);
            return Err(Error::Input(format!(
                "no key in {} vouches for it ({}); check --mirror, and that --keyring has Debian 12's or 13's archive key",
                self.keyring.display(),
                said.trim().lines().last().unwrap_or_default().trim()
            )));
        }
        files::read_text(&output, KEYRING_LIMIT)
    }
}
