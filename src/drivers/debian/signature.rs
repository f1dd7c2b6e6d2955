//! Checks the signature on a release, with the program that apt itself uses.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result, files, saving};

const SYSTEM_KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const KEYRING_LIMIT: u64 = 64 * files::MIB;

/// A program that checks OpenPGP signatures, and the keyring to check them against.
pub struct Verifier {
    /// `gpgv`, which Debian has up to version 12, or `sqv`, which it has from 13 on.
    program: PathBuf,
    is_sqv: bool,
    keyring: PathBuf,
}

impl Verifier {
    /// Finds the program and the keyring, which is the system's unless one is given.
    pub fn new(keyring: Option<&Path>) -> Result<Self> {
        let given = keyring.unwrap_or(Path::new(SYSTEM_KEYRING));
        let keyring = std::path::absolute(given).ok().filter(|path| path.is_file()).ok_or_else(|| {
            let remedy = "install the package debian-archive-keyring, or name a copy of its keyring with --keyring FILE";
            Error::Environment(format!("{}: no such keyring; {remedy}", given.display()))
        });
        let program = which::which("gpgv").or_else(|_| which::which("sqv"));
        let program = program
            .map_err(|_| Error::Environment("checking signatures takes gpgv or sqv; install either".into()));
        // If both are missing, the user hears of both at once.
        if let (Err(first), Err(second)) = (&keyring, &program) {
            return Err(Error::Environment(format!("{first}\n{second}")));
        }
        let keyring = keyring?;
        let program = program?;
        let is_sqv = program.ends_with("sqv");
        if !is_sqv && files::read_text(&keyring, KEYRING_LIMIT)?.contains("-----BEGIN PGP PUBLIC KEY BLOCK") {
            let problem = "gpgv cannot read keys that are saved as text; convert them with `gpg --dearmor`";
            return Err(Error::Input(problem.into()).about(given.display()));
        }
        Ok(Self { program, is_sqv, keyring })
    }

    /// Checks a clearsigned file. Returns the text that was signed, without anything that stood around it.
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
        let finished = command.output().map_err(Error::io(&self.program))?;

        // A release has several signatures. gpgv fails if it lacks the key for any of them, while apt accepts one good
        // signature. So gpgv's status lines are read, and its exit code is ignored.
        let status = String::from_utf8_lossy(&finished.stdout);
        let has_status =
            |word: &str| status.lines().any(|line| line.starts_with(&format!("[GNUPG:] {word} ")));
        let is_good = if self.is_sqv {
            finished.status.success()
        } else {
            has_status("GOODSIG") && !has_status("BADSIG") && !has_status("ERROR")
        };
        if !is_good {
            let stderr = String::from_utf8_lossy(&finished.stderr);
            return Err(Error::Input(format!(
                "no key in {} vouches for it ({}); check --mirror, and that --keyring has Debian 12's or 13's archive key",
                self.keyring.display(),
                stderr.trim().lines().last().unwrap_or_default().trim()
            )));
        }
        files::read_text(&output, KEYRING_LIMIT)
    }
}
