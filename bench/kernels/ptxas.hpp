// What NVIDIA's assembler makes of a kernel.
#pragma once

#include <string>

namespace bench {

struct Resources {
  int registers = 0;    ///< Per thread, of the hungriest kernel in the source.
  int spill_bytes = 0;  ///< Stores and loads, over all its kernels.
};

/// Compiles CUDA source as the library does, for an architecture such as 80.
Resources resources_of(const std::string& source, int architecture);

}  // namespace bench
