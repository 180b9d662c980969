//! Gets contracts and workloads from an Ethereum node.

mod fork;
mod node;
mod prestate;

use std::{collections::BTreeMap, path::Path};

use alloy_primitives::{Address, B256, Bytes, U64};
use evm2llvm_protocol::Read;
use revm::state::Bytecode;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub use self::node::Node;
use crate::{
    Error, Fork, Receipt, Status,
    input::read_json,
    native,
    workload::{self, ExpectedReceipt, Workload},
};

/// A block with its transactions, but not yet the state that they need.
pub struct Block {
    pub number: u64,
    hash: B256,
    fork: Fork,
    json: Value,
}

pub struct Fetched {
    /// The contents of a workload file.
    pub json: String,
    /// The first transaction to which revm gives another receipt than the node's.
    pub first_mismatch: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadFile<'a> {
    version: u32,
    fork: String,
    block: &'a Value,
    block_hashes: BTreeMap<U64, B256>,
    pre: prestate::State,
    receipts: Vec<ExpectedReceipt>,
}

#[derive(Deserialize)]
struct Header {
    number: U64,
    hash: B256,
}

#[derive(Deserialize)]
struct Trace<T> {
    result: Option<T>,
    error: Option<String>,
}

/// Before Byzantium a receipt has no status, and so is of no use.
#[derive(Deserialize)]
#[serde(untagged)]
enum NodeReceipt {
    WithStatus(ExpectedReceipt),
    Early {
        #[serde(rename = "root")]
        _root: B256,
    },
}

impl Block {
    /// Whether `path` holds this very block already, and not one that it replaced.
    pub fn is_saved_at(&self, path: &Path) -> bool {
        #[derive(Deserialize)]
        struct Saved {
            fork: String,
            block: Header,
        }
        path.is_file()
            && read_json(path, "workload").is_ok_and(|saved: Saved| {
                saved.block.hash == self.hash && saved.fork == self.fork.to_string()
            })
    }

    fn error(&self, problem: impl ToString) -> Error {
        Error::Input { place: format!("block {}", self.number), problem: problem.to_string() }
    }
}

impl Node {
    pub fn latest_block_number(&self) -> Result<u64, Error> {
        Ok(self.call::<U64>("eth_blockNumber", json!([]))?.to())
    }

    /// The code at an address after a block, or after the latest.
    pub fn code(&self, address: Address, block: Option<u64>) -> Result<Bytes, Error> {
        let block = block.map_or(json!("latest"), |number| json!(U64::from(number)));
        let code: Bytes = self.call("eth_getCode", json!([address, block]))?;
        let problem =
            match Bytecode::new_eip7702_raw(code.clone()).ok().and_then(|code| code.eip7702_address()) {
                Some(delegate) => format!("only delegates to {delegate} (EIP-7702): fetch that instead"),
                None if code.is_empty() => "has no code on this node's chain".to_owned(),
                None => return Ok(code),
            };
        Err(Error::Input { place: address.to_string(), problem })
    }

    /// Workloads have no chain id, and assume mainnet's.
    pub fn require_mainnet_id(&self) -> Result<(), Error> {
        match self.call::<U64>("eth_chainId", json!([]))?.to() {
            1_u64 => Ok(()),
            id => Err(Error::Input {
                place: "the node".to_owned(),
                problem: format!("has chain id {id}, and workloads need 1. For anvil, pass --chain-id 1"),
            }),
        }
    }

    /// `fork` overrides what the header suggests.
    pub fn block(&self, number: u64, fork: Option<Fork>) -> Result<Block, Error> {
        let (Header { number, hash }, json) = self.header(number, true)?;
        Ok(Block { number: number.to(), hash, fork: fork.unwrap_or_else(|| fork::of(&json)), json })
    }

    pub fn workload(&self, block: &Block) -> Result<Fetched, Error> {
        let (before, changes) = (self.trace(block, false)?, self.trace(block, true)?);
        let mut file = WorkloadFile {
            version: workload::VERSION,
            fork: block.fork.to_string(),
            block: &block.json,
            block_hashes: BTreeMap::new(),
            pre: prestate::merge(before.into_iter().zip(changes)),
            receipts: self.receipts(block)?,
        };
        let name = format!("block {}", block.number);
        // No tracer lists the block hashes that are read, so revm finds them. One may lead to another.
        loop {
            let json = serde_json::to_string(&file).expect("its keys are strings") + "\n";
            let Workload { job, .. } = Workload::parse(&json, name.as_ref())?;
            let receipts = native::run(&job).receipts;
            let known = file.block_hashes.len();
            for read in receipts.iter().flat_map(|receipt| &receipt.reads) {
                if let &Read::BlockHash(number) = read
                    && !file.block_hashes.contains_key(&U64::from(number))
                {
                    file.block_hashes.insert(U64::from(number), self.header(number, false)?.0.hash);
                }
            }
            if file.block_hashes.len() == known {
                let first_mismatch = file.receipts.iter().zip(&receipts).position(|(a, b)| !agrees(a, b));
                return Ok(Fetched { json, first_mismatch });
            }
        }
    }

    fn header(&self, number: u64, with_transactions: bool) -> Result<(Header, Value), Error> {
        let error = |problem| Error::Input { place: format!("block {number}"), problem };
        let json: Option<Value> =
            self.call("eth_getBlockByNumber", json!([U64::from(number), with_transactions]))?;
        let json = json.ok_or_else(|| error("the node does not have it".to_owned()))?;
        Ok((Header::deserialize(&json).map_err(|problem| error(problem.to_string()))?, json))
    }

    /// One result for each transaction.
    fn trace<T: DeserializeOwned>(&self, block: &Block, diff_mode: bool) -> Result<Vec<T>, Error> {
        let count = block.json["transactions"].as_array().map_or(0, Vec::len);
        // Nodes refuse to trace the genesis block.
        if count == 0 {
            return Ok(Vec::new());
        }
        let tracer = json!({"tracer": "prestateTracer", "tracerConfig": {"diffMode": diff_mode}});
        let traces: Vec<Trace<T>> = self.call("debug_traceBlockByHash", json!([block.hash, tracer]))?;
        if traces.len() != count {
            return Err(block.error(format!("the node traced {} of {count} transactions", traces.len())));
        }
        let unwrap = |(index, Trace { result, error }): (usize, Trace<T>)| {
            let reason = self.without_secrets(error.unwrap_or_default());
            result.ok_or_else(|| block.error(format!("the node cannot trace transaction {index}: {reason}")))
        };
        traces.into_iter().enumerate().map(unwrap).collect()
    }

    fn receipts(&self, block: &Block) -> Result<Vec<ExpectedReceipt>, Error> {
        let receipts: Vec<NodeReceipt> = self.call("eth_getBlockReceipts", json!([block.hash]))?;
        let usable = receipts.into_iter().map(|receipt| match receipt {
            NodeReceipt::WithStatus(receipt) => Some(receipt),
            NodeReceipt::Early { .. } => None,
        });
        Ok(usable.collect::<Option<_>>().unwrap_or_default())
    }
}

fn agrees(expected: &ExpectedReceipt, actual: &Receipt) -> bool {
    expected.gas_used.to::<u64>() == actual.gas.used
        && expected.status.is_zero() != (actual.status == Status::Success)
}
