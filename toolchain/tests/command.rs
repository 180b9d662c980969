//! The command, as a user meets it.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Output},
};

use object::{Architecture, Object, read::archive::ArchiveFile};
use serde_json::Value;
use tempfile::TempDir;

/// Counts down from the first word of calldata, and returns 42.
const COUNTDOWN: &str = "5f355b600190038060025750602a5f5260205ff3";
const ALL_KINDS: &str = "obj,lib,llvm-ir,llvm-bc,asm,ir,cfg";

/// A directory that holds `countdown.hex`.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.write("countdown.hex", COUNTDOWN);
        sandbox
    }

    fn write(&self, name: &str, contents: &str) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evm2llvm"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// With a cache of its own, so that it really compiles.
    fn compile(&self, arguments: &str) -> Vec<u8> {
        succeed(self.command(arguments).env("XDG_CACHE_HOME", self.0.path()))
    }

    fn assert_refused(&self, arguments: &str, place: &str) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert_eq!(status.code(), Some(2), "{arguments}: {message}");
        assert!(message.contains(place) && stdout.is_empty(), "{arguments}: {message}");
    }
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn llvm_as() -> PathBuf {
    let in_prefix =
        env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin/llvm-as"));
    in_prefix.filter(|path| path.exists()).unwrap_or_else(|| "llvm-as-22".into())
}

#[test]
fn bad_input_gets_status_2_and_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.hex", "6001\n60zz");
    sandbox.write("odd.hex", "0x600");
    sandbox.write("huge.hex", &"00".repeat((1 << 20) + 1));
    sandbox.write("broken.json", "{\"fork\": \"Osaka\",\n\"pre\": [}");
    sandbox.assert_refused("bad.hex", "bad.hex:2:3");
    sandbox.assert_refused("odd.hex", "odd.hex:1:5");
    sandbox.assert_refused("huge.hex", "huge.hex: 1048577 bytes");
    sandbox.assert_refused("missing.hex", "missing.hex");
    sandbox.assert_refused("countdown.hex --fork Kyoto", "Kyoto");
    sandbox.assert_refused("countdown.hex --target x86", "x86");
    sandbox.assert_refused("countdown.hex -o countdown.hex", "overwritten");
    sandbox.assert_refused("run countdown.hex --calldata 0x0g", "--calldata:1:4");
    sandbox.assert_refused("replay broken.json", "broken.json");
    sandbox.assert_refused("replay broken.json", "line 2");
}

#[test]
fn each_kind_of_output_is_what_it_says() {
    let sandbox = Sandbox::new();
    sandbox.compile(&format!("countdown.hex --emit {ALL_KINDS}"));
    sandbox.compile("countdown.hex --target riscv32 -o narrow.o");
    let architecture = |bytes: &[u8]| object::File::parse(bytes).unwrap().architecture();
    assert_eq!(architecture(&sandbox.read("countdown.o")), Architecture::Riscv64);
    assert_eq!(architecture(&sandbox.read("narrow.o")), Architecture::Riscv32);

    let archive = sandbox.read("countdown.a");
    let members = ArchiveFile::parse(&*archive).unwrap().members();
    let members: Vec<_> = members.map(|member| member.unwrap().data(&*archive).unwrap()).collect();
    assert!(members.len() == 3 && members.contains(&&*sandbox.read("countdown.o")));

    assert!(sandbox.read("countdown.bc").starts_with(b"BC\xc0\xde"));
    assert!(sandbox.text("countdown.s").contains("rv64i"));
    assert!(sandbox.text("countdown.ir").to_lowercase().contains("calldataload"));
    assert!(sandbox.text("countdown.dot").starts_with("digraph"));
    assert!(sandbox.text("countdown.ll").contains("define "));
    succeed(Command::new(llvm_as()).current_dir(sandbox.0.path()).args(["countdown.ll", "-o", "checked.bc"]));
    assert_eq!(sandbox.compile("countdown.hex --emit asm -o -"), sandbox.read("countdown.s"));
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let sandboxes = [Sandbox::new(), Sandbox::new()];
    for sandbox in &sandboxes {
        sandbox.write("collatz.hex", include_str!("../../examples/collatz.hex"));
        sandbox.compile(&format!("collatz.hex --emit {ALL_KINDS}"));
    }
    for extension in ["o", "a", "ll", "bc", "s", "ir", "dot"] {
        let name = format!("collatz.{extension}");
        assert!(sandboxes[0].read(&name) == sandboxes[1].read(&name), "{name} differs");
    }
}

#[test]
fn empty_code_a_truncated_push_and_trailing_data_compile() {
    let sandbox = Sandbox::new();
    for code in ["", "0x", "7f01", "00a264fe5b"] {
        sandbox.write("odd.hex", code);
        assert!(sandbox.compile("odd.hex -o -").starts_with(b"\x7fELF"), "{code:?}");
    }
}

#[test]
fn run_reports_the_result_or_a_trace() {
    let sandbox = Sandbox::new();
    let run = |option: &str| {
        succeed(&mut sandbox.command(&format!("run countdown.hex --calldata {:064x} {option}", 2)))
    };
    let report: Value = serde_json::from_slice(&run("--json")).unwrap();
    assert_eq!(report["output"], format!("0x{:064x}", 42));
    assert_eq!(report["mismatches"], 0);
    assert_eq!(report["opcodes"]["compiled"], report["opcodes"]["total"]);

    let trace = String::from_utf8(run("--trace")).unwrap();
    let lines = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let names: Vec<Value> = lines.filter_map(|line| line.get("opName").cloned()).collect();
    assert_eq!(report["opcodes"]["total"], names.len());
    assert_eq!(names.iter().filter(|name| *name == "JUMPDEST").count(), 2);
}
