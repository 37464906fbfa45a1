#include "cpu/compiler.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <vector>

#include "backend/backend.hpp"
#include "backend/progress.hpp"
#include "cache/disk_cache.hpp"
#include "cache/files.hpp"
#include "core/command.hpp"
#include "core/counters.hpp"
#include "core/fork.hpp"
#include "core/memo.hpp"
#include "core/text.hpp"
#include "cpu/instrumentation.hpp"
#include "cpu/parallel.hpp"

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
///
/// `ES_FLATTENS` shortens compiling: see kernels/base.hpp. GCC must then not look for functions
/// without effects, because it would take those that only prefetch for such, and drop their calls.
std::vector<std::string> tuning_flags(const Command& compiler) {
  if (family_of(compiler) != Family::gcc) return {};
  return {"-fschedule-insns", "-fsched-pressure",    "-fstack-reuse=none",
          "-DES_FLATTENS",    "-fno-ipa-pure-const", "-fno-ipa-modref"};
}

/// The sanitizer flags for kernels. GCC's instrumentation cannot use clang's runtime, nor the
/// reverse. An unrecognised compiler, such as a wrapper, is assumed to match the library's.
std::vector<std::string> checking_flags(const std::optional<Command>& compiler) {
  std::vector<std::string> flags = sanitizer_flags();
  if (flags.empty() || !compiler) return flags;
  const Family family = family_of(*compiler);
  return family == kOurFamily || family == Family::unknown ? flags : decltype(flags)();
}

/// A kernel's function. In a library with others, whose names may be the same, it is called
/// `in_group`.
struct Symbol {
  std::string name, in_group;

  Symbol(const std::string& own, const std::string& text)
      : name(own), in_group(str(own, '_', cache::digest(text).substr(0, 16))) {}
};

LoadedFunction open_function(const std::string& library, const Symbol& symbol) {
  const NoFork loading;
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  const std::shared_ptr<void> opened(handle, [](void* closing) {
    const NoFork unloading;
    ::dlclose(closing);
  });
  void* function = ::dlsym(handle, symbol.in_group.c_str());
  if (function == nullptr) function = ::dlsym(handle, symbol.name.c_str());
  return function != nullptr ? LoadedFunction(opened, function) : nullptr;
}

/// Loads the cache's own file, which is best because profilers can then read its symbols. Returns
/// null if the file is gone, is on a noexec mount, or has a path that is untrusted or contains '$',
/// which `dlopen` expands.
LoadedFunction open_in_place(const cache::DiskEntry& entry, const Symbol& symbol) {
  const std::string path = entry.path(".so");
  const bool safe = entry.folder().has_trusted_path() && path.find('$') == std::string::npos;
  return safe ? open_function(path, symbol) : nullptr;
}

LoadedFunction open_copy(const std::string& binary, const Symbol& symbol) {
  const cache::TemporaryFolder folder;
  if (LoadedFunction function = open_function(folder.write("kernel.so", binary), symbol))
    return function;
  const char* error = ::dlerror();
  const std::string_view cause = error != nullptr ? error : "it is null";
  fail("compile", "cannot load ", symbol.name, ": ", cause,
       cause.find("undefined symbol") != std::string_view::npos
           ? "; the kernel uses something that is declared but not defined"
           : "; ESPALIER_CACHE or TMPDIR must be a folder from which programs may run");
}

LoadedFunction open_cached(const cache::DiskEntry& entry, const Symbol& symbol) {
  const std::optional<std::string> binary = entry.read(".so");
  if (!binary) return nullptr;
  LoadedFunction function = open_in_place(entry, symbol);
  return function != nullptr ? function : open_copy(*binary, symbol);
}

/// The compiler, if there is one, and how it is run.
class Toolchain {
 public:
  explicit Toolchain(const InstructionSet& set) : flags_(kernel_flags(set)) {
    const std::vector<std::string> checks = checking_flags(compiler_);
    flags_.insert(flags_.end(), checks.begin(), checks.end());
    portable_flags_ = join(flags_);
    const std::vector<std::string> tuning =
        compiler_ && checks.empty() ? tuning_flags(*compiler_) : decltype(flags_)();
    flags_.insert(flags_.end(), tuning.begin(), tuning.end());
    const std::string identity = compiler_ ? compiler_->identity() : "";
    build_ = {set.name, cache::digest(identity + join(tuning)).substr(0, 12)};
  }

  const std::optional<Command>& compiler() const { return compiler_; }
  /// The cache's entry for `text`, whichever compiler builds it.
  cache::DiskEntry any_build(const std::string& text) const {
    return cache::DiskEntry{text, portable_flags_};
  }
  const cache::Build& build() const { return build_; }

