#include "cpu/compiler.hpp"

#include <dlfcn.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <vector>

#include "cache/disk_cache.hpp"
#include "cache/files.hpp"
#include "core/command.hpp"
#include "core/counters.hpp"
#include "core/fork.hpp"
#include "core/text.hpp"
#include "cpu/instrumentation.hpp"

namespace espalier::detail::cpu {
namespace {

enum class Family { gcc, clang, unknown };

#ifdef __clang__
constexpr Family kOurFamily = Family::clang;
#else
constexpr Family kOurFamily = Family::gcc;
#endif

Family family_of(const Command& compiler) {
  std::error_code ignored;
  const std::string name = std::filesystem::canonical(compiler.path(), ignored).filename();
  if (name.find("clang") != std::string::npos) return Family::clang;
  return name.find("g++") != std::string::npos ? Family::gcc : Family::unknown;
}

std::optional<Command> find_compiler() {
  if (const std::string chosen = environment("ESPALIER_CXX"); !chosen.empty()) {
    return Command::find(chosen);
  }
  std::array names{"g++", "clang++", "c++"};
  if (kOurFamily == Family::clang && !sanitizer_flags().empty()) std::swap(names[0], names[1]);
  for (const char* name : names) {
    if (std::optional<Command> compiler = Command::find(name)) return compiler;
  }
  return std::nullopt;
}

std::string why_no_compiler() {
  if (const std::string chosen = environment("ESPALIER_CXX"); !chosen.empty()) {
    return str("ESPALIER_CXX names the compiler '", chosen, "', which was not found");
  }
  return "CPU kernels need a C++ compiler: install g++ or clang++, or set ESPALIER_CXX";
}

/// Floating-point contraction is off, so that results do not depend on which ops are fused; kernels
/// write their FMAs explicitly. Kernels link no libraries, because the few libm functions that they
/// call are already in the process.
std::vector<std::string> kernel_flags(const InstructionSet& set) {
  std::vector<std::string> flags{"-std=c++20",
                                 "-O2",
                                 "-fwrapv",
                                 "-fPIC",
                                 "-ffp-contract=off",
                                 "-fno-math-errno",
                                 "-shared",
                                 "-nostdlib",
                                 "-fno-exceptions",
                                 "-fno-trapping-math",
                                 "-pipe",
                                 "-w",
                                 "-fno-stack-protector",
                                 "-fvisibility=hidden"};
  flags.insert(flags.begin(), set.flags.begin(), set.flags.end());
  return flags;
}

/// Unlike clang, GCC does not interleave a row's independent chains of instructions unless asked.
/// Its scheduler can then move a load past a store to another array that shares the same stack
/// slot, so arrays must not share slots.
std::vector<std::string> tuning_flags(const Command& compiler) {
  if (family_of(compiler) != Family::gcc) return {};
  return {"-fschedule-insns", "-fsched-pressure", "-fstack-reuse=none"};
}

/// The sanitizer flags for kernels. GCC's instrumentation cannot use clang's runtime, nor the
/// reverse. An unrecognised compiler, such as a wrapper, is assumed to match the library's.
std::vector<std::string> checking_flags(const std::optional<Command>& compiler) {
  std::vector<std::string> flags = sanitizer_flags();
  if (flags.empty() || !compiler) return flags;
  const Family family = family_of(*compiler);
  return family == kOurFamily || family == Family::unknown ? flags : decltype(flags)();
}

LoadedFunction open_function(const std::string& library, const std::string& name) {
  const NoFork loading;
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  const std::shared_ptr<void> opened(handle, [](void* closing) {
    const NoFork unloading;
    ::dlclose(closing);
  });
  void* function = ::dlsym(handle, name.c_str());
  return function != nullptr ? LoadedFunction(opened, function) : nullptr;
}

/// Loads the cache's own file, which is best because profilers can then read its symbols. Returns
/// null if the file is gone, is on a noexec mount, or has a path that is untrusted or contains '$',
/// which `dlopen` expands.
LoadedFunction open_in_place(const cache::DiskEntry& entry, const std::string& name) {
  const std::string path = entry.path(".so");
  const bool safe = entry.folder().has_trusted_path() && path.find('$') == std::string::npos;
  return safe ? open_function(path, name) : nullptr;
}

LoadedFunction open_copy(const std::string& binary, const std::string& name) {
  const cache::TemporaryFolder folder;
  if (LoadedFunction function = open_function(folder.write("kernel.so", binary), name))
    return function;
  const char* error = ::dlerror();
  const std::string_view cause = error != nullptr ? error : "it is null";
  fail("compile", "cannot load ", name, ": ", cause,
       cause.find("undefined symbol") != std::string_view::npos
           ? "; the kernel uses something that is declared but not defined"
           : "; ESPALIER_CACHE or TMPDIR must be a folder from which programs may run");
}

LoadedFunction open_cached(const cache::DiskEntry& entry, const std::string& name) {
  const std::optional<std::string> binary = entry.read(".so");
  if (!binary) return nullptr;
  LoadedFunction function = open_in_place(entry, name);
  return function != nullptr ? function : open_copy(*binary, name);
}

LoadedFunction compile_function(const Command& compiler, std::vector<std::string> flags,
                                const cache::DiskEntry& entry, const std::string& text,
                                const std::string& name) {
  ++counters.compiles;
  const cache::TemporaryFolder folder;
  const std::string library = folder / "kernel.so", log = folder / "log";
  flags.insert(flags.end(), {folder.write("kernel.cpp", text), "-o", library});
  // A compiler that is killed may leave a partial output file.
  const std::optional<std::string> binary =
      compiler.run(flags, log) ? cache::read_file(library) : std::nullopt;
  if (!binary) {
    entry.refuse(str("compile: ", compiler.path(), " failed on ", name),
                 cache::read_file(log).value_or(""), ".cpp", text);
  }
  entry.write_source(".cpp", text);
  LoadedFunction function = entry.write(".so", *binary) ? open_in_place(entry, name) : nullptr;
  return function != nullptr ? function : open_copy(*binary, name);
}

#ifdef __x86_64__
/// Uses CPUID, because `__builtin_cpu_supports` does not know AVX-VNNI in older compilers.
bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & 1u << 4) != 0;
}
#endif

}  // namespace

