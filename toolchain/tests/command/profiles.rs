use serde_json::{Value, json};

use crate::sandbox::{COLLATZ, Sandbox};

/// A block whose one transaction asks for the longest Collatz sequence up to `number`.
fn block(number: u8) -> String {
    let (from, to) = (format!("{:#042x}", 0xaaaa), format!("{:#042x}", 0xcccc));
    let input = format!("{number:#066x}");
    let transaction = json!({"from": from, "to": to, "gas": "0x100000", "nonce": "0x0", "input": input});
    let code = COLLATZ.trim();
    json!({"fork": "Osaka", "block": {"transactions": [transaction]}, "pre": {to: {"code": code}}})
        .to_string()
}

fn with_blocks() -> Sandbox {
    let sandbox = Sandbox::new();
    [0, 5, 9].into_iter().for_each(|number| sandbox.write(&format!("{number}.json"), block(number)));
    sandbox
}

#[test]
fn merging_profiles_equals_profiling_together() {
    let sandbox = with_blocks();
    for arguments in ["0.json -o 0", "5.json -o 5", "5 0 -o merged", "0.json 5.json -o together"] {
        sandbox.succeed(&format!("profile {arguments}"));
    }
    assert!(sandbox.read("merged") == sandbox.read("together"));
}

#[test]
fn the_budget_is_a_hard_limit() {
    let sandbox = with_blocks();
    sandbox.succeed("profile 5.json -o past");
    for (budget, is_enough) in [(100, false), (4096, true)] {
        let ran = sandbox.succeed(&format!("replay 9.json --profile past --size-budget {budget} --json"));
        let report: Value = serde_json::from_slice(&ran.stdout).unwrap();
        assert!(report["text_bytes"].as_u64().unwrap() <= budget);
        assert_eq!(report["opcodes"]["compiled"] != 0, is_enough);
    }
}

#[test]
fn a_version_1_profile_opens_whole() {
    let sandbox = with_blocks();
    sandbox.write("old", include_bytes!("version-1.profile"));
    sandbox.succeed("profile old -o migrated");
    sandbox.succeed("profile 5.json -o fresh");
    assert!(sandbox.read("migrated") == sandbox.read("fresh"));
}

#[test]
fn a_damaged_profile_is_refused_and_no_file_is_lost() {
    let sandbox = with_blocks();
    sandbox.succeed("profile 5.json -o past");
    let whole = sandbox.read("past");
    sandbox.write("cut", &whole[..whole.len() - 1]);
    sandbox.fail("--profile cut", 2, "cut: this profile is damaged");
    sandbox.fail("--profile past -o past", 2, "overwritten");
    sandbox.fail("9.json --profile past -o 9.json", 2, "overwritten");
    sandbox.fail("profile 5.json -o 9.json", 2, "9.json");
    assert!(sandbox.read("past") == whole && sandbox.text("9.json") == block(9));
}
