use std::fs::File;

use alloy_primitives::hex;

use crate::sandbox::{Sandbox, expect_status, workload};

/// `kind` is `bytecode` or `deployedBytecode`.
fn code(sandbox: &Sandbox, output: &str, file: &str, contract: &str, kind: &str) -> String {
    let json = sandbox.json(&format!("artifacts/{output}.json"));
    json["contracts"][file][contract]["evm"][kind]["object"].as_str().unwrap().to_owned()
}

fn solidity(sandbox: &Sandbox, contract: &str, kind: &str) -> String {
    code(sandbox, "standard", "Tally.sol", contract, kind)
}

fn assert_same_objects(sandbox: &Sandbox, inputs: &[&str]) {
    let expected = sandbox.succeed("plain.hex -o -").stdout;
    for input in inputs {
        let ran = sandbox.succeed(&format!("{input} -o -"));
        assert!(ran.stdout == expected && ran.stderr.is_empty(), "{input}: {}", ran.stderr);
    }
}

#[test]
fn every_form_of_a_solidity_contract_gives_the_same_object() {
    let sandbox = Sandbox::new();
    let tally = solidity(&sandbox, "Tally", "deployedBytecode");
    let utf16 =
        |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    sandbox.write("plain.hex", &tally);
    sandbox.write("windows.hex", format!("\u{feff}0X{}\r\n{}\r\n", &tally[..61], tally[61..].to_uppercase()));
    sandbox.write("powershell.hex", utf16(&tally));
    sandbox.write("powershell.json", utf16(&sandbox.text("artifacts/hardhat/Tally.json")));
    sandbox.write("raw", hex::decode(&tally).unwrap());
    sandbox.write("windows.txt", sandbox.text("artifacts/solc.txt").replace('\n', "\r\n"));
    sandbox.write("solcjs.json", format!(">>> No SMT solvers.\n{}", sandbox.text("artifacts/standard.json")));
    sandbox.write("answer.json", format!(r#"{{"jsonrpc": "2.0", "id": 1, "result": "0x{tally}"}}"#));
    sandbox.write("workload.json", workload("Osaka", &[&tally]));
    sandbox.write("build/Tally.bin", solidity(&sandbox, "Tally", "bytecode"));
    sandbox.write("build/Tally.bin-runtime", &tally);
    sandbox.write("build/Counts.bin-runtime", "");
    sandbox.write("all/Tally.bin-runtime", &tally);
    sandbox.write("all/Linked.bin-runtime", solidity(&sandbox, "Linked", "deployedBytecode"));
    assert_same_objects(
        &sandbox,
        &[
            "windows.hex",
            "powershell.hex",
            "powershell.json",
            "raw",
            "answer.json",
            "workload.json",
            "build",
            "all --contract Tally",
            "windows.txt --contract Tally",
            "solcjs.json --contract Tally",
            "artifacts/solc.txt --contract Tally",
            "artifacts/combined.json --contract Tally",
            "artifacts/standard.json --contract Tally.sol:Tally",
            "artifacts/foundry/Tally.json",
            "artifacts/foundry --contract Tally",
            "artifacts/hardhat/Tally.json",
            "artifacts/hardhat --contract Tally",
        ],
    );
    let artifact = File::open(sandbox.path("artifacts/foundry/Tally.json")).unwrap();
    expect_status(sandbox.command("-").stdin(artifact), 0);
    assert!(sandbox.read("contract.o") == sandbox.succeed("plain.hex -o -").stdout);
}

#[test]
fn every_form_of_a_vyper_contract_gives_the_same_object() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.hex", code(&sandbox, "vyper-standard", "Tally.vy", "Tally", "deployedBytecode"));
    assert_same_objects(
        &sandbox,
        &["artifacts/vyper-standard.json --contract Tally", "artifacts/vyper-combined.json --contract Tally"],
    );
}

#[test]
fn code_that_is_not_as_on_chain_is_pointed_out() {
    let sandbox = Sandbox::new();
    let warns = |input: &str, cause: &str| {
        let message = sandbox.succeed(&format!("{input} --emit ir -o -")).stderr;
        assert!(message.contains(cause) && message.contains("evm2llvm fetch"), "{input}: {message}");
    };
    let of_solidity = ["Tally", "Owned", "Doubling"].map(|name| solidity(&sandbox, name, "bytecode"));
    let of_vyper = ["Tally", "Owned"]
        .map(|name| code(&sandbox, "vyper-standard", &format!("{name}.vy"), name, "bytecode"));
    for creation_code in of_solidity.iter().chain(&of_vyper) {
        sandbox.write("creation.bin", creation_code);
        warns("creation.bin", "creation code");
    }
    sandbox.write("empty.hex", "0x");
    warns("empty.hex", "is empty");
    warns("artifacts/hardhat/Owned.json", "immutable still unset, at pc 0x2d");
    warns("artifacts/vyper-combined.json --contract Owned", "immutable");
    warns("artifacts/combined.json --contract Doubling", "is a library");
    sandbox.write("deployed.hex", format!("7f{:064x}7f{:064x}5500", 0, 7));
    assert_eq!(sandbox.succeed("deployed.hex").stderr, "");
    warns("artifacts/hardhat", "not linked");
    for name in ["Tally", "Linked"] {
        sandbox.write(&format!("build/{name}.bin-runtime"), solidity(&sandbox, name, "deployedBytecode"));
    }
    warns("build", "not linked");
    sandbox.fail("build/Linked.bin-runtime", 2, "--libraries");
    sandbox.fail("artifacts/hardhat/Linked.json", 2, "--libraries");
    sandbox.fail("artifacts/solc.txt --contract Linked", 2, "solc.txt:20:181: __$");
}

#[test]
fn raw_bytes_that_are_something_else_are_pointed_out() {
    let sandbox = Sandbox::new();
    // Windows-1252 has a no-break space at 0xa0.
    sandbox.write("pasted.hex", [b"60016002016003026004", &[0xa0][..], b"6005\r\n"].concat());
    sandbox.write("past", include_bytes!("version-1.profile"));
    for (file, cause) in [("pasted.hex", "hex with a stray byte at offset 20"), ("past", "--profile")] {
        assert!(sandbox.succeed(&format!("{file} --emit listing")).stderr.contains(cause), "{file}");
    }
}

#[test]
fn an_unclear_or_empty_input_is_refused_with_the_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write("failed.json", r#"{"errors": [{"severity": "error", "message": "Expected ';'"}]}"#);
    sandbox.write("cut.json", "{\n\"deployedBytecode\": \"0x60");
    sandbox.write("bad.json", r#"{"deployedBytecode": {"object": "0x60zz"}}"#);
    sandbox.write("creation.txt", "\n======= A.sol:A =======\nBinary:\n6000\n");
    sandbox.fail("artifacts/standard.json", 2, "choose with --contract: Tally.sol:Doubling, ");
    sandbox.fail("artifacts/standard.json --contract Talley", 2, "Tally.sol:Tally");
    sandbox.fail("artifacts/foundry/Counts.json", 2, "interfaces");
    sandbox.fail("artifacts/hardhat/Tally.dbg.json", 2, "has no deployed code");
    sandbox.fail("failed.json", 2, "Expected ';'");
    sandbox.fail("cut.json", 2, "line 2");
    sandbox.fail("bad.json", 2, "bad.json: /deployedBytecode/object, character 5");
    sandbox.fail("creation.txt", 2, "--bin-runtime");
}

#[test]
fn a_workload_gives_its_contracts_and_its_fork() {
    let sandbox = Sandbox::new();
    let delegation = format!("0xef0100{}", "11".repeat(20));
    sandbox.write("old.json", workload("Cancun", &["0x5f54", "0x5f54", "0x5f5c", "0x", &delegation]));
    sandbox.write("new.json", workload("Prague", &["0x5f"]));
    sandbox.succeed("old.json --emit lib");
    let lock = sandbox.json("contracts.a.lock");
    assert_eq!(lock["options"]["fork"], "Cancun");
    assert_eq!(lock["contracts"].as_object().unwrap().len(), 2);
    sandbox.fail("old.json new.json --emit lib", 2, "--fork");
    sandbox.succeed(&format!("old.json new.json --fork Osaka --contract {:#042x} -o chosen/", 3));
    assert_eq!(sandbox.list("chosen"), [format!("{:#042x}.o", 3)]);
}
