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
Opcodes mbarrier_opcodes();
Opcodes warpgroup_opcodes();

/// The kinds of `cp.async` that belong to other families.
void decode_bulk_copy(Decoder& decoder);
void decode_copy_arrival(Decoder& decoder);

/// Emits the steps of any instruction that is not a jump.
void decode_instruction(Decoder& decoder);

}  // namespace standin
