use std::{env, ops::RangeInclusive, path::PathBuf};

use alloy_primitives::{Address, U64};
use clap::Args;
use evm2llvm::{Error, Fork, fetch::Node};

use crate::output;

const URL_VARIABLE: &str = "ETH_RPC_URL";

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm fetch 0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2 -o WETH.hex
  evm2llvm fetch latest -o block.json --rpc-url http://127.0.0.1:8545
  evm2llvm fetch 22615240..22615247 -o blocks    Run it again to resume
  evm2llvm fetch latest-99..latest -o blocks     The last hundred")]
pub struct Arguments {
    /// An address, a block (its number, latest or latest-N), or FIRST..LAST with both ends included
    // Parsed here rather than by clap, which would quote a misplaced URL and its key.
    #[arg(value_name = "WHAT", required = true)]
    subjects: Vec<String>,
    /// The node's JSON-RPC endpoint [default: $ETH_RPC_URL]
    #[arg(long, value_name = "URL")]
    rpc_url: Option<String>,
    /// The output file, or - for standard output; for a range or several subjects, a directory
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Take an address's code as it was after this block [default: the latest]
    #[arg(long, value_name = "NUMBER")]
    at_block: Option<u64>,
    /// The blocks' fork [default: told from each header]
    #[arg(long, value_name = "NAME")]
    fork: Option<Fork>,
    /// How often to repeat a request that the network or a rate limit defeats
    #[arg(long, value_name = "N", default_value_t = 6)]
    retries: u32,
}

enum Subject {
    Code(Address),
    Blocks(RangeInclusive<u64>),
}

pub fn execute(arguments: &Arguments) -> Result<(), Error> {
    let url = arguments.rpc_url.clone().or_else(|| env::var(URL_VARIABLE).ok());
    let url =
        url.ok_or_else(|| Error::Setup(format!("no node: pass --rpc-url URL, or set {URL_VARIABLE}")))?;
    let node = Node::new(&url, arguments.retries)?;
    let subjects = arguments.subjects.iter().enumerate().map(|(index, text)| parse(text, index, &node));
    for subject in subjects.collect::<Result<Vec<_>, _>>()? {
        match subject {
            Subject::Code(address) => {
                let code = node.code(address, arguments.at_block)?;
                let path = arguments.destination(&format!("{address:#x}.hex"));
                output::write_to(&path, format!("{code}\n").as_bytes())?;
                output::status(format!("Wrote {} bytes of code to {}", code.len(), path.display()));
            }
            Subject::Blocks(mut numbers) => {
                node.require_mainnet_id()?;
                numbers.try_for_each(|number| save_block(&node, number, arguments))?;
            }
        }
    }
    Ok(())
}

fn save_block(node: &Node, number: u64, arguments: &Arguments) -> Result<(), Error> {
    let (block, path) =
        (node.block(number, arguments.fork)?, arguments.destination(&format!("{number}.json")));
    if block.is_saved_at(&path) {
        output::status(format!("Block {number} is in {} already", path.display()));
        return Ok(());
    }
    let fetched = node.workload(&block)?;
    output::write_to(&path, fetched.json.as_bytes())?;
    output::status(format!("Wrote block {number} to {}", path.display()));
    if let Some(index) = fetched.first_mismatch {
        eprintln!(
            "warning: {}: revm gives transaction {index} another receipt than the node does. If the node \
             follows other rules than mainnet's, name them with --fork",
            path.display()
        );
    }
    Ok(())
}

impl Arguments {
    fn destination(&self, name: &str) -> PathBuf {
        let is_single = matches!(&self.subjects[..], [only] if !only.contains(".."));
        match &self.output {
            None => name.into(),
            Some(path) if output::is_stdout(path) || is_single && !output::is_directory(path) => path.clone(),
            Some(directory) => directory.join(name),
        }
    }
}

fn parse(text: &str, index: usize, node: &Node) -> Result<Subject, Error> {
    if let Ok(address) = text.parse() {
        return Ok(Subject::Code(address));
    }
    let error =
        |problem: &str| Error::Input { place: format!("argument {}", index + 1), problem: problem.into() };
    let unknown = || {
        error("is not an address, a block's number, latest, latest-N or FIRST..LAST. A URL follows --rpc-url")
    };
    let integer = |text: &str| {
        text.parse::<U64>().ok().filter(|_| !text.is_empty()).map(|n| n.to::<u64>()).ok_or_else(unknown)
    };
    // Asked for once, since the chain may grow between the two ends.
    let latest = if text.contains("latest") { node.latest_block_number()? } else { 0 };
    let number = |text: &str| match text.strip_prefix("latest-") {
        Some(behind) => Ok(latest.saturating_sub(integer(behind)?)),
        None if text == "latest" => Ok(latest),
        None => integer(text),
    };
    let numbers = match text.split_once("..") {
        Some((first, last)) => number(first)?..=number(last)?,
        None => number(text).map(|number| number..=number)?,
    };
    if numbers.is_empty() {
        Err(error("the range ends before it starts"))
    } else {
        Ok(Subject::Blocks(numbers))
    }
}
