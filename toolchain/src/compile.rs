//! Compiles many contracts at once, through the cache.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use alloy_primitives::{B256, Bytes, keccak256};
use cpu_time::ThreadTime;
use evm2llvm_lower::{Compiled, Dispatch, FINGERPRINT, Guide};
use rayon::prelude::*;
use revm::state::Bytecode;

use crate::{
    Emit, Error, Job, Options, Toolchain,
    annotate::{annotate, has_comments},
    cache::{self, Shelf},
    toolchain::in_thread_pool,
    write_atomically,
};

/// A compiled contract in the cache.
#[derive(Clone, Debug)]
pub struct Contract {
    pub hash: B256,
    pub code: Bytes,
    pub object: PathBuf,
    /// What compiling took, now or when it was cached.
    pub cpu_seconds: f64,
    /// Some of the code was left to the interpreter.
    pub over_budget: bool,
    /// If it serves a whole family, the hashes of the members that are known.
    pub members: Option<Vec<B256>>,
    pub guide: Guide,
}

impl Contract {
    /// Takes its object out of the cache, for code that will not come again.
    pub fn evict(&self) {
        [&notes_on(&self.object), &self.object].into_iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

/// Where the cache keeps what compiling the object took.
fn notes_on(object: &Path) -> PathBuf {
    object.with_extension("notes")
}

/// Code to compile, and how.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub code: Bytes,
    pub guide: Guide,
    /// The known members, if the guide has a family's shape.
    pub members: Vec<B256>,
}

/// The code in the jobs' starting states that can run: not empty, and no EIP-7702 delegation.
pub fn distinct_code(jobs: &[Job]) -> Vec<Bytes> {
    let all: BTreeSet<_> =
        jobs.iter().flat_map(|job| job.accounts.values()).map(|account| &account.code).collect();
    all.into_iter()
        .filter(|&code| !code.is_empty() && Bytecode::new_eip7702_raw(code.clone()).is_err())
        .cloned()
        .collect()
}

impl Toolchain {
    /// Compiles each distinct code to an object. The result is sorted by hash.
    pub fn compile(&self, codes: &[Bytes], options: &Options) -> Result<Vec<Contract>, Error> {
        let unit = |code: &Bytes| Unit { code: code.clone(), ..Unit::default() };
        let units: Vec<Unit> = codes.iter().collect::<BTreeSet<_>>().into_iter().map(unit).collect();
        let mut contracts = self.compile_units(&units, options)?;
        contracts.sort_by_key(|contract| contract.hash);
        Ok(contracts)
    }

    pub(crate) fn compile_units(&self, units: &[Unit], options: &Options) -> Result<Vec<Contract>, Error> {
        self.for_each_code(units, |unit| unit.code.len(), |unit| self.compile_one(unit, options))
    }

    /// Compiles each code to each of `kinds`, bypassing the cache. LLVM IR and assembly name each pc and opcode,
    /// so asking for either gives every kind line tables.
    pub fn emit(&self, codes: &[Bytes], options: &Options, kinds: &[Emit]) -> Result<Vec<Compiled>, Error> {
        let needs_lines = kinds.iter().any(|&kind| has_comments(kind) || kind == Emit::LlvmBitcode);
        let options = Options { debug_lines: options.debug_lines || needs_lines, ..options.clone() };
        let emit_one = |code: &Bytes| {
            let mut compiled = lower(code, &Guide::default(), &options, kinds)?;
            for (output, &kind) in compiled.outputs.iter_mut().zip(kinds) {
                if has_comments(kind) {
                    *output = annotate(output, kind, code);
                }
            }
            Ok(compiled)
        };
        self.for_each_code(codes, |code| code.len(), emit_one)
    }

    /// The generated interpreter and the routines that contracts share.
    pub(crate) fn support_object(&self, options: &Options) -> Result<PathBuf, Error> {
        let options = options.for_support();
        let path = self.object_path(&[], &options, "support.o");
        if !path.exists() {
            write_atomically(&path, &in_thread_pool(|| evm2llvm_lower::support_object(&options))?)?;
        }
        Ok(path)
    }

    fn compile_one(
        &self,
        Unit { code, guide, members }: &Unit,
        options: &Options,
    ) -> Result<Contract, Error> {
        let options = on_equivalent_fork(code, options);
        let object = self.object_path(&[code, format!("{guide:?}").as_bytes()], &options, "contract.o");
        let notes = notes_on(&object);
        let (cpu_seconds, over_budget) = match cache::load(&notes) {
            Some(known) if object.exists() => known,
            _ => {
                let start = ThreadTime::now();
                let compiled = lower(code, guide, &options, &[Emit::Object])?;
                let found = (start.elapsed().as_secs_f64(), compiled.over_budget);
                write_atomically(&object, &compiled.outputs[0])?;
                cache::store(&notes, &found)?;
                found
            }
        };
        Ok(Contract {
            hash: keccak256(code),
            code: code.clone(),
            object,
            cpu_seconds,
            over_budget,
            guide: guide.clone(),
            members: guide.shape.as_ref().map(|_| members.clone()),
        })
    }

    fn object_path(&self, source: &[&[u8]], options: &Options, extension: &str) -> PathBuf {
        let compiler = format!("{FINGERPRINT} {:?} {options:?}", inkwell::support::get_llvm_version());
        self.cache.entry(Shelf::Objects, &[&[compiler.as_bytes()], source].concat(), extension)
    }

    /// Maps on all cores, keeping the order. The largest start first, so that none is left to run alone.
    fn for_each_code<C: Sync, T: Send>(
        &self,
        codes: &[C],
        len: fn(&C) -> usize,
        work: impl Fn(&C) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let mut queue: Vec<_> = codes.iter().enumerate().collect();
        queue.sort_by_key(|(_, code)| Reverse(len(code)));
        let bar = self.progress_bar("Compiling", codes.iter().map(|code| len(code) as u64).sum());
        let run = |(index, code): (usize, &C)| {
            let result = work(code)?;
            bar.inc(len(code) as u64);
            Ok((index, result))
        };
        let mut results =
            in_thread_pool(|| queue.into_iter().par_bridge().map(run).collect::<Result<Vec<_>, Error>>())?;
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// Lets one object serve every fork that the code cannot tell apart.
fn on_equivalent_fork(code: &[u8], options: &Options) -> Options {
    Options { fork: evm2llvm_lower::equivalent_fork(code, options.fork), ..options.clone() }
}

pub(crate) fn lower(
    code: &[u8],
    guide: &Guide,
    options: &Options,
    kinds: &[Emit],
) -> Result<Compiled, Error> {
    evm2llvm_lower::compile_guided(code, guide, &on_equivalent_fork(code, options), kinds)
        .map_err(|error| Error::Contract { hash: keccak256(code), error })
}

pub(crate) fn dispatch_table(contracts: &[Contract], options: &Options) -> Result<Vec<u8>, Error> {
    let dispatch = |contract: &Contract| {
        let family =
            |members: &Vec<B256>| (contract.code.len(), members.iter().map(|member| member.0).collect());
        Dispatch { hash: contract.hash.0, family: contract.members.as_ref().map(family) }
    };
    Ok(evm2llvm_lower::dispatch_table(&contracts.iter().map(dispatch).collect::<Vec<_>>(), options)?)
}
