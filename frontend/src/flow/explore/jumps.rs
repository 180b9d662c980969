//! Decides what a jump is: a way to a node, a call, a return, or a choice among guessed targets.

use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::{RETURN_SENTINEL, STACK_LIMIT};

use super::search::Search;
use super::{Open, Scope};
use crate::code::Pc;
use crate::flow::walk::{Context, Known, Walk};
use crate::flow::{CallSite, Callee, End, NodeId, Signature, Slot, Target};

/// The most that a function takes or returns.
const MAX_SIGNATURE_SLOTS: usize = 24;
/// A rough weight for passing one slot to or from a function.
const SLOT_WEIGHT: u32 = 4;
const CASE_WEIGHT: u32 = 4;

impl Search<'_, '_> {
    pub fn jump(
        &mut self,
        id: NodeId,
        walk: &mut Walk,
        target: Known,
        is_branch: bool,
    ) -> Result<Target, Open> {
        let code = self.explorer.code;
        if let Some(number) = target.constant() {
            return match code.destination(number) {
                None if number == U256::from(RETURN_SENTINEL) => {
                    self.require_root(Open::Other).map(|()| Target::Invalid)
                }
                None => Ok(Target::Invalid),
                Some(pc) if is_branch => {
                    Ok(Target::Node(self.side(pc, walk.context_at(code, pc, Some(true)))))
                }
                Some(pc) => self.call_or_go(pc, walk.context_at(code, pc, None), &mut walk.weight),
            };
        }
        let mut context = walk.context();
        if target == Known::Slot(Slot::Return) {
            return self.leave(&context.stack);
        }
        self.require_root(Open::Other)?;
        let targets = match target {
            Known::Slot(Slot::Guess(pc)) => {
                context.memory.retain(|&(_, label)| label != pc);
                vec![pc]
            }
            _ => {
                self.computed.push((id, context.clone()));
                self.explorer.hints.targets(self.explorer.code, walk.last.pc)
            }
        };
        self.spend(1000);
        walk.weight += CASE_WEIGHT * targets.len() as u32;
        let case = |pc: Pc| (!self.is_over_budget()).then(|| (pc, self.node(pc, context.clone())));
        Ok(Target::Computed(targets.into_iter().map_while(case).collect()))
    }

    fn leave(&mut self, outputs: &[Slot]) -> Result<Target, Open> {
        let is_plain =
            outputs.len() <= MAX_SIGNATURE_SLOTS && outputs.iter().all(|&slot| slot == Slot::Unknown);
        let is_consistent = *self.graph.outputs.get_or_insert(outputs.len()) == outputs.len();
        if is_plain && is_consistent { Ok(Target::Return) } else { Err(Open::Other) }
    }

    fn call_or_go(&mut self, pc: Pc, mut context: Context, weight: &mut u32) -> Result<Target, Open> {
        let Some((callee, signature)) = self.find_callee(pc, &context.stack) else {
            return Ok(Target::Node(self.node(pc, context)));
        };
        let return_address = context.stack[context.stack.len() - 1 - callee.return_depth];
        let base = context.stack.len() - signature.inputs;
        let is_cold = self.current.is_some_and(|id| self.graph.nodes[id].is_cold);
        self.graph.calls.push(CallSite { callee, base, is_cold });
        *weight += SLOT_WEIGHT * (signature.inputs + signature.outputs.unwrap_or(0)) as u32;
        let Some(outputs) = signature.outputs else { return Ok(Target::Call { callee, then: None }) };
        context.counter = None;
        context.stack.truncate(base);
        context.stack.resize(base + outputs, Slot::Unknown);
        let then = match return_address {
            Slot::Label(pc) => self.call_or_go(pc, context, weight)?,
            _ => self.leave(&context.stack)?,
        };
        Ok(Target::Call { callee, then: Some(Box::new(then)) })
    }

    /// The function that a jump to `pc` calls, if any. Its return address is the highest label on the
    /// stack, or the next if that is an argument which only looks like one.
    fn find_callee(&mut self, pc: Pc, stack: &[Slot]) -> Option<(Callee, Signature)> {
        let near_top = stack.iter().rev().take(MAX_SIGNATURE_SLOTS).enumerate();
        for (return_depth, &slot) in
            near_top.filter(|(_, slot)| matches!(slot, Slot::Label(_) | Slot::Return)).take(2)
        {
            let callee = Callee { pc, return_depth };
            let is_tail = slot == Slot::Return;
            if is_tail && (!self.callees.calls_in_tail_position() || self.scope == Scope::Function(callee)) {
                return None;
            }
            let signature = match self.callees.signature(self.explorer, callee) {
                Err(Open::UsesReturn) if !is_tail => continue,
                signature => signature.ok()?,
            };
            let base = stack.len().checked_sub(signature.inputs)?;
            // A label below the return address would come back as a plain number.
            let keeps_labels =
                stack[base..stack.len() - 1 - return_depth].iter().all(|&slot| slot == Slot::Unknown);
            return (keeps_labels && base + signature.outputs.unwrap_or(0) <= STACK_LIMIT)
                .then_some((callee, signature));
        }
        None
    }

    /// Lets each computed jump go also to the unnamed JUMPDESTs that have a node for its context anyway.
    pub fn share_targets(&mut self) {
        for (id, context) in std::mem::take(&mut self.computed) {
            self.spend(self.explorer.hints.unnamed.len() * (context.stack.len() + 4) / 8);
            if self.is_over_budget() {
                return;
            }
            let mut key = (0, context, false);
            let node = &mut self.graph.nodes[id];
            let (End::Jump(Target::Computed(targets))
            | End::Branch { taken: Some(Target::Computed(targets)), .. }) = &mut node.end
            else {
                unreachable!("the node was listed for its computed jump")
            };
            let before = targets.len();
            targets.extend(self.explorer.hints.unnamed.iter().filter_map(|&pc| {
                key.0 = pc;
                Some((pc, *self.known.get(&key)?))
            }));
            targets.sort_unstable_by_key(|target| target.0);
            targets.dedup();
            node.weight += CASE_WEIGHT * (targets.len() - before) as u32;
        }
    }
}
