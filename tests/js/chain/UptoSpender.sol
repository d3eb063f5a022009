// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

struct Allowed { address token; uint256 ceiling; }
struct Permit { Allowed allowed; uint256 nonce; uint256 deadline; }
struct Witness { address to; address facilitator; uint256 validAfter; }
struct Transfer { address to; uint256 amount; }

interface IPermit2 {
    function permitWitnessTransferFrom(Permit calldata permit, Transfer calldata transfer, address owner,
        bytes32 witness, string calldata witnessType, bytes calldata signature) external;
}

/// Test-only stand-in for x402's `upto` spender, whose code is in no package. It has that contract's `settle`, and
/// leaves the signature, the nonce, the deadline and the ceiling to the real Permit2.
contract UptoSpender {
    address public constant PERMIT2 = 0x000000000022D473030F116dDEE9F6B43aC78BA3;
    event Settled();

    function settle(Permit calldata permit, uint256 amount, address owner, Witness calldata witness, bytes calldata signature) external {
        require(amount > 0, "zero amount");
        require(msg.sender == witness.facilitator, "not the facilitator");
        require(block.timestamp >= witness.validAfter, "too early");
        bytes32 witnessHash = keccak256(abi.encode(keccak256("Witness(address to,address facilitator,uint256 validAfter)"), witness));
        IPermit2(PERMIT2).permitWitnessTransferFrom(permit, Transfer(witness.to, amount), owner, witnessHash,
            "Witness witness)TokenPermissions(address token,uint256 amount)Witness(address to,address facilitator,uint256 validAfter)",
            signature);
        emit Settled();
    }
}
