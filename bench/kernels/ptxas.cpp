#include "ptxas.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "cuda/nvrtc_flags.hpp"

namespace bench {
namespace {

std::string verbose_log(const std::string& source, const std::string& architecture) {
  const std::string target = "--gpu-architecture=sm_" + architecture;
  std::vector<const char*> flags{"--ptxas-options=-v", target.c_str()};
  std::ranges::copy(espalier::detail::cuda::kNvrtcFlags, std::back_inserter(flags));
  // A hit in the cache that NVRTC keeps from 12.9 on would not run ptxas.
  std::pair<int, int> version;
  nvrtcVersion(&version.first, &version.second);
  if (version >= std::pair{12, 9}) flags.push_back("--no-cache");

  nvrtcProgram program = nullptr;
  nvrtcResult result =
      nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  std::string log;
  if (result == NVRTC_SUCCESS) {
    result = nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
    std::size_t size = 0;
    nvrtcGetProgramLogSize(program, &size);
    log.resize(size);
    nvrtcGetProgramLog(program, log.data());
    nvrtcDestroyProgram(&program);
  }
  if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result) + ('\n' + log));
  return log;
}

/// The number before each occurrence of `words`. There is one at least, so that a change in the
/// log's wording cannot pass for a kernel without spills.
std::vector<int> numbers_before(const std::string& words, const std::string& log) {
  std::vector<int> numbers;
  for (auto at = log.find(words); at != std::string::npos; at = log.find(words, at + 1)) {
    const std::size_t start = log.find_last_not_of("0123456789", at - 1) + 1;
    if (start < at) numbers.push_back(std::stoi(log.substr(start, at - start)));
  }
  if (numbers.empty()) throw std::runtime_error("ptxas reported no" + words + ":\n" + log);
  return numbers;
}

}  // namespace

Resources resources_of(const std::string& source, const std::string& architecture) {
  const std::string log = verbose_log(source, architecture);
  Resources resources{.registers = std::ranges::max(numbers_before(" registers", log))};
  for (const int bytes : numbers_before(" bytes spill", log)) resources.spill_bytes += bytes;
  // All that it says of wgmma and setmaxnreg has a code from C7500.
  resources.warns = log.find("(C75") != std::string::npos;
  return resources;
}

}  // namespace bench
