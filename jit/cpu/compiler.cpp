#include "cpu/compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>
#include <vector>

#include "cache/disk_cache.hpp"
#include "cache/files.hpp"
#include "core/counters.hpp"
#include "core/text.hpp"

namespace espalier::detail {
namespace {

struct Compiler {
  std::string path;
  /// Changes when the compiler does. Asking for its version would cost a process.
  std::string identity;
};

std::optional<Compiler> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : environment("PATH") + ":/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string path = is_path ? name : str(folder, "/", name);
    struct stat file {};
    if (::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
        ::access(path.c_str(), X_OK) == 0) {
      return Compiler{path, str(path, " ", file.st_size, " ", file.st_mtime)};
    }
  }
  return std::nullopt;
}

Compiler find_compiler() {
  if (const std::string chosen = environment("ESPALIER_CXX"); !chosen.empty()) {
    if (const auto compiler = find_program(chosen)) return *compiler;
    fail("compile", "ESPALIER_CXX names the compiler '", chosen, "', which was not found");
  }
  for (const char* name : {"g++", "clang++", "c++"}) {
    if (const auto compiler = find_program(name)) return *compiler;
  }
  fail("compile", "CPU kernels need a C++ compiler: install g++ or clang++, or set ESPALIER_CXX");
}

/// Runs a command without a shell, its output going to `log`.
void run(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    fail("compile", "cannot run the compiler ", command[0], ": ", std::strerror(error));
  // The status is lost if the host ignores SIGCHLD, so the caller goes by the output file.
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void* open_function(const std::string& library, const std::string& name) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle != nullptr ? ::dlsym(handle, name.c_str()) : nullptr;
}

}  // namespace

InstructionSet choose_instruction_set() {
  std::vector<InstructionSet> usable;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    usable.push_back({"avx512", "-march=x86-64-v4", {false, 16, 32}});
  }
  if (avx2) usable.push_back({"avx2", "-march=x86-64-v3", {false, 8, 16}});
  usable.push_back({"generic", "-march=x86-64", {false, 4, 16}});
#else
  usable.push_back({"generic", "-mtune=generic", {false, 4, 32}});
#endif
  const std::string wanted = environment("ESPALIER_CPU");
  std::vector<std::string> names;
  for (const InstructionSet& set : usable) {
    if (wanted.empty() || wanted == set.name) return set;
    names.push_back(set.name);
  }
  fail("ESPALIER_CPU", "'", wanted, "' is not among those that this CPU runs: ", join(names));
}

void* load_function(const std::string& text, const std::string& name, const InstructionSet& set) {
  const Compiler compiler = find_compiler();
  // Contraction is off so that bits do not depend on what is fused; kernels write their own FMAs.
  // They link nothing: the few libm functions that they call are already in the process.
  std::vector<std::string> command{
      compiler.path, set.flag,    "-std=c++17",           "-O2",
      "-fwrapv",     "-fPIC",     "-ffp-contract=off",    "-fno-math-errno",
      "-shared",     "-nostdlib", "-fno-exceptions",      "-fno-trapping-math",
      "-pipe",       "-w",        "-fno-stack-protector", "-fvisibility=hidden"};
  // Unlike clang, GCC does not interleave a row's independent chains of instructions unless asked.
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(compiler.path, ignored).filename();
  if (real_path.find("g++") != std::string::npos && real_path.find("clang") == std::string::npos) {
    command.insert(command.end(), {"-fschedule-insns", "-fsched-pressure"});
  }
  const CacheEntry entry{text, join(command), compiler.identity};
  if (entry.read(".so")) {
    if (void* function = open_function(entry.path(".so"), name)) return function;
  }

  ++counters.compiles;
  const TemporaryFolder folder;
  const std::string library = folder / "kernel.so", log = folder / "log";
  command.insert(command.end(), {folder.write("kernel.cpp", text), "-o", library});
  run(command, log);
  const std::optional<std::string> binary = read_file(library);
  if (!binary) {
    entry.refuse(str("compile: ", compiler.path, " failed on ", name), read_file(log).value_or(""),
                 ".cpp", text);
  }
  entry.write_source(".cpp", text);
  // Either place may be mounted noexec.
  void* function = entry.write(".so", *binary) ? open_function(entry.path(".so"), name) : nullptr;
  if (function == nullptr) function = open_function(library, name);
  if (function == nullptr) fail("compile", "cannot load ", name, ": ", ::dlerror());
  return function;
}

}  // namespace espalier::detail
