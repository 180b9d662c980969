//! The bare command.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use alloy_primitives::Bytes;
use clap::{Args, builder::ArgPredicate};
use evm2llvm::{Archive, Contract, Error, Guidance, Options, PASSES, Toolchain, input::Several};
use indicatif::HumanBytes;

use crate::{
    arguments::{Choosing, Compilation, ContractNames},
    destinations::{ARCHIVE, Product, destinations},
    kind::Kind,
    output, selection,
};

#[derive(Args)]
pub struct Arguments {
    /// Deployed code: hex, raw bytes, the output of solc, Vyper, Foundry or Hardhat, a workload, a directory
    /// of those, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "profile")]
    inputs: Vec<PathBuf>,
    /// What to write; with --profile, lib
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "obj")]
    #[arg(default_value_if("profile", ArgPredicate::IsPresent, "lib"))]
    emit: Vec<Kind>,
    /// The output file, or - for standard output; with several inputs, a directory
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    names: ContractNames,
    #[command(flatten)]
    compilation: Compilation,
    /// Run none of the compiler's passes after this one
    #[arg(long, value_name = "PASS", value_parser = [&["lift"], &PASSES[..]].concat())]
    stop_after: Option<String>,
    #[command(flatten)]
    choosing: Choosing,
}

pub fn execute(toolchain: &Toolchain, arguments: &Arguments) -> Result<(), Error> {
    let start = Instant::now();
    let (kinds, guidance) = (&arguments.emit[..], arguments.choosing.guidance());
    if guidance.is_some() && kinds != [Kind::Lib] {
        return Err(Error::option("--emit", "a profile makes one archive, so only lib will do"));
    }
    if let Some(word) = arguments.inputs.first().filter(|path| is_stray_word(path)) {
        return Err(Error::input(word, "is neither a file nor a command: see --help"));
    }
    let several = if kinds.contains(&Kind::Lib) { Several::TakeAll } else { Several::Refuse };
    let inputs = arguments.names.read(&arguments.inputs, several)?;
    let options =
        Options { stop_after: arguments.stop_after.clone(), ..arguments.compilation.options_for(&inputs)? };
    let destinations =
        destinations(kinds, &inputs.contracts, arguments.output.as_deref(), guidance.is_some())?;
    let sources = inputs.contracts.iter().map(|input| &input.file).chain(&arguments.choosing.profile);
    output::protect(sources, destinations.values())?;

    let built = Built::new(toolchain, &inputs.codes(), guidance, &options, kinds)?;
    built.write(&destinations)?;
    if let Some(selection) = built.archive.as_ref().and_then(|archive| archive.selection.as_ref()) {
        eprintln!("{}", selection::describe(selection));
    }
    let written = match Vec::from_iter(destinations.values())[..] {
        [only] => only.display().to_string(),
        ref all => format!("{} files", all.len()),
    };
    output::status(format!(
        "Compiled {} ({}) for {} on {} to {written} in {:.1} s",
        output::plural(built.codes.len(), "contract"),
        HumanBytes(built.codes.iter().map(|code| code.len() as u64).sum()),
        options.fork,
        options.target,
        start.elapsed().as_secs_f64(),
    ));
    if !built.over_budget.is_empty() {
        let contracts = output::plural(built.over_budget.len(), "contract");
        eprintln!("warning: {contracts} over budget, and partly left to the interpreter");
    }
    Ok(())
}

/// As a mistyped command is.
fn is_stray_word(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().chars().all(char::is_alphabetic)
}

#[derive(Default)]
struct Built {
    /// All but the archive.
    products: BTreeMap<Product, Vec<u8>>,
    archive: Option<Archive>,
    codes: BTreeSet<Bytes>,
    over_budget: BTreeSet<Bytes>,
}

impl Built {
    fn new(
        toolchain: &Toolchain,
        codes: &[Bytes],
        guidance: Option<Guidance<'_>>,
        options: &Options,
        kinds: &[Kind],
    ) -> Result<Self, Error> {
        let mut built = Self::default();
        let (uncached, emits): (Vec<_>, Vec<_>) =
            kinds.iter().filter_map(|&kind| Some((kind, kind.uncached()?))).unzip();
        if !uncached.is_empty() {
            for (index, compiled) in toolchain.emit(codes, options, &emits)?.into_iter().enumerate() {
                built.note(&codes[index], compiled.over_budget);
                built.products.extend(uncached.iter().map(|&kind| (kind, index)).zip(compiled.outputs));
            }
        }
        if kinds.contains(&Kind::Obj) {
            let contracts = toolchain.compile(codes, options)?;
            let by_code = BTreeMap::from_iter(contracts.iter().map(|contract| (&contract.code, contract)));
            for (index, code) in codes.iter().enumerate() {
                let Contract { object, over_budget, .. } = by_code[code];
                built.note(code, *over_budget);
                built.products.insert((Kind::Obj, index), fs::read(object).map_err(Error::at(object))?);
            }
        }
        if kinds.contains(&Kind::Lib) {
            let archive = toolchain.build_archive(codes, guidance, options)?;
            archive.contracts.iter().for_each(|contract| built.note(&contract.code, contract.over_budget));
            built.archive = Some(archive);
        }
        Ok(built)
    }

    fn note(&mut self, code: &Bytes, is_over_budget: bool) {
        self.codes.insert(code.clone());
        self.over_budget.extend(is_over_budget.then(|| code.clone()));
    }

    fn write(&self, destinations: &BTreeMap<Product, PathBuf>) -> Result<(), Error> {
        for (product, contents) in &self.products {
            output::write_to(&destinations[product], contents)?;
        }
        match &self.archive {
            Some(archive) if output::is_stdout(&destinations[&ARCHIVE]) => output::write(&archive.bytes),
            Some(archive) => archive.write(&destinations[&ARCHIVE]),
            None => Ok(()),
        }
    }
}
