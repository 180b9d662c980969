use std::{env, path::PathBuf, process::Command};

use object::{Architecture, Object, read::archive::ArchiveFile};
use serde_json::Value;

use crate::sandbox::{COLLATZ, Sandbox, expect_status, workload};

/// Counts down from the first word of calldata, and returns 42.
const COUNTDOWN: &str = "5f355b600190038060025750602a5f5260205ff3";
const ALL_KINDS: &str = "obj,lib,llvm-ir,llvm-bc,asm,ir,cfg";

fn with_countdown() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("countdown.hex", COUNTDOWN);
    sandbox
}

impl Sandbox {
    /// With a cache of its own, so that it really compiles.
    fn compile(&self, arguments: &str) -> Vec<u8> {
        expect_status(self.command(arguments).env("XDG_CACHE_HOME", self.path("cache")), 0).stdout
    }
}

fn llvm_as() -> PathBuf {
    let in_prefix =
        env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin/llvm-as"));
    in_prefix.filter(|path| path.exists()).unwrap_or_else(|| "llvm-as-22".into())
}

#[test]
fn bad_input_gets_status_2_and_its_place() {
    let sandbox = with_countdown();
    sandbox.write("bad.hex", "6001\n60zz");
    sandbox.write("odd.hex", "0x600");
    sandbox.write("huge.hex", "00".repeat((1 << 20) + 1));
    sandbox.write("broken.json", "{\"fork\": \"Osaka\",\n\"pre\": [}");
    sandbox.fail("bad.hex", 2, "bad.hex:2:3");
    sandbox.fail("odd.hex", 2, "odd.hex:1:5");
    sandbox.fail("huge.hex", 2, "huge.hex: 1048577 bytes");
    sandbox.fail("missing.hex", 2, "missing.hex");
    sandbox.fail("countdown.hex --fork Kyoto", 2, "Kyoto");
    sandbox.fail("countdown.hex --target x86", 2, "x86");
    sandbox.fail("countdown.hex -o countdown.hex", 2, "overwritten");
    sandbox.fail("run countdown.hex --calldata 0x0g", 2, "--calldata:1:4");
    sandbox.fail("replay broken.json", 2, "broken.json");
    sandbox.fail("replay broken.json", 2, "line 2");
    sandbox.write("nonce.json", workload("Osaka", &[]).replace("[]", r#"[{"nonce": "one"}]"#));
    sandbox.fail("replay nonce.json", 2, "is not a valid workload: block.transactions[0].nonce: ");
    sandbox.fail("artifacts/Tally.sol", 2, "is source code");
    sandbox.fail("repaly nonce.json", 2, "neither a file nor a command");
    sandbox.fail("countdown.hex --disable-pass fold", 2, "simplify");
}

#[test]
fn no_command_writes_over_its_input() {
    let (sandbox, block) = (with_countdown(), workload("Osaka", &[]));
    sandbox.write("blocks/1.json", &block);
    for arguments in [
        "run countdown.hex --flamegraph countdown.hex",
        "replay blocks/1.json --report ./blocks/1.json",
        "replay blocks/1.json --breakdown-asm blocks/1.json",
        "bench blocks -o blocks/1.json",
        "profile blocks -o blocks/1.json",
    ] {
        sandbox.fail(arguments, 2, "overwritten");
    }
    assert!(sandbox.text("countdown.hex") == COUNTDOWN && sandbox.text("blocks/1.json") == block);
}

#[test]
fn code_with_extensions_runs_on_the_emulator() {
    let sandbox = Sandbox::new();
    sandbox.write("collatz.hex", COLLATZ);
    let run = format!("run collatz.hex --calldata {:064x} --json --target-feature zba,zbb,zbs", 100);
    let report: Value = serde_json::from_slice(&sandbox.succeed(&run).stdout).unwrap();
    assert_eq!(report["output"], format!("0x{:064x}", 118));
    sandbox.fail(&format!("{run} --target riscv32"), 2, "only on riscv64");
}

#[test]
fn each_kind_of_output_is_what_it_says() {
    let sandbox = with_countdown();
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
    expect_status(Command::new(llvm_as()).arg(sandbox.path("countdown.ll")), 0);
    assert_eq!(sandbox.compile("countdown.hex --emit asm -o -"), sandbox.read("countdown.s"));
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let sandboxes = [with_countdown(), with_countdown()];
    for sandbox in &sandboxes {
        sandbox.write("collatz.hex", COLLATZ);
        sandbox.compile(&format!("collatz.hex --emit {ALL_KINDS}"));
    }
    for extension in ["o", "a", "ll", "bc", "s", "ir", "dot"] {
        let name = format!("collatz.{extension}");
        assert!(sandboxes[0].read(&name) == sandboxes[1].read(&name), "{name} differs");
    }
}

#[test]
fn empty_code_a_truncated_push_and_trailing_data_compile() {
    let sandbox = with_countdown();
    for code in ["", "0x", "7f01", "00a264fe5b"] {
        sandbox.write("odd.hex", code);
        assert!(sandbox.compile("odd.hex -o -").starts_with(b"\x7fELF"), "{code:?}");
    }
}

#[test]
fn run_reports_the_result_or_a_trace() {
    let sandbox = with_countdown();
    let run =
        |option: &str| sandbox.succeed(&format!("run countdown.hex --calldata {:064x} {option}", 2)).stdout;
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
