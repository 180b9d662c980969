//! The bodies of the [routines](Routine): growing memory, and words at any alignment.

use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::{Helper, MEMORY_LIMIT, MEMORY_QUADRATIC_DIVISOR, MEMORY_WORD_GAS};
use inkwell::IntPredicate;
use inkwell::module::Linkage;
use inkwell::values::FunctionValue;

use crate::emit::{Emitter, Int, Label, Odds, Pointer, Registers, Routine, field};

struct Routines<'a, 'ctx> {
    emitter: &'a Emitter<'ctx>,
    /// Goes to the routine's rare path. That is a function of its own, so that the routine needs no frame.
    slow: Label<'ctx>,
}

pub fn define(emitter: &Emitter<'_>) {
    let make_ready =
        saving(emitter, "evm2llvm.routine.make_ready", 2, |params| make_ready(emitter, params[0], params[1]));
    let load_input = saving(emitter, "evm2llvm.routine.load_input.saving", 1, |params| {
        emitter.helper(Helper::LoadInput, &[], params)
    });
    load_code(emitter);
    consider_turning(emitter);
    for routine in [Routine::Load, Routine::LoadInput, Routine::Store, Routine::StoreLimb, Routine::Expand] {
        let params = emitter.begin_routine(routine, true);
        if routine == Routine::LoadInput {
            emitter.call(load_input, &[params[0].into()]);
            emitter.ret(Some(emitter.to_address(emitter.frame(field!(scratch)))));
        } else {
            let len = if routine == Routine::Expand { params[1] } else { emitter.limb(32) };
            emitter.call(make_ready, &[params[0].into(), len.into()]);
            emitter.pass_on(emitter.routine_function(routine, false));
        }

        let params = emitter.begin_routine(routine, false);
        let routines = Routines {
            emitter,
            slow: emitter.aside("slow", || emitter.pass_on(emitter.routine_function(routine, true))),
        };
        match routine {
            Routine::Load => routines.load(params[0]),
            Routine::LoadInput => routines.load_input(params[0]),
            Routine::Store | Routine::StoreLimb => routines.store(params[0], &params[1..]),
            Routine::Expand => routines.expand(params[0], params[1]),
            Routine::LoadCode | Routine::ConsiderTurning => unreachable!("it has no rare path"),
        }
    }
}

/// The length is 20 or 32.
fn load_code(emitter: &Emitter<'_>) {
    let params = emitter.begin_routine(Routine::LoadCode, false);
    let (scratch, end) = (
        emitter.frame(field!(scratch)),
        emitter.advance(emitter.get_pointer(field!(code.bytes)), emitter.add(params[0], params[1])),
    );
    emitter.store(scratch, emitter.int_type(256).const_zero());
    let done = emitter.aside("done", || emitter.ret(Some(emitter.to_address(scratch))));
    for index in 0..32 {
        if index == 20 {
            emitter.leave_if(
                emitter.compare(IntPredicate::EQ, params[1], emitter.limb(index)),
                Odds::Even,
                done,
            );
        }
        emitter.store(emitter.offset(scratch, index), emitter.load(emitter.offset(end, -1 - index), 8));
    }
    emitter.jump(done);
}

fn consider_turning(emitter: &Emitter<'_>) {
    let helper = saving(emitter, "evm2llvm.routine.consider_turning.saving", 3, |params| {
        emitter.helper(Helper::ConsiderTurning, &[], params);
        emitter.follow_memory();
    });
    let params: Vec<_> =
        emitter.begin_routine(Routine::ConsiderTurning, false).into_iter().map(Into::into).collect();
    emitter.call(helper, &params);
    emitter.ret(None);
}

/// A function that saves every register that a routine must keep, so that it can call Rust.
fn saving<'ctx>(
    emitter: &Emitter<'ctx>,
    name: &str,
    params: usize,
    body: impl FnOnce(&[Int<'ctx>]),
) -> FunctionValue<'ctx> {
    let function = emitter.declare(name, emitter.signature(params, false));
    function.set_call_conventions(Emitter::PRESERVE_MOST);
    // A local function would be left to save nothing.
    function.set_linkage(Linkage::External);
    body(&emitter.begin(function, Registers::All));
    emitter.ret(None);
    function
}

