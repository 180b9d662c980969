use evm2llvm::Fork;
use evm2llvm_tests::world::{PRECOMPILES, add_call, calldata};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, check_everywhere, world_of};

/// The calldata gives the address and how many zeros to send it. Returns the flag and the return data.
const CALLER: &str = "0 0 32 CALLDATALOAD 35 0 CALLDATALOAD 200000 STATICCALL 0 MSTORE \
                      RETURNDATASIZE 0 32 RETURNDATACOPY RETURNDATASIZE 32 ADD 0 RETURN";

#[test]
fn each_precompile_gets_its_whole_input() {
    let calls = |(address, length): (usize, usize)| -> Named {
        let mut job = world_of(Fork::default(), &[CALLER]);
        for length in [length, length - 1, length + 1, 3 * length, 0] {
            add_call(&mut job, calldata(&[address, length].map(U256::from)), AMPLE_GAS);
        }
        (format!("precompile {address:#x}"), job)
    };
    let outcomes = check_everywhere(&PRECOMPILES.map(calls));
    for (outcome, (address, _)) in outcomes.iter().zip(PRECOMPILES) {
        // Zeros are no proof for the point evaluation.
        assert_eq!(outcome.receipts[0].output[31] == 1, address != 0x0a, "precompile {address:#x}");
    }
}
