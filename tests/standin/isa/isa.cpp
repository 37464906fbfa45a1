#include "isa/isa.hpp"

namespace standin {
namespace {

/// These families share their names, and little else.
Opcodes arithmetic_for(const Decoder& decoder) {
  if (decoder.has("f32") || decoder.has("f64")) return float_opcodes();
  return decoder.has("cc") || decoder.opcode().ends_with('c') ? carry_opcodes() : integer_opcodes();
}

}  // namespace

void decode_instruction(Decoder& decoder) {
  for (const Opcodes family :
       {arithmetic_for(decoder), move_opcodes(), memory_opcodes(), bit_opcodes(), compare_opcodes(),
        convert_opcodes(), atomic_opcodes(), copy_opcodes(), sync_opcodes(), collective_opcodes(),
        matrix_opcodes(), mma_opcodes(), mbarrier_opcodes(), warpgroup_opcodes()}) {
    for (const Opcode& opcode : family) {
      if (opcode.name == decoder.opcode()) return opcode.decode(decoder);
    }
  }
  decoder.unsupported();
}

}  // namespace standin
