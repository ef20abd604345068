// Turns a function into a loop around a second one, which runs its code from one pause to the next.
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

bool isFixedSlot(const Instruction &instruction) {
  auto *slot = dyn_cast<AllocaInst>(&instruction);
  return slot && slot->isStaticAlloca();
}

// An array of variable length and a `setjmp` belong to one frame, so they must lie between two pauses.
bool canPause(Function &function, ArrayRef<CallBase *> pauses) {
  DominatorTree tree(function);
  auto spansPause = [&](Instruction &instruction) {
    auto *call = dyn_cast<CallBase>(&instruction);
    bool needsFrame = call ? call->hasFnAttr(Attribute::ReturnsTwice) : isa<AllocaInst>(instruction) && !isFixedSlot(instruction);
    return needsFrame && (none_of(pauses, [&](CallBase *pause) { return tree.dominates(pause, &instruction); }) ||
                          any_of(pauses, [&](CallBase *pause) { return tree.dominates(&instruction, pause); }));
  };
  auto isTied = [](BasicBlock &block) { return block.hasAddressTaken() || block.getTerminatingMustTailCall(); };
  return !function.isVarArg() && !function.isPresplitCoroutine() && none_of(function, isTied) &&
         none_of(instructions(function), spansPause);
}

// Gives the block that runs just after `pause` has returned. It ends in a jump to the rest.
BasicBlock *blockAfter(CallBase *pause) {
  if (auto *invoke = dyn_cast<InvokeInst>(pause))
    return SplitEdge(invoke->getParent(), invoke->getNormalDest());
  pause->getParent()->splitBasicBlock(pause->getNextNode());
  return pause->getParent();
}

// Afterwards any block can be entered from anywhere. The slots will be another function's, so they lose their scopes.
void keepValuesInSlots(Function &function) {
  SmallVector<Instruction *> shared;
  SmallVector<PHINode *> phis;
  // Debug information cannot tie an assignment to a slot in another function.
  at::deleteAll(&function);
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (instruction.isLifetimeStartOrEnd())
      instruction.eraseFromParent();
  for (Instruction &instruction : instructions(function)) {
    auto isElsewhere = [&](User *user) {
      return isa<PHINode>(user) || cast<Instruction>(user)->getParent() != instruction.getParent();
    };
    if (!isFixedSlot(instruction) && any_of(instruction.users(), isElsewhere))
      shared.push_back(&instruction);
    if (auto *phi = dyn_cast<PHINode>(&instruction))
      phis.push_back(phi);
  }
  for (Instruction *instruction : shared)
    DemoteRegToStack(*instruction);
  for (PHINode *phi : phis)
    DemotePHIToStack(phi);
}

// Moves the code and its lines to a function that takes `kept`, and then the number of a pause to go on from.
Function *moveCode(Function &from, ArrayRef<Value *> kept) {
  Type *number = Type::getInt32Ty(from.getContext());
  SmallVector<Type *> types(map_range(kept, [](Value *value) { return value->getType(); }));
  types.push_back(number);
  auto *to = Function::Create(FunctionType::get(number, types, false), Function::InternalLinkage, "", from.getParent());
  to->addFnAttrs(AttrBuilder(from.getContext(), from.getAttributes().getFnAttrs()));
  for (auto wrong : {Attribute::AlwaysInline, Attribute::NoReturn, Attribute::AllocSize})
    to->removeFnAttr(wrong);
  to->addFnAttr(Attribute::NoInline);
  to->setComdat(from.getComdat());
  if (from.hasPersonalityFn())
    to->setPersonalityFn(from.getPersonalityFn());
  to->setSubprogram(from.getSubprogram());
  from.setSubprogram(nullptr);
  to->splice(to->begin(), &from);
  for (auto [value, parameter] : zip(kept, to->args()))
    value->replaceAllUsesWith(&parameter);
  return to;
}

} // namespace

// The new function returns the number of the pause that it has passed, or 0 at its end.
extern "C" LLVMValueRef unmaze_make_resumable(LLVMValueRef *calls, size_t count) {
  ArrayRef<CallBase *> pauses(reinterpret_cast<CallBase **>(calls), count);
  if (pauses.empty() || !canPause(*pauses[0]->getFunction(), pauses))
    return nullptr;
  Function &outer = *pauses[0]->getFunction();
  LLVMContext &context = outer.getContext();
  SmallVector<BasicBlock *> paused(map_range(pauses, blockAfter));
  keepValuesInSlots(outer);

  IRBuilder<> builder(&outer.front(), outer.front().begin());
  Type *resultType = outer.getReturnType();
  AllocaInst *result = resultType->isVoidTy() ? nullptr : builder.CreateAlloca(resultType);
  SmallVector<ReturnInst *> ends;
  for (BasicBlock &block : outer)
    if (auto *end = dyn_cast<ReturnInst>(block.getTerminator()))
      ends.push_back(end);
  for (ReturnInst *end : ends)
    if (builder.SetInsertPoint(end); result)
      builder.CreateStore(end->getReturnValue(), result);
  SmallVector<Value *> kept(make_pointer_range(outer.args()));
  for (Instruction &instruction : outer.front())
    if (isFixedSlot(instruction))
      kept.push_back(&instruction);

  Function *inner = moveCode(outer, kept);
  auto returnInstead = [&](Instruction *terminator, unsigned number) {
    builder.SetInsertPoint(terminator);
    builder.CreateRet(builder.getInt32(number));
    terminator->eraseFromParent();
  };
  BasicBlock *start = &inner->front();
  IRBuilder<> chooser(BasicBlock::Create(context, "", inner, start));
  SwitchInst *choice = chooser.CreateSwitch(inner->getArg(kept.size()), start);
  for (auto [index, block] : enumerate(paused)) {
    choice->addCase(builder.getInt32(index + 1), block->getSingleSuccessor());
    returnInstead(block->getTerminator(), index + 1);
  }
  for (ReturnInst *end : ends)
    returnInstead(end, 0);

  BasicBlock *entry = BasicBlock::Create(context, "", &outer), *loop = BasicBlock::Create(context, "", &outer),
             *done = BasicBlock::Create(context, "", &outer);
  IRBuilder<> driver(entry);
  Instruction *enter = driver.CreateBr(loop);
  for (Value *value : kept)
    if (auto *slot = dyn_cast<AllocaInst>(value)) {
      slot->moveBefore(enter->getIterator());
      slot->setDebugLoc({});
    }
  driver.SetInsertPoint(loop);
  PHINode *from = driver.CreatePHI(driver.getInt32Ty(), 2);
  kept.push_back(from);
  Value *passed = driver.CreateCall(inner, kept);
  from->addIncoming(driver.getInt32(0), entry);
  from->addIncoming(passed, loop);
  driver.CreateCondBr(driver.CreateIsNotNull(passed), loop, done);
  driver.SetInsertPoint(done);
  driver.CreateRet(result ? driver.CreateLoad(resultType, result) : nullptr);
  return wrap(inner);
}
