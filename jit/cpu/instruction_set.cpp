#include "cpu/instruction_set.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>

#include "cache/disk_cache.hpp"
#include "core/text.hpp"

namespace espalier::detail::cpu {
namespace {

#ifdef __x86_64__
/// Uses CPUID, because `__builtin_cpu_supports` does not know AVX-VNNI in older compilers.
bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & 1u << 4) != 0;
}
#endif

}  // namespace

InstructionSet choose_instruction_set(bool has_compiler) {
  std::vector<InstructionSet> usable;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    if (__builtin_cpu_supports("avx512vnni")) {
      usable.push_back({"avx512vnni", {"-march=x86-64-v4", "-mavx512vnni"}, {false, 16, 32}});
      // Only AMD's cores are known to multiply pairs of bfloat16 faster than single floats.
      if (__builtin_cpu_supports("avx512bf16")) {
        usable.insert(__builtin_cpu_is("amd") ? usable.begin() : usable.end(),
                      {"avx512bf16",
                       {"-march=x86-64-v4", "-mavx512vnni", "-mavx512bf16"},
                       {.lanes = 16, .registers = 32, .bfloat16_pairs = true}});
      }
    }
    usable.push_back(
        {"avx512", {"-march=x86-64-v4"}, {.lanes = 16, .registers = 32, .dot_products = 2}});
  }
  if (avx2 && has_avx_vnni()) {
    usable.push_back({"avxvnni", {"-march=x86-64-v3", "-mavxvnni"}, {false, 8, 16}});
  }
  if (avx2)
    usable.push_back(
        {"avx2", {"-march=x86-64-v3"}, {.lanes = 8, .registers = 16, .dot_products = 2}});
  usable.push_back({"generic", {"-march=x86-64"}, {false, 4, 16}});
#else
  usable.push_back({"generic", {"-mtune=generic"}, {false, 4, 32}});
#endif
  const std::string wanted = environment("ESPALIER_CPU");
  if (wanted.empty() && !has_compiler) {
    const std::vector<cache::Build> cached = cache::cached_builds(".so");
    for (const InstructionSet& set : usable) {
      if (std::ranges::count(cached, set.name, &cache::Build::target) > 0) return set;
    }
  }
  std::vector<std::string> names;
  for (const InstructionSet& set : usable) {
    if (wanted.empty() || wanted == set.name) return set;
    names.push_back(set.name);
  }
  fail("ESPALIER_CPU", "'", wanted, "' is not among those that this CPU runs: ", join(names));
}

}  // namespace espalier::detail::cpu
