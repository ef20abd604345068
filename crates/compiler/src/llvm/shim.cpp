// Registers the plugin's two passes, and offers the few operations that LLVM's C API lacks.
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SpecialCaseList.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

namespace {

using ModuleAction = void (*)(LLVMModuleRef);
ModuleAction atStart, atEnd;

struct UnmazePass : PassInfoMixin<UnmazePass> {
  ModuleAction action;
  explicit UnmazePass(ModuleAction action) : action(action) {}
  static bool isRequired() { return true; }
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    action(wrap(&module));
    return PreservedAnalyses::none();
  }
};

void registerPasses(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(UnmazePass(atStart)); });
  builder.registerOptimizerLastEPCallback(
      [](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase) { passes.addPass(UnmazePass(atEnd)); });
}

} // namespace

extern "C" {

void unmaze_plugin_info(PassPluginLibraryInfo *info, ModuleAction start, ModuleAction end) {
  atStart = start;
  atEnd = end;
  *info = {LLVM_PLUGIN_API_VERSION, "unmaze", "1", registerPasses};
}

// The copy keeps its lines, but not where its variables are: that is slow to compile, and nobody steps through it.
LLVMValueRef unmaze_clone_function(LLVMValueRef function) {
  ValueToValueMapTy map;
  Function *copy = CloneFunction(unwrap<Function>(function), map);
  for (Instruction &instruction : instructions(copy))
    instruction.dropDbgRecords();
  return wrap(copy);
}

// The newer of LLVM's two ways to track variables walks all the code even if none is described. The code is the same with both.
void unmaze_skip_variable_tracking(LLVMModuleRef module) {
  auto hasVariables = [](DICompileUnit *unit) { return unit->getEmissionKind() == DICompileUnit::FullDebug; };
  cl::Option *option = cl::getRegisteredOptions().lookup("experimental-debug-variable-locations");
  if (option && !option->getNumOccurrences() && none_of(unwrap(module)->debug_compile_units(), hasVariables))
    option->addOccurrence(0, option->ArgStr, "false");
}

void unmaze_locate_entry(LLVMValueRef function) {
  DISubprogram *scope = unwrap<Function>(function)->getSubprogram();
  for (Instruction &instruction : unwrap<Function>(function)->getEntryBlock())
    if (scope && !instruction.getDebugLoc() && !isa<AllocaInst>(instruction))
      instruction.setDebugLoc(DILocation::get(scope->getContext(), scope->getScopeLine(), 0, scope));
}

const char *unmaze_unit_path(LLVMValueRef function, size_t *length) {
  DISubprogram *scope = unwrap<Function>(function)->getSubprogram();
  StringRef path = scope && scope->getUnit() ? scope->getUnit()->getFilename() : "";
  *length = path.size();
  return path.data();
}

LLVMBasicBlockRef unmaze_split_before(LLVMValueRef instruction) {
  auto *first = unwrap<Instruction>(instruction);
  return wrap(first->getParent()->splitBasicBlock(first));
}

LLVMBasicBlockRef unmaze_split_edge(LLVMValueRef terminator, unsigned successor) {
  return wrap(SplitKnownCriticalEdge(unwrap<Instruction>(terminator), successor));
}

bool unmaze_has_one_predecessor(LLVMBasicBlockRef block) { return unwrap(block)->getSinglePredecessor(); }

bool unmaze_is_address_taken(LLVMBasicBlockRef block) { return unwrap(block)->hasAddressTaken(); }

LLVMValueRef unmaze_first_insertion_point(LLVMBasicBlockRef block) {
  return wrap(&*unwrap(block)->getFirstInsertionPt());
}

void unmaze_move_before(LLVMValueRef instruction, LLVMValueRef next) {
  unwrap<Instruction>(instruction)->moveBefore(unwrap<Instruction>(next)->getIterator());
}

void unmaze_drop_poison_flags(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->dropPoisonGeneratingAnnotations();
}

bool unmaze_binds_locally(LLVMValueRef global) {
  auto *value = unwrap<GlobalValue>(global);
  return value->hasExactDefinition() && value->isDSOLocal();
}

// Ends `block` by passing its function's arguments on to `callee`, which has the same type.
void unmaze_forward(LLVMBasicBlockRef block, LLVMValueRef callee) {
  Function *from = unwrap(block)->getParent();
  IRBuilder<> builder(unwrap(block));
  if (DISubprogram *scope = from->getSubprogram())
    builder.SetCurrentDebugLocation(DILocation::get(from->getContext(), 0, 0, scope));
  SmallVector<Value *> arguments(make_pointer_range(from->args()));
  CallInst *call = builder.CreateCall(unwrap<Function>(callee), arguments);
  call->setCallingConv(from->getCallingConv());
  call->setAttributes(from->getAttributes().removeFnAttributes(from->getContext()));
  // A tail call is required only where nothing else will do, because later passes may make it impossible, which is
  // fatal. Nor can one be trusted to leave structures that are passed by value in place.
  bool keepsNoFrame = any_of(*from, [](BasicBlock &block) { return block.getTerminatingMustTailCall(); });
  if (from->isVarArg())
    call->setTailCallKind(CallInst::TCK_MustTail);
  else if (!call->hasByValArgument())
    call->setTailCallKind(keepsNoFrame ? CallInst::TCK_MustTail : CallInst::TCK_Tail);
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
}

void unmaze_retain(LLVMModuleRef module, LLVMValueRef *globals, size_t count, bool fromLinkerToo) {
  ArrayRef<GlobalValue *> values(reinterpret_cast<GlobalValue **>(globals), count);
  (fromLinkerToo ? appendToUsed : appendToCompilerUsed)(*unwrap(module), values);
}

void unmaze_add_constructor(LLVMValueRef function, int priority) {
  auto *constructor = unwrap<Function>(function);
  appendToGlobalCtors(*constructor->getParent(), constructor, priority, constructor);
}

void unmaze_mark_cold_section(LLVMValueRef function) { unwrap<Function>(function)->setSectionPrefix("unlikely"); }

bool unmaze_can_run_early(LLVMValueRef instruction) {
  auto *value = unwrap<Instruction>(instruction);
  return !value->mayReadOrWriteMemory() && isSafeToSpeculativelyExecute(value);
}

LLVMValueRef unmaze_strip_offsets(LLVMValueRef pointer, LLVMValueRef access, int64_t *offset) {
  return wrap(GetPointerBaseWithConstantOffset(unwrap(pointer), *offset, unwrap<Instruction>(access)->getDataLayout()));
}

bool unmaze_is_always_readable(LLVMValueRef access) {
  auto *value = unwrap<Instruction>(access);
  Value *pointer = getLoadStorePointerOperand(value);
  return isa<AllocaInst, GlobalVariable>(getUnderlyingObject(pointer)) &&
         isDereferenceablePointer(pointer, getLoadStoreType(value), value->getDataLayout());
}

LLVMValueRef unmaze_underlying_object(LLVMValueRef pointer) { return wrap(getUnderlyingObject(unwrap(pointer))); }

bool unmaze_can_share_instruction(LLVMValueRef one, LLVMValueRef other) {
  auto *first = unwrap<Instruction>(one), *second = unwrap<Instruction>(other);
  return first->isSameOperationAs(second, Instruction::CompareIgnoringAlignment) &&
         all_of(first->operands(), [&](Use &use) {
           unsigned index = use.getOperandNo();
           return use == second->getOperand(index) ||
                  (canReplaceOperandWithVariable(first, index) && canReplaceOperandWithVariable(second, index));
         });
}

void unmaze_replace_in(LLVMValueRef old, LLVMValueRef *users, size_t userCount, LLVMValueRef *fresh, size_t count) {
  SSAUpdater updater;
  updater.Initialize(unwrap(old)->getType(), "");
  for (LLVMValueRef value : ArrayRef(fresh, count))
    updater.AddAvailableValue(unwrap<Instruction>(value)->getParent(), unwrap(value));
  for (LLVMValueRef user : ArrayRef(users, userCount))
    for (Use &use : unwrap<Instruction>(user)->operands())
      if (use == unwrap(old))
        count == 1 ? use.set(unwrap(*fresh)) : updater.RewriteUseAfterInsertions(use);
}

LLVMBasicBlockRef unmaze_gather_edges(LLVMBasicBlockRef to, LLVMBasicBlockRef *from, size_t count) {
  return wrap(SplitBlockPredecessors(unwrap(to), ArrayRef(reinterpret_cast<BasicBlock **>(from), count), ""));
}

void unmaze_fail(LLVMModuleRef module, const char *message) { unwrap(module)->getContext().emitError(message); }

SpecialCaseList *unmaze_parse_cases(const char *text, size_t length, char **error) {
  std::string message;
  auto list = SpecialCaseList::create(MemoryBuffer::getMemBufferCopy({text, length}).get(), message);
  if (!list)
    *error = strdup(message.c_str());
  return list.release();
}

bool unmaze_has_case(SpecialCaseList *list, const char *section, const char *kind, const char *name) {
  return list->inSection(section, kind, name);
}

void unmaze_free_cases(SpecialCaseList *list) { delete list; }

} // extern "C"
