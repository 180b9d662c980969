//! The bare command.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use alloy_primitives::Bytes;
use clap::{Args, ValueEnum, builder::ArgPredicate};
use evm2llvm::{
    Emit, Error, Options, Toolchain,
    input::{Input, Several},
    lock::Lock,
    write_atomically,
};
use indicatif::HumanBytes;

use crate::{
    arguments::{Compilation, Selection},
    output,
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
    selection: Selection,
    #[command(flatten)]
    compilation: Compilation,
    /// Run none of the compiler's passes after this one
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    #[command(flatten)]
    guidance: crate::profile::Guidance,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Kind {
    /// An ELF object for each contract
    Obj,
    /// One archive of all contracts, the interpreter and the dispatch table, with a lock file beside it
    Lib,
    /// LLVM IR as text
    LlvmIr,
    /// The same before LLVM optimises it
    LlvmIrUnoptimized,
    /// LLVM bitcode
    LlvmBc,
    /// RISC-V assembly
    Asm,
    /// evm2llvm's own IR
    Ir,
    /// The control-flow graph, for Graphviz
    Cfg,
    /// The EVM listing that -g refers to
    Listing,
}

impl Kind {
    fn extension(self) -> &'static str {
        match self {
            Self::Obj => "o",
            Self::Lib => "a",
            Self::LlvmIr => "ll",
            Self::LlvmBc => "bc",
            Self::Asm => "s",
            Self::Ir => "ir",
            Self::Cfg => "dot",
            Self::LlvmIrUnoptimized => "unoptimized.ll",
            Self::Listing => "evm",
        }
    }

    /// `None` for the kinds that are made of cached objects.
    fn uncached(self) -> Option<Emit> {
        match self {
            Self::Obj | Self::Lib => None,
            Self::LlvmIr => Some(Emit::LlvmIr),
            Self::LlvmBc => Some(Emit::LlvmBitcode),
            Self::Asm => Some(Emit::Assembly),
            Self::Ir => Some(Emit::Ir),
            Self::Cfg => Some(Emit::Cfg),
            Self::LlvmIrUnoptimized => Some(Emit::LlvmIrUnoptimized),
            Self::Listing => Some(Emit::Listing),
        }
    }
}

/// A kind, and the index of the input that it is made from. The archive is filed under input 0.
type Product = (Kind, usize);

pub fn execute(toolchain: &Toolchain, arguments: &Arguments) -> Result<(), Error> {
    let start = Instant::now();
    let several = if arguments.emit.contains(&Kind::Lib) { Several::TakeAll } else { Several::Refuse };
    let inputs = arguments.selection.read(&arguments.inputs, several)?;
    let (options, codes) = (arguments.compilation.options_for(&inputs)?, inputs.codes());
    let options = Options { stop_after: arguments.stop_after.clone(), ..options };
    if arguments.guidance.profile.is_some() {
        if arguments.emit != [Kind::Lib] {
            return Err(Error::input(
                Path::new("--emit"),
                "a profile makes one archive, so only lib will do",
            ));
        }
        let output = arguments.output.clone().unwrap_or_default();
        let is_file = arguments.output.as_deref().is_some_and(|path| !output::is_directory(path));
        let path = if is_file { output } else { output.join("contracts.a") };
        InputFiles::new(&inputs.contracts).protect(&path)?;
        return arguments.guidance.write_archive(toolchain, &codes, &options, &path);
    }
    let destinations = destinations(arguments, &inputs.contracts)?;
    let Built { products, lock, over_budget } = build(toolchain, &options, &arguments.emit, &codes)?;
    for (product, contents) in &products {
        output::write_to(&destinations[product], contents)?;
    }
    if let Some(lock) = lock {
        write_lock(&lock, &destinations[&(Kind::Lib, 0)])?;
    }
    let codes = BTreeSet::from_iter(&codes);
    let written = match Vec::from_iter(destinations.values())[..] {
        [only] => only.display().to_string(),
        ref all => format!("{} files", all.len()),
    };
    output::status(format!(
        "Compiled {} ({}) for {} on {} to {written} in {:.1} s",
        output::plural(codes.len(), "contract"),
        HumanBytes(codes.iter().map(|code| code.len() as u64).sum()),
        options.fork,
        options.target,
        start.elapsed().as_secs_f64(),
    ));
    if over_budget > 0 {
        let contracts = output::plural(over_budget, "contract");
        eprintln!("warning: {contracts} over budget, and partly left to the interpreter");
    }
    Ok(())
}

