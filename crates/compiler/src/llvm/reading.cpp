// What lowering needs to know, and LLVM's C API does not tell.
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

extern "C" {

// Writes an integer or a float as little-endian bytes.
void unmaze_constant_bytes(LLVMValueRef constant, uint8_t *bytes) {
  auto *number = dyn_cast<ConstantInt>(unwrap(constant));
  APInt bits = number ? number->getValue() : unwrap<ConstantFP>(constant)->getValueAPF().bitcastToAPInt();
  memcpy(bytes, bits.getRawData(), divideCeil(bits.getBitWidth(), 8));
}

const char *unmaze_array_data(LLVMValueRef array, size_t *length) {
  StringRef bytes = unwrap<ConstantDataArray>(array)->getRawDataValues();
  *length = bytes.size();
  return bytes.data();
}

// The name of the function that a scope is in.
const char *unmaze_scope_name(LLVMMetadataRef scope, size_t *length) {
  StringRef name = cast<DILocalScope>(unwrap(scope))->getSubprogram()->getName();
  *length = name.size();
  return name.data();
}

} // extern "C"
