use alloy_primitives::{Address, B256, U64};
use serde_json::{Value, json};

use crate::{
    mock_node::{Answer, KEY, MockNode},
    sandbox::{Sandbox, expect_status},
};

const SENDER: Address = Address::repeat_byte(0x11);
/// Logs the hash of block 0.
const LOGGER: &str = "0x5f405f5fa1";
const DEPLOY_LOGGER: &str = "0x645f405f5fa15f526005601bf3";

fn block_hash(number: u8) -> B256 {
    B256::repeat_byte(0xb0 + number)
}

/// A chain of three blocks after the genesis, each of which deploys `LOGGER` and calls it. As in geth, the
/// first transaction's trace leaves out the account that it creates.
fn chain(method: &str, params: &Value) -> Answer {
    let (sender, logger) = (SENDER.to_string(), SENDER.create(0).to_string());
    let account = |nonce: u64| json!({"balance": "0xffffffff", "nonce": nonce});
    let deployed = json!({"code": LOGGER, "nonce": 1});
    Answer::Result(match method {
        "eth_chainId" => json!("0x1"),
        "eth_blockNumber" => json!("0x3"),
        "eth_getCode" => json!(if params[0] == json!(SENDER) { "0x" } else { LOGGER }),
        "eth_getBlockByNumber" => match params[0].as_str().unwrap().parse::<U64>().unwrap().to() {
            number @ 0..=3 => json!({
                "number": params[0], "hash": block_hash(number), "excessBlobGas": "0x0",
                "transactions": [
                    {"from": sender, "nonce": "0x0", "gas": "0x20000", "input": DEPLOY_LOGGER},
                    {"from": sender, "nonce": "0x1", "gas": "0x20000", "to": logger},
                ],
            }),
            _ => Value::Null,
        },
        "debug_traceBlockByHash" if params[1]["tracerConfig"]["diffMode"] == true => json!([
            {"result": {"post": {&sender: {"nonce": 1}, &logger: deployed}}},
            {"result": {"post": {&sender: {"nonce": 2}}}},
        ]),
        "debug_traceBlockByHash" => json!([
            {"result": {&sender: account(0)}},
            {"result": {&sender: account(1), &logger: deployed}},
        ]),
        "eth_getBlockReceipts" => json!([
            {"status": "0x1", "gasUsed": U64::from(54_227), "logs": []},
            {"status": "0x1", "gasUsed": U64::from(21_776),
             "logs": [{"address": logger, "topics": [block_hash(0)], "data": "0x"}]},
        ]),
        _ => return Answer::Error(-32601, "no such method".into()),
    })
}

#[test]
fn a_fetched_block_replays_with_the_nodes_receipts() {
    let (sandbox, node) = (Sandbox::new(), MockNode::start(chain));
    let ran = expect_status(sandbox.command("fetch latest").env("ETH_RPC_URL", &node.url), 0);
    assert_eq!((ran.stdout.len(), ran.stderr.as_str()), (0, ""));
    assert_eq!(sandbox.json("3.json")["fork"], "Cancun");
    assert_eq!(sandbox.json("3.json")["receipts"].as_array().unwrap().len(), 2);
    assert!(!sandbox.text("3.json").contains(KEY));
    sandbox.succeed("replay 3.json");
    let ran = sandbox.succeed(&format!("fetch 3 --fork London --rpc-url {}", node.url));
    assert!(ran.stderr.contains("transaction 0 another receipt"), "{}", ran.stderr);
}

#[test]
fn code_arrives_despite_passing_faults() {
    let mut faults =
        vec![Answer::Http(429), Answer::Http(503), Answer::Error(-32005, "slow down".into()), Answer::HangUp];
    let node = MockNode::start(move |method, params| faults.pop().unwrap_or_else(|| chain(method, params)));
    let ran = Sandbox::new().succeed(&format!("fetch {} -o - --rpc-url {}", SENDER.create(0), node.url));
    assert_eq!(ran.stdout, format!("{LOGGER}\n").as_bytes());
    assert_eq!(node.calls_of("eth_getCode"), 5);
}

#[test]
fn a_range_resumes_where_it_failed() {
    let failing = MockNode::start(|method, params| match method {
        "eth_getBlockReceipts" if params[0] == json!(block_hash(3)) => Answer::Http(500),
        _ => chain(method, params),
    });
    let (sandbox, working) = (Sandbox::new(), MockNode::start(chain));
    let fetch = |node: &MockNode| format!("fetch 1..3 -o blocks --retries 1 --rpc-url {}", node.url);
    sandbox.fail(&fetch(&failing), 2, "HTTP 500");
    assert_eq!(sandbox.list("blocks"), ["1.json", "2.json"]);
    // As if block 1 had since been replaced on the chain.
    sandbox.write("blocks/1.json", sandbox.read("blocks/2.json"));
    sandbox.succeed(&fetch(&working));
    assert_eq!(sandbox.json("blocks/1.json")["block"]["number"], "0x1");
    assert_eq!(sandbox.list("blocks").len(), 3);
    assert_eq!(working.calls_of("eth_getBlockReceipts"), 2);
}

#[test]
fn a_range_may_count_back_from_the_latest_block() {
    let (sandbox, node) = (Sandbox::new(), MockNode::start(chain));
    sandbox.succeed(&format!("fetch latest-1..latest -o blocks --rpc-url {}", node.url));
    assert_eq!(sandbox.list("blocks"), ["2.json", "3.json"]);
    assert_eq!(node.calls_of("eth_blockNumber"), 1);
}

#[test]
fn errors_give_the_cause_and_never_the_key() {
    let sandbox = Sandbox::new();
    let refuses = |what: &str, answer: fn(&str, &Value) -> Answer, cause: &str| {
        let url = MockNode::start(answer).url;
        let message = sandbox.fail(
            &format!("fetch {} --retries 0 --rpc-url {url}", what.replace("URL", &url)),
            2,
            cause,
        );
        assert!(!message.contains(KEY), "{message}");
    };
    refuses("1", |_, _| Answer::Error(-32000, format!("key {KEY} has expired")), "key *** has expired");
    refuses("1", |_, _| Answer::Result(json!(KEY)), "unexpected answer");
    refuses("1", |_, _| Answer::Http(401), "401");
    refuses("1", |_, _| Answer::HangUp, "eth_chainId");
    refuses("1", |_, _| Answer::Result(json!("0x7a69")), "--chain-id 1");
    refuses("1", |method, params| chain(&method.replace("debug", "off"), params), "debug API");
    refuses("9", chain, "block 9: the node does not have it");
    refuses("3..1", chain, "ends before");
    refuses("1 URL", chain, "argument 2");
    refuses(&SENDER.to_string(), chain, "has no code");
    assert!(!sandbox.fail(&format!("fetch 1 --rpc-url wss://127.0.0.1/{KEY}"), 2, "http://").contains(KEY));
    sandbox.fail("fetch 1", 2, "--rpc-url");
    assert_eq!(sandbox.list(""), ["artifacts"]);
}
