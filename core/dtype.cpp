#include "espalier/core/dtype.hpp"

#include <ostream>

namespace espalier {

std::string to_string(DType dtype) {
  switch (dtype) {
    case boolean: return "bool";
    case uint8: return "uint8";
    case int8: return "int8";
    case int32: return "int32";
    case int64: return "int64";
    case float16: return "float16";
    case bfloat16: return "bfloat16";
    case float32: return "float32";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace espalier
