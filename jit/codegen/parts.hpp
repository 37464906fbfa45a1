// What the writers of each kind of kernel share.
#pragma once

#include <string>

#include "codegen/hook.hpp"
#include "codegen/tiling.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {

/// A skeleton, and the members of `struct Statement` that it calls.
struct Parts {
  std::string template_name, file;
  Tiling tiling;
  std::string members;
  int choices = 1;
  /// Types that the members refer to.
  std::string preamble;
};

inline std::string member(std::string_view head, std::string_view signature,
                          const std::string& body) {
  return str("  template <", head, ">\n  ES_FN static void ", signature, " {\n", body, "  }\n");
}

inline std::string constant(std::string_view name, i64 value) {
  return str("  static constexpr int ", name, " = ", value, ";\n");
}

inline std::string flag(std::string_view name, bool value) {
  return str("  static constexpr bool ", name, " = ", value ? "true" : "false", ";\n");
}

inline std::string results_of(KernelContext& kernel, Hook::Extent extent) {
  Hook hook(kernel, extent);
  hook.store_results();
  return hook.text();
}

}  // namespace espalier::detail::codegen
