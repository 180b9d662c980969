//! Does one operation a thousand times, to price SP1's accelerator against portable code.
//!
//! The input names the operation. Subtract the gas of `nothing`.

#![no_main]

use std::hint::black_box;

use evm2llvm_runtime::{U256, accelerators, arithmetic};
use evm2llvm_sp1_guest as _;

sp1_zkvm::entrypoint!(main);

fn main() {
    let wide = [7, 5, 3].map(|divisor| U256::MAX / U256::from(divisor));
    let input = String::from_utf8(sp1_zkvm::io::read_vec()).expect("the input is text");
    let (operation, operands) = input.trim().split_once(' ').expect("an operation and its operands");
    let words = match operands {
        "wide" => wide,
        "narrow" => wide.map(|word| word >> 200),
        "modulo-max" => [wide[0], wide[1], U256::MAX],
        _ => panic!("the operands are wide, narrow or modulo-max"),
    };
    let operation: fn(&mut [U256; 3]) = match operation {
        "nothing" => |_| {},
        "portable-multiply" => |[left, right, _]| *left *= *right,
        "portable-mul-mod" => |[left, right, modulus]| arithmetic::mul_mod(left, right, modulus),
        // SP1 multiplies by the same call, with a modulus of zero.
        "accelerated" => accelerators::mul_mod,
        _ => panic!("unknown operation"),
    };
    for _ in 0..1000 {
        black_box(operation)(&mut black_box(words));
    }
}
