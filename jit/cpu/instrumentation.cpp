#include "cpu/instrumentation.hpp"

#include <dlfcn.h>

#include "core/sanitizers.hpp"

namespace espalier::detail::cpu {
namespace {

/// Kernels link no libraries, so the process must export the sanitizer's runtime. It does not if
/// GCC linked that runtime statically.
bool is_exported(const char* function) { return ::dlsym(RTLD_DEFAULT, function) != nullptr; }

}  // namespace

std::vector<std::string> sanitizer_flags() {
  std::vector<std::string> flags;
  if (kAddressSanitizer && is_exported("__asan_report_load4")) {
    flags.emplace_back("-fsanitize=address");
#ifndef __clang__
    // To find a use after return, GCC 12 moves frames to where AVX-512's vectors are misaligned.
    flags.emplace_back("--param=asan-use-after-return=0");
#endif
  }
  if (kThreadSanitizer && is_exported("__tsan_read4")) flags.emplace_back("-fsanitize=thread");
  // Signed overflow is not reported: -fwrapv defines it, as the integer ops need.
  if (kUndefinedSanitizer && is_exported("__ubsan_handle_shift_out_of_bounds_abort")) {
    flags.emplace_back("-fsanitize=undefined,float-cast-overflow");
  }
  if (flags.empty()) return flags;
  // Use -Og: with every access checked, an unrolled GEMM takes four times as long to compile at
  // -O1.
  flags.insert(flags.end(), {"-fno-sanitize-recover=all", "-Og", "-g1", "-fno-omit-frame-pointer",
                             "-DES_SANITIZED"});
  return flags;
}

}  // namespace espalier::detail::cpu