/// The size of a memory that ends with the byte before `end`.
fn size_for<'ctx>(emitter: &Emitter<'ctx>, end: Int<'ctx>) -> Int<'ctx> {
    emitter.and(emitter.add(end, emitter.limb(31)), emitter.limb(-32))
}

/// The gas for growing from the present size to `size`.
fn growth_gas<'ctx>(emitter: &Emitter<'ctx>, size: Int<'ctx>) -> Int<'ctx> {
    let old = emitter.get(field!(memory.size));
    let words = |bytes: Int<'ctx>| emitter.lshr(bytes, emitter.limb(5));
    let linear = emitter.resize(
        emitter.mul(words(emitter.sub(size, old)), emitter.limb(MEMORY_WORD_GAS as i64)),
        64,
        false,
    );
    let quadratic = |bytes: Int<'ctx>| {
        let wide = emitter.resize(bytes, 64, false);
        emitter.lshr(
            emitter.mul(wide, wide),
            emitter.like(wide, (32 * 32 * MEMORY_QUADRATIC_DIVISOR).ilog2().into()),
        )
    };
    let has_square = emitter.below(emitter.limb(32 * MEMORY_QUADRATIC_DIVISOR.isqrt() as i64), size);
    emitter.choose(
        has_square,
        Odds::Even,
        || emitter.add(linear, emitter.sub(quadratic(size), quadratic(old))),
        || linear,
    )
}

/// Halts unless the frame can pay for memory over a range, and otherwise makes that memory ready.
fn make_ready<'ctx>(emitter: &Emitter<'ctx>, offset: Int<'ctx>, len: Int<'ctx>) {
    let (end, limit) = (emitter.add(offset, len), emitter.limb(MEMORY_LIMIT as i64));
    emitter.halt_if(emitter.or(emitter.below(end, offset), emitter.below(limit, end)), Status::MemoryLimit);
    let size = size_for(emitter, end);
    let gas = growth_gas(emitter, size);
    emitter.halt_if(emitter.compare(IntPredicate::SLT, emitter.gas(), gas), Status::OutOfGas);
    emitter.helper(Helper::Reserve, &[], &[size]);
    emitter.follow_memory();
}