InstructionSet choose_instruction_set() {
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
  if (wanted.empty() && !find_compiler()) {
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

LoadedFunction load_function(const std::string& text, const std::string& name,
                             const InstructionSet& set) {
  const std::optional<Command> compiler = find_compiler();
  std::vector<std::string> flags = kernel_flags(set);
  const std::vector<std::string> checks = checking_flags(compiler);
  flags.insert(flags.end(), checks.begin(), checks.end());
  const cache::DiskEntry kernel{text, join(flags)};
  const std::vector<std::string> tuning =
      compiler && checks.empty() ? tuning_flags(*compiler) : decltype(flags)();
  const std::string identity = compiler ? compiler->identity() : "";
  const cache::DiskEntry own =
      kernel.of({set.name, cache::digest(identity + join(tuning)).substr(0, 12)});
  if (LoadedFunction function = open_cached(own, name)) return function;

  // If we cannot compile the kernel, or could not cache it, accept a build by any other compiler.
  if (!compiler || kernel.folder().is_read_only()) {
    for (const cache::Build& build : kernel.builds(".so")) {
      if (LoadedFunction function = open_cached(kernel.of(build), name)) return function;
    }
  }
  if (!compiler) kernel.miss(name, set.name, why_no_compiler());
  flags.insert(flags.end(), tuning.begin(), tuning.end());
  return compile_function(*compiler, std::move(flags), own, text, name);
}

}  // namespace espalier::detail::cpu
