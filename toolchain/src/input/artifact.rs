//! The JSON that solc, Vyper, Foundry and Hardhat write.

use std::path::Path;

use serde_json::Value;

use super::{contents::Candidate, hex};
use crate::Error;

/// Where a contract's object has its deployed code.
const DEPLOYED_CODE: [&str; 6] = [
    // Standard JSON, of solc and of Vyper.
    "/evm/deployedBytecode/object",
    // Foundry.
    "/deployedBytecode/object",
    // Hardhat.
    "/deployedBytecode",
    // `solc --combined-json`.
    "/bin-runtime",
    // `vyper -f combined_json`.
    "/bytecode_runtime",
    // A node's answer to `eth_getCode`.
    "/result",
];

/// How far below the top a contract's object may be: standard JSON has `contracts`, a file and a name.
const MAX_DEPTH: usize = 3;

/// Empty if the JSON is of no known kind, or was made without deployed code.
pub(super) fn contracts(json: &Value, path: &Path) -> Vec<Candidate> {
    let mut found = Vec::new();
    collect(json, &mut Vec::new(), path, &mut found);
    found
}

fn collect<'a>(json: &'a Value, keys: &mut Vec<&'a str>, path: &Path, found: &mut Vec<Candidate>) {
    let code = DEPLOYED_CODE.iter().find_map(|&field| Some((field, json.pointer(field)?.as_str()?)));
    if let Some((field, text)) = code {
        let code = hex::decode(text).map_err(|(offset, problem)| {
            let parents: String = keys.iter().map(|key| format!("/{key}")).collect();
            Error::input(path, format!("{parents}{field}, character {}: {problem}", offset + 1))
        });
        found.push(Candidate { name: name(json, keys), is_unlinked: hex::is_unlinked(text), code });
    } else if keys.len() < MAX_DEPTH {
        for (key, child) in json.as_object().into_iter().flatten() {
            keys.push(key);
            collect(child, keys, path, found);
            keys.pop();
        }
    }
}

/// `file:Contract`, or as much of it as is known.
fn name(json: &Value, keys: &[&str]) -> Option<String> {
    let parts: Vec<_> = match keys.strip_prefix(&["contracts"]).unwrap_or(keys) {
        [] => ["sourceName", "contractName"].iter().filter_map(|&field| json[field].as_str()).collect(),
        keys => keys.to_vec(),
    };
    (!parts.is_empty()).then(|| parts.join(":"))
}

/// Says why [`contracts`] found nothing.
pub(super) fn explain_absence(json: &Value) -> String {
    let failure = json["errors"].as_array().into_iter().flatten().find(|error| error["severity"] == "error");
    match failure.and_then(|error| error["message"].as_str()) {
        Some(message) => format!("the compiler that wrote it failed: {message}"),
        None => "has no deployed code, and is no workload. Ask solc for bin-runtime or \
                 evm.deployedBytecode.object, or Vyper for bytecode_runtime"
            .to_owned(),
    }
}
