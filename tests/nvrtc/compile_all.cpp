// espalier-compile-all ARCHITECTURE FOLDER [SAMPLE]
//
// Compiles each CUDA kernel in a cache folder to machine code. The stand-in runs PTX for one
// architecture; this shows that NVRTC and ptxas accept every kernel for the others too.
// Given a digit, it takes the first three kernels of each kind, and that tenth of the rest.
#include <nvrtc.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "cuda/nvrtc_flags.hpp"

namespace {

namespace fs = std::filesystem;

std::string log_of(nvrtcProgram program) {
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::vector<char> log(size + 1);
  nvrtcGetProgramLog(program, log.data());
  return log.data();
}

std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// Whether the library itself made machine code of the file, for this architecture.
bool is_compiled(fs::path file, const std::string& architecture) {
  return text_of(file.replace_extension(".cubin")).starts_with("\177ELF") &&
         text_of(file.replace_extension(".ptx")).find(".target " + architecture + '\n') !=
             std::string::npos;
}

/// A kernel's text is a kernel template, then its own code in a namespace.
struct Kernel {
  fs::path file;
  std::string common, own;

  explicit Kernel(const fs::path& path) : file(path), common(text_of(path)) {
    const auto start = common.find("\nnamespace espalier::kernels::generated0 {");
    if (start == std::string::npos) return;
    own = common.substr(start);
    common.resize(start);
  }

  /// The kernel template's instance up to its first number, such as `GatherGemm<Statement,
  /// HalfMmaAtom<Stage<f`.
  std::string kind() const {
    const auto call = own.rfind("ES_KERNEL(");
    if (call == std::string::npos) return own;
    const auto first = own.find(',', call);
    return own.substr(first, own.find_first_of("0123456789", first) - first);
  }
};

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

/// Kernels of one template as one program, since starting NVRTC and parsing the template are much
/// of the work. Their names may be equal, so they lose their C linkage.
std::string joined(std::span<const Kernel> kernels) {
  std::string text = kernels.front().common;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    std::string own = kernels[i].own;
    replace_all(own, "kernels::generated0", "kernels::generated" + std::to_string(i));
    text += own;
  }
  if (kernels.size() > 1) replace_all(text, "extern \"C\" __global__", "__global__");
  return text;
}

/// Why the text does not compile, if it does not.
std::optional<std::string> fault_in(const std::string& text, const std::string& architecture) {
  nvrtcProgram program = nullptr;
  nvrtcResult result = nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr);
  if (result != NVRTC_SUCCESS) return nvrtcGetErrorString(result);

  const std::string target = "-arch=" + architecture;
  std::vector<const char*> flags{target.c_str()};
  std::ranges::copy(espalier::detail::cuda::kNvrtcFlags, std::back_inserter(flags));
  int major = 0, minor = 0;
  nvrtcVersion(&major, &minor);
  if (major * 100 + minor >= 1209) flags.push_back("--no-cache");

  result = nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
  std::size_t cubin_size = 0;
  nvrtcGetCUBINSize(program, &cubin_size);
  std::optional<std::string> fault;
  if (result != NVRTC_SUCCESS || cubin_size == 0) fault = log_of(program);
  nvrtcDestroyProgram(&program);
  return fault;
}

/// Prints each kernel that fails, and returns how many do.
int failures_in(std::span<const Kernel> kernels, const std::string& architecture) {
  const auto fault = fault_in(joined(kernels), architecture);
  if (!fault) return 0;
  if (const std::size_t half = kernels.size() / 2; half > 0) {
    return failures_in(kernels.first(half), architecture) +
           failures_in(kernels.subspan(half), architecture);
  }
  // There the library writes another kernel in place of one that needs bfloat16 tensor cores.
  if (architecture == "sm_75" && fault->find("is for sm_80 and later") != std::string::npos)
    return 0;
  std::cout << "FAILED " << kernels.front().file << '\n' << *fault << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4 || !fs::is_directory(argv[2])) {
    std::cerr << "usage: espalier-compile-all ARCHITECTURE FOLDER [SAMPLE], after the CUDA tests\n";
    return 1;
  }
  const std::string architecture = argv[1];
  std::map<std::string, std::vector<Kernel>> by_template;
  std::map<std::string, int> of_kind;
  int count = 0, failures = 0;
  for (const fs::path& file : std::set<fs::path>(fs::recursive_directory_iterator(argv[2]), {})) {
    if (file.extension() != ".cu") continue;
    const Kernel kernel(file);
    if (kernel.own.find("ES_CLUSTER_KERNEL(") != std::string::npos) continue;  // It needs sm_90.
    const int place = of_kind[kernel.kind()]++;
    if (argc == 4 && place >= 3 && std::to_string(place % 10) != argv[3]) continue;
    ++count;
    if (!is_compiled(file, architecture)) by_template[kernel.common].push_back(kernel);
  }

  constexpr std::size_t kBatch = 16;
  for (const auto& [common, kernels] : by_template) {
    for (std::size_t i = 0; i < kernels.size(); i += kBatch) {
      const auto batch = std::span(kernels).subspan(i, std::min(kBatch, kernels.size() - i));
      failures += failures_in(batch, architecture);
    }
  }
  std::cout << failures << " of " << count << " kernels fail for " << architecture << '\n';
  return count > 0 && failures == 0 ? 0 : 1;
}
