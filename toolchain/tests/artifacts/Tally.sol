// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

interface Counts {
    function add(uint256 amount) external;
}

contract Tally is Counts {
    uint256 public total;

    function add(uint256 amount) external {
        total += amount;
    }
}

contract Owned {
    address public immutable owner = msg.sender;
}

library Doubling {
    function twice(uint256 value) external pure returns (uint256) {
        return 2 * value;
    }
}

contract Linked {
    function four() external pure returns (uint256) {
        return Doubling.twice(2);
    }
}
