// Gives a kernel's registers, constants and variables their places as the assembler meets them.
#pragma once

#include <map>
#include <optional>

#include "machine/kernel.hpp"

namespace standin {

class Layout {
 public:
  explicit Layout(Kernel& kernel) : kernel_(kernel), carry_flag_(new_register(false)) {}

  Operand new_register(bool wide);
  Operand carry_flag() const { return carry_flag_; }
  /// A register that holds nothing of value after the current instruction.
  Operand temporary(bool wide);
  void release_temporaries() { temporaries_used_ = 0; }

  Operand constant(uint64_t value, bool wide);
  /// The address `offset` bytes into dynamic shared memory, which is known only at the end.
  Operand dynamic_shared_address(uint64_t offset, bool wide);
  std::optional<Operand> special_register(const std::string& name);

  uint64_t place_parameter(const Variable& variable);
  uint64_t place_local(const Variable& variable);
  uint64_t place_shared(const Variable& variable);
  void note_shared_access(unsigned bytes);

  void finish();

 private:
  uint64_t next_shared_address(uint64_t alignment) const;

  Kernel& kernel_;
  Operand carry_flag_;
  std::vector<Operand> temporaries_;
  size_t temporaries_used_ = 0;
  std::map<std::pair<uint64_t, bool>, Operand> constants_;
  std::vector<Constant> dynamic_shared_addresses_;
  std::map<std::string, Operand> specials_;
};

}  // namespace standin
