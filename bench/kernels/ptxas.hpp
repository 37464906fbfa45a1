// What NVIDIA's assembler makes of a kernel.
#pragma once

#include <string>

namespace bench {

struct Resources {
  int registers = 0;    ///< Per thread, of the hungriest kernel in the source.
  int spill_bytes = 0;  ///< Stores and loads, over all its kernels.
  bool warns = false;   ///< That it has serialised wgmma, for example.
};

/// Compiles CUDA source as the library does, for an architecture such as "90a".
Resources resources_of(const std::string& source, const std::string& architecture);

inline Resources resources_of(const std::string& source, int architecture) {
  return resources_of(source, std::to_string(architecture));
}

}  // namespace bench