  /// Compiles `text` to kernel.so in `folder`, and returns that file's contents. The compiler's
  /// messages go to the file `log` there.
  std::optional<std::string> compile(const std::string& text, int kernels,
                                     const cache::TemporaryFolder& folder) const {
    const backend::Compiling progress(kernels);
    const std::string library = folder / "kernel.so";
    std::vector<std::string> flags = flags_;
    flags.insert(flags.end(), {folder.write("kernel.cpp", text), "-o", library});
    // A compiler that is killed may leave a partial output file.
    return compiler_ && compiler_->run(flags, folder / "log") ? cache::read_file(library)
                                                              : std::nullopt;
  }

 private:
  std::optional<Command> compiler_ = find_compiler();
  std::vector<std::string> flags_;
  std::string portable_flags_;
  cache::Build build_;
};

/// Compiles kernels into one library, and stores a copy of it as the cache's entry for each. Every
/// entry therefore stands alone, and may be evicted or shipped without the others.
void compile_group(const Toolchain& tools, const std::vector<templates::KernelSource>& group) {
  std::vector<std::string> texts;
  std::vector<templates::KernelSource> renamed = group;
  for (templates::KernelSource& source : renamed) {
    const Symbol symbol(source.name, texts.emplace_back(backend::assemble({source})));
    source.text = str("#define ", symbol.name, ' ', symbol.in_group, '\n', source.text, "\n#undef ",
                      symbol.name, '\n');
  }
  const cache::TemporaryFolder folder;
  const std::optional<std::string> binary =
      tools.compile(backend::assemble(renamed), int(group.size()), folder);
  // One kernel that calls an undefined function would keep all the others from loading.
  if (!binary || !open_function(folder / "kernel.so", {group[0].name, texts[0]})) return;
  for (const std::string& text : texts) {
    const cache::DiskEntry entry = tools.any_build(text).of(tools.build());
    entry.write_source(".cpp", text);
    if (entry.write(".so", *binary)) ++counters.compiles;
  }
}

}  // namespace

bool has_compiler() { return find_compiler().has_value(); }

void compile_together(std::vector<const templates::KernelSource*> sources,
                      const InstructionSet& set) {
  // Larger groups save little more, and each kernel's file is as large as its group.
  constexpr i64 kLargestGroup = 12;
  const i64 threads = thread_count();
  if (std::ssize(sources) <= threads) return;
  const Toolchain tools(set);
  if (!tools.compiler()) return;
  const auto is_left_out = [&](const templates::KernelSource* source) {
    // A user's preprocessor directive would reach the kernels that follow it.
    if (source->text.find('#') != std::string::npos) return true;
    const cache::DiskEntry entry = tools.any_build(backend::assemble({*source})).of(tools.build());
    std::error_code ignored;
    return !entry.folder().is_writable() || std::filesystem::exists(entry.path(".so"), ignored);
  };
  std::erase_if(sources, is_left_out);
  if (std::ssize(sources) <= threads) return;

  // Another thread may be compiling the same statement.
  const std::lock_guard turn(never_destroyed([] { return new LongMutex; }));
  std::erase_if(sources, is_left_out);
  const i64 count = std::ssize(sources);
  if (count <= threads) return;
  // Kernels of one template cost about the same, so dealing them out in turn balances the groups.
  std::ranges::stable_sort(sources, {}, &templates::KernelSource::template_file);
  std::vector<std::vector<templates::KernelSource>> groups(
      round_up(ceil_div(count, kLargestGroup), threads));
  for (i64 at = 0; at < count; ++at) groups[at % groups.size()].push_back(*sources[at]);
  parallel_for(std::ssize(groups), [&](i64 index) { compile_group(tools, groups[index]); });
}

LoadedFunction load_function(const std::string& text, const std::string& name,
                             const InstructionSet& set) {
  const Toolchain tools(set);
  const std::optional<Command>& compiler = tools.compiler();
  const Symbol symbol(name, text);
  const cache::DiskEntry kernel = tools.any_build(text), own = kernel.of(tools.build());
  if (LoadedFunction function = open_cached(own, symbol)) return function;

  // If we cannot compile the kernel, or could not cache it, accept a build by any other compiler.
  if (!compiler || kernel.folder().is_read_only()) {
    for (const cache::Build& build : kernel.builds(".so")) {
      if (LoadedFunction function = open_cached(kernel.of(build), symbol)) return function;
    }
  }
  if (!compiler) kernel.miss(name, set.name, why_no_compiler());

  ++counters.compiles;
  const cache::TemporaryFolder folder;
  const std::optional<std::string> binary = tools.compile(text, 1, folder);
  if (!binary) {
    own.refuse(str("compile: ", compiler->path(), " failed on ", name),
               cache::read_file(folder / "log").value_or(""), ".cpp", text);
  }
  own.write_source(".cpp", text);
  LoadedFunction function = own.write(".so", *binary) ? open_in_place(own, symbol) : nullptr;
  return function != nullptr ? function : open_copy(*binary, symbol);
}

}  // namespace espalier::detail::cpu