impl<'ctx> Routines<'_, 'ctx> {
    /// Grows memory over a range that ends beyond its size. `is_far` must hold if it ends beyond `ready`.
    fn grow(&self, offset: Int<'ctx>, len: Int<'ctx>, is_far: Int<'ctx>) {
        let emitter = self.emitter;
        emitter.leave_if(is_far, Odds::Rare, self.slow);
        let size = size_for(emitter, emitter.add(offset, len));
        emitter.charge(growth_gas(emitter, size));
        emitter.set_memory_size(size);
    }

    fn expand(&self, offset: Int<'ctx>, len: Int<'ctx>) {
        let emitter = self.emitter;
        let done = emitter.aside("done", || emitter.ret(None));
        emitter.leave_if(emitter.is_zero(len), Odds::Even, done);
        let end = emitter.add(offset, len);
        emitter.leave_if(emitter.below(end, offset), Odds::Rare, self.slow);
        emitter.leave_if(
            emitter.compare(IntPredicate::ULE, end, emitter.get(field!(memory.size))),
            Odds::Even,
            done,
        );
        self.grow(offset, len, emitter.below(emitter.get(field!(memory.ready)), end));
        emitter.ret(None);
    }

    /// Grows memory over the word at `offset`, and returns its address.
    fn word_in_memory(&self, offset: Int<'ctx>) -> Pointer<'ctx> {
        let emitter = self.emitter;
        emitter.when(
            emitter.compare(IntPredicate::UGE, offset, emitter.get(field!(memory.word_limit))),
            Odds::Rare,
            || {
                let last_ready = emitter.sub(emitter.get(field!(memory.ready)), emitter.limb(32));
                self.grow(offset, emitter.limb(32), emitter.below(last_ready, offset));
            },
        );
        emitter.memory(offset, 32)
    }

    fn load(&self, offset: Int<'ctx>) {
        self.return_aligned(self.word_in_memory(offset));
    }

    fn load_input(&self, offset: Int<'ctx>) {
        let emitter = self.emitter;
        let is_beyond = emitter.compare(IntPredicate::UGE, offset, emitter.get(field!(input_word_limit)));
        emitter.leave_if(is_beyond, Odds::Rare, self.slow);
        let above = emitter.to_pointer(emitter.sub(emitter.get(field!(input.origin)), offset));
        self.return_aligned(emitter.offset(above, -32));
    }

    /// Builds a path for each way in which `place` can be aligned, and ends each with `finish`.
    /// `by_units` handles a multiple of that many bytes, and `by_shifts` the rest, given the aligned place
    /// below and the bits from there.
    fn by_alignment(
        &self,
        place: Pointer<'ctx>,
        by_units: impl Fn(u32),
        by_shifts: impl FnOnce(Pointer<'ctx>, Int<'ctx>),
    ) {
        let emitter = self.emitter;
        let address = emitter.to_address(place);
        let excess = |unit: u32| emitter.and(address, emitter.limb(i64::from(unit) - 1));
        for unit in [8, 4].into_iter().filter(|&unit| unit <= emitter.limb_bytes()) {
            let [fits, rest] = [emitter.label("aligned"), emitter.label("")];
            emitter.branch(emitter.is_zero(excess(unit)), Odds::Usual, [fits, rest]);
            emitter.enter(fits);
            by_units(unit);
            emitter.enter(rest);
        }
        let excess = excess(emitter.limb_bytes());
        by_shifts(emitter.to_pointer(emitter.sub(address, excess)), emitter.shl(excess, emitter.limb(3)));
    }

    /// Returns the address of the word at `place`, or of a copy in the frame if that is not aligned.
    fn return_aligned(&self, place: Pointer<'ctx>) {
        let emitter = self.emitter;
        let step = i64::from(emitter.limb_bytes());
        let scratch = || {
            let start = emitter.frame(field!(scratch));
            move |offset: i64| emitter.offset(start, offset)
        };
        let by_units = |unit: u32| {
            if unit == emitter.limb_bytes() {
                return emitter.ret(Some(emitter.to_address(place)));
            }
            let scratch = scratch();
            for offset in (0..32).step_by(unit as usize) {
                emitter.store(scratch(offset), emitter.load(emitter.offset(place, offset), 8 * unit));
            }
            emitter.ret(Some(emitter.to_address(scratch(0))));
        };
        self.by_alignment(place, by_units, |base, shift| {
            let rest = emitter.sub(emitter.limb(emitter.xlen.into()), shift);
            let (scratch, mut low) = (scratch(), emitter.load(base, emitter.xlen));
            for offset in (0..32).step_by(step as usize) {
                let high = emitter.load(emitter.offset(base, offset + step), emitter.xlen);
                emitter.store(scratch(offset), emitter.or(emitter.lshr(low, shift), emitter.shl(high, rest)));
                low = high;
            }
            emitter.ret(Some(emitter.to_address(scratch(0))));
        });
    }

    /// Stores a word of which these are the low limbs.
    fn store(&self, offset: Int<'ctx>, limbs: &[Int<'ctx>]) {
        let emitter = self.emitter;
        let (place, step) = (self.word_in_memory(offset), i64::from(emitter.limb_bytes()));
        let limbs = || {
            (0..32 / step)
                .map(|index| (index * step, limbs.get(index as usize).copied().unwrap_or(emitter.limb(0))))
        };
        let by_units = |unit: u32| {
            limbs()
                .for_each(|(offset, limb)| emitter.store_aligned(emitter.offset(place, offset), limb, unit));
            emitter.ret(None);
        };
        self.by_alignment(place, by_units, |base, shift| {
            let rest = emitter.sub(emitter.limb(emitter.xlen.into()), shift);
            let shifted = |limb: Int<'ctx>, by: &dyn Fn(Int<'ctx>) -> Int<'ctx>| {
                if limb.is_null() { limb } else { by(limb) }
            };
            let mut carried = emitter.lshr(emitter.shl(emitter.load(base, emitter.xlen), rest), rest);
            for (offset, limb) in limbs() {
                emitter.store(
                    emitter.offset(base, offset),
                    emitter.any([carried, shifted(limb, &|limb| emitter.shl(limb, shift))]),
                );
                carried = shifted(limb, &|limb| emitter.lshr(limb, rest));
            }
            let last = emitter.offset(base, 32);
            emitter.store(
                last,
                emitter.any([
                    carried,
                    emitter.shl(emitter.lshr(emitter.load(last, emitter.xlen), shift), shift),
                ]),
            );
            emitter.ret(None);
        });
    }
}
