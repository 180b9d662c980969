use evm2llvm::{Engine, Options, Toolchain, call_job};
use indicatif::HumanCount;
use serde_json::Value;

use crate::sandbox::{COLLATZ, Sandbox};

/// Creates a contract with the code PUSH0 POP, and calls it.
const FACTORY: &str = "69615f505f526002601ef35f52600a60165ff05f5f5f5f5f855af1";

#[test]
fn the_reports_show_the_run_and_keep_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("<b>&.hex", COLLATZ);
    let ran = sandbox
        .succeed(&format!("run <b>&.hex --calldata {:064x} --json --report r.html --flamegraph f.svg", 30));
    let figures: Value = serde_json::from_slice(&ran.stdout).unwrap();
    let total = HumanCount(figures["evm2llvm"]["total"].as_u64().unwrap());
    let (page, graph) = (sandbox.text("r.html"), sandbox.text("f.svg"));
    assert!(
        graph.contains(&format!("all ({total} RISC-V instructions, 100%)")) && graph.contains("JUMPI 0x")
    );
    for expected in
        [&total.to_string(), "  JUMPI", " = icmp ", "addi   s10, s10, -", "The interpreter never ran"]
    {
        assert!(page.contains(expected), "{expected}");
    }
    assert!([page, graph].iter().all(|text| text.contains("&lt;b&gt;&amp;.hex") && !text.contains("<b>")));
}

#[test]
fn the_page_says_why_code_was_interpreted() {
    let sandbox = Sandbox::new();
    sandbox.write("factory.hex", FACTORY);
    sandbox.write("collatz.hex", COLLATZ);
    sandbox.succeed("run factory.hex --report r.html");
    assert!(sandbox.text("r.html").contains("Creation code") && sandbox.text("r.html").contains("No object"));
    sandbox.succeed(&format!("run collatz.hex --calldata {} --gas 50000 --report r.html", "7f".repeat(32)));
    assert!(sandbox.text("r.html").contains("Exit at pc 0x"));
}

#[test]
fn every_interpreted_opcode_has_its_handover() {
    let (toolchain, options) = (Toolchain::new().unwrap(), Options::default());
    let jobs = [call_job(options.fork, FACTORY.parse().unwrap(), Default::default(), 200_000)];
    let opcodes = |engine| {
        let program = toolchain.program(&jobs, &options, engine).unwrap();
        let outcome = program.run_one(&jobs[0], toolchain.run_options(true)).unwrap();
        Vec::from_iter(outcome.handovers.iter().map(|handover| handover.opcodes))
    };
    assert_eq!(opcodes(Engine::Compiled), [6, 3]);
    assert_eq!(opcodes(Engine::Interpreted), [16, 6, 3]);
}