/// Beside the archive, unless that went to a stream or a device.
pub fn write_lock(lock: &Lock, archive: &Path) -> Result<(), Error> {
    if archive == Path::new("-")
        || archive.starts_with("/dev/fd")
        || archive == Path::new("/dev/stdout")
        || !archive.is_file()
    {
        return Ok(());
    }
    write_atomically(&Lock::path_beside(archive), lock.to_json().as_bytes())
}

struct Built {
    products: BTreeMap<Product, Vec<u8>>,
    /// There is one if there is an archive.
    lock: Option<Lock>,
    /// How many contracts were over budget.
    over_budget: usize,
}

fn build(toolchain: &Toolchain, options: &Options, kinds: &[Kind], codes: &[Bytes]) -> Result<Built, Error> {
    let (mut products, mut lock, mut over_budget) = (BTreeMap::new(), None, 0);
    let (uncached, emits): (Vec<_>, Vec<_>) =
        kinds.iter().filter_map(|&kind| Some((kind, kind.uncached()?))).unzip();
    if !uncached.is_empty() {
        for (index, compiled) in toolchain.emit(codes, options, &emits)?.into_iter().enumerate() {
            over_budget += usize::from(compiled.over_budget);
            products.extend(uncached.iter().map(|&kind| (kind, index)).zip(compiled.outputs));
        }
    }
    if uncached.len() < kinds.len() {
        let contracts = toolchain.compile(codes, options)?;
        over_budget = contracts.iter().filter(|contract| contract.over_budget).count();
        if kinds.contains(&Kind::Lib) {
            let archive = toolchain.archive(&contracts, options)?;
            lock = Some(Lock::new(&archive, &contracts, options)?);
            products.insert((Kind::Lib, 0), archive);
        }
        if kinds.contains(&Kind::Obj) {
            let objects: BTreeMap<_, _> =
                contracts.iter().map(|contract| (&contract.code, &contract.object)).collect();
            for (index, object) in codes.iter().map(|code| objects[code]).enumerate() {
                products.insert((Kind::Obj, index), fs::read(object).map_err(Error::at(object))?);
            }
        }
    }
    Ok(Built { products, lock, over_budget })
}

struct InputFiles(BTreeSet<PathBuf>);

impl InputFiles {
    fn new(inputs: &[Input]) -> Self {
        Self(inputs.iter().filter_map(|input| input.file.canonicalize().ok()).collect())
    }

    /// Refuses an output that is one of them.
    fn protect(&self, output: &Path) -> Result<(), Error> {
        if output.canonicalize().is_ok_and(|output| self.0.contains(&output)) {
            return Err(Error::input(output, "is an input, and would be overwritten: choose another -o"));
        }
        Ok(())
    }
}

/// Where each product goes. Refuses to write two to one file, or any over an input.
fn destinations(arguments: &Arguments, inputs: &[Input]) -> Result<BTreeMap<Product, PathBuf>, Error> {
    let products = arguments.emit.iter().flat_map(|&kind| {
        (0..if kind == Kind::Lib { 1 } else { inputs.len() }).map(move |index| (kind, index))
    });
    let products: BTreeSet<Product> = products.collect();
    let destination = |(kind, index): Product| {
        let stem = match kind {
            Kind::Lib if inputs.len() != 1 || inputs[0].fork.is_some() => "contracts".to_owned(),
            _ => inputs[index].stem(),
        };
        let name = PathBuf::from(format!("{stem}.{}", kind.extension()));
        match &arguments.output {
            None => name,
            Some(path) if path == Path::new("-") => path.clone(),
            Some(path) if output::is_directory(path) => path.join(name),
            Some(path) if products.len() == 1 => path.clone(),
            Some(path) if inputs.len() == 1 => path.with_extension(kind.extension()),
            Some(path) => path.join(name),
        }
    };
    let files = InputFiles::new(inputs);
    let mut sources = BTreeMap::new();
    for &(kind, index) in &products {
        let path = destination((kind, index));
        if path == Path::new("-") {
            if products.len() > 1
                && products.iter().any(|(kind, _)| [Kind::Obj, Kind::Lib, Kind::LlvmBc].contains(kind))
            {
                return Err(Error::input(Path::new("-o -"), "standard output can take only one binary file"));
            }
            continue;
        }
        files.protect(&path)?;
        if let Some(other) =
            sources.insert(path.clone(), index).filter(|&other| inputs[other].code != inputs[index].code)
        {
            let (first, second) = (inputs[other].place(), inputs[index].place());
            return Err(Error::input(
                &path,
                format!("both {first} and {second} would be written here: rename one"),
            ));
        }
    }
    Ok(products.iter().map(|&product| (product, destination(product))).collect())
}
