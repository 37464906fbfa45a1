// espalier-compile-all ARCHITECTURE FOLDER
//
// Compiles each CUDA kernel in a cache folder to machine code. The stand-in runs PTX for one
// architecture; this shows that NVRTC and ptxas accept every kernel for the others too.
#include <nvrtc.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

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

/// Why the file does not compile, if it does not.
std::optional<std::string> fault_in(const fs::path& file, const std::string& architecture) {
  if (is_compiled(file, architecture)) return std::nullopt;
  nvrtcProgram program = nullptr;
  nvrtcResult result =
      nvrtcCreateProgram(&program, text_of(file).c_str(), file.c_str(), 0, nullptr, nullptr);
  if (result != NVRTC_SUCCESS) return nvrtcGetErrorString(result);

  const std::string target = "-arch=" + architecture;
  std::vector<const char*> flags{target.c_str(), "-std=c++17", "-fmad=false"};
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

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 || !fs::is_directory(argv[2])) {
    std::cerr << "usage: espalier-compile-all ARCHITECTURE FOLDER, after the CUDA tests\n";
    return 1;
  }
  const std::string architecture = argv[1];
  int kernels = 0, failures = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(argv[2])) {
    if (file.extension() != ".cu") continue;
    const auto fault = fault_in(file, architecture);
    // There the library writes another kernel in place of one that needs bfloat16 tensor cores.
    const bool too_new = fault && fault->find("is for sm_80 and later") != std::string::npos;
    if (too_new && architecture == "sm_75") continue;
    ++kernels;
    if (fault) {
      ++failures;
      std::cout << "FAILED " << file << '\n' << *fault << '\n';
    }
  }
  std::cout << kernels - failures << " of " << kernels << " kernels compile for " << architecture
            << '\n';
  return kernels > 0 && failures == 0 ? 0 : 1;
}
