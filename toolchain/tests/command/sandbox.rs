use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

pub const COLLATZ: &str = include_str!("../../../examples/collatz.hex");

/// A directory in which `artifacts/` holds the compilers' output.
pub struct Sandbox(TempDir);

pub struct Ran {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/artifacts"), sandbox.path("artifacts")).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        evm2llvm::write_atomically(&self.path(name), contents.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn list(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evm2llvm"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace()).env_remove("ETH_RPC_URL");
        command
    }

    pub fn succeed(&self, arguments: &str) -> Ran {
        expect_status(&mut self.command(arguments), 0)
    }

    /// Returns the message, having checked that it holds `cause`.
    pub fn fail(&self, arguments: &str, status: i32, cause: &str) -> String {
        let Ran { stdout, stderr } = expect_status(&mut self.command(arguments), status);
        assert!(stderr.contains(cause) && stdout.is_empty(), "{arguments}: {stderr}");
        stderr
    }
}

pub fn expect_status(command: &mut Command, expected: i32) -> Ran {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(expected), "{command:?}: {stderr}");
    Ran { stdout, stderr }
}

/// A workload without transactions, whose accounts 1, 2 and so on have these codes.
pub fn workload(fork: &str, codes: &[&str]) -> String {
    let accounts =
        (1..).zip(codes).map(|(n, code)| (format!("{n:#042x}"), serde_json::json!({"code": code})));
    serde_json::json!({"fork": fork, "block": {"transactions": []}, "pre": Value::from_iter(accounts)})
        .to_string()
}
