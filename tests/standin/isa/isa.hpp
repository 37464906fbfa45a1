// The instruction set. Each file of this folder defines one family, and lists it in one table.
#pragma once

#include "ptx/decoder.hpp"

namespace standin {

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
};
using Opcodes = std::span<const Opcode>;

Opcodes integer_opcodes();
Opcodes carry_opcodes();
Opcodes float_opcodes();
Opcodes bit_opcodes();
Opcodes compare_opcodes();
Opcodes convert_opcodes();
Opcodes move_opcodes();
Opcodes memory_opcodes();
Opcodes atomic_opcodes();
Opcodes copy_opcodes();
Opcodes sync_opcodes();
Opcodes collective_opcodes();
Opcodes matrix_opcodes();
Opcodes mma_opcodes();

/// Emits the steps of any instruction that is not a jump.
void decode_instruction(Decoder& decoder);

}  // namespace standin
