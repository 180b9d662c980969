use serde_json::{Value, json};

use crate::sandbox::{COLLATZ, Sandbox, expect_status};

const INPUTS: [&str; 3] = ["artifacts/foundry/Tally.json", "collatz.hex", "artifacts/vyper-standard.json"];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("collatz.hex", COLLATZ);
    sandbox
}

#[test]
fn the_archive_and_lock_do_not_depend_on_directory_order_threads_or_cache() {
    let build = |sandbox: &Sandbox, order: &[usize], threads: &str| {
        let mut command = sandbox.command("--emit lib -g");
        command.args(order.iter().map(|&index| INPUTS[index])).env("RAYON_NUM_THREADS", threads);
        expect_status(command.env("XDG_CACHE_HOME", sandbox.path("cache")), 0);
        (sandbox.read("contracts.a"), sandbox.read("contracts.a.lock"))
    };
    let (here, there) = (sandbox(), sandbox());
    let first = build(&here, &[0, 1, 2], "1");
    assert!(build(&there, &[2, 1, 0, 1], "4") == first, "from an empty cache");
    assert!(build(&here, &[1, 2, 0], "2") == first, "from a full cache");
}

#[test]
fn verify_rebuilds_without_the_inputs_or_the_cache() {
    let sandbox = sandbox();
    let run = |arguments: &str, status| {
        expect_status(sandbox.command(arguments).env("XDG_CACHE_HOME", sandbox.path("cache")), status).stderr
    };
    let compile = "collatz.hex --emit lib --target riscv32 --fork Cancun -Os -o out/c.a";
    run(compile, 0);
    std::fs::rename(sandbox.path("collatz.hex"), sandbox.path("away")).unwrap();
    run("verify out/c.a.lock", 0);

    let objects = sandbox.list("cache/evm2llvm/objects");
    let object = objects.iter().find(|name| name.ends_with(".contract.o")).unwrap();
    let object = format!("cache/evm2llvm/objects/{object}");
    sandbox.write(&object, [sandbox.read(&object), vec![0; 8]].concat());
    run(&compile.replace("collatz.hex", "away"), 0);
    assert!(run("verify out/c.a", 1).contains("compiles to another object"));
}

#[test]
fn verify_names_what_differs() {
    let sandbox = sandbox();
    sandbox.succeed("collatz.hex --emit lib");
    let edit = |change: fn(&mut Value)| {
        let mut lock = sandbox.json("collatz.a.lock");
        change(&mut lock);
        sandbox.write("edited.lock", lock.to_string());
    };
    sandbox.write("other.a", "!<arch>\n");
    sandbox.fail("verify collatz.a.lock --archive other.a", 1, "other.a has hash");
    edit(|lock| {
        lock["contracts"].as_object_mut().unwrap().values_mut().for_each(|c| c["code"] = "0x00".into());
        lock["compiler"]["evm2llvm"] = "0.0.1".into();
    });
    assert!(sandbox.fail("verify edited.lock", 1, "has another hash").contains("built by evm2llvm 0.0.1"));
    edit(|lock| lock["version"] = 99.into());
    sandbox.fail("verify edited.lock", 2, "version 99");
    edit(|lock| lock["options"]["fork"] = "Kyoto".into());
    sandbox.fail("verify edited.lock", 2, "Kyoto");
}

#[test]
fn an_archive_from_a_profile_is_verified_with_that_profile() {
    let sandbox = sandbox();
    let (sender, counter) = (format!("{:#042x}", 0xaa), format!("{:#042x}", 0xbb));
    let workload = json!({
        "fork": "Osaka",
        "block": {"transactions": [{"from": sender, "to": counter, "nonce": "0x0", "gas": "0x20000"}]},
        // Counts down from 255.
        "pre": {&counter: {"code": "0x60ff5b600190038060025700"}},
    });
    sandbox.write("block.json", workload.to_string());
    sandbox.succeed("profile block.json -o one.profile");
    sandbox.succeed("profile block.json one.profile -o two.profile");
    sandbox.succeed("collatz.hex --profile one.profile --size-budget 1MiB --target-feature zbb");
    assert_eq!(sandbox.json("contracts.a.lock")["contracts"].as_object().unwrap().len(), 2);
    sandbox.succeed("verify --profile one.profile");
    sandbox.fail("verify --profile two.profile", 2, "give that one with --profile");
    sandbox.fail("verify", 2, "--profile");
}
