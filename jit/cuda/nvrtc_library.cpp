#include "cuda/nvrtc_library.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "backend/progress.hpp"
#include "core/counters.hpp"
#include "core/sanitizers.hpp"

namespace espalier::detail::cuda {
namespace {

Library find_nvrtc(int driver_major) {
  if (const std::string chosen = environment("ESPALIER_NVRTC"); !chosen.empty()) {
    return {"cuda", {chosen}, str("ESPALIER_NVRTC names ", chosen, ", which cannot be loaded")};
  }
  const std::string missing =
      str("NVRTC 12 or 13 was not found: install the CUDA toolkit, run `pip install ",
          driver_major < 13 ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc",
          "`, or set ESPALIER_NVRTC");
  const std::string newer = "libnvrtc.so.13", older = "libnvrtc.so.12";
  const std::vector usable = driver_major < 13 ? std::vector{older} : std::vector{newer, older};
  const auto first_of = [&](const std::vector<std::string>& files) -> std::optional<Library> {
    try {
      return Library("cuda", files, missing);
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  if (const auto library = first_of(toolkit_files(usable))) return *library;
  for (const std::string& name : usable) {
    if (const auto library = first_of(wheel_files(name))) return *library;
  }
  // As a last resort, load an NVRTC that is too new for the driver, so that the error can name it.
  return {"cuda", toolkit_files({newer}), missing};
}

/// The folder of the library that defines `function`. The name given to `dlopen` may not reveal it:
/// that may be a symlink, or may match a copy that the program, such as PyTorch, already loaded.
std::filesystem::path folder_of(const void* function) {
  Dl_info found{};
  std::error_code ignored;
  if (::dladdr(function, &found) == 0) return {};
  return std::filesystem::canonical(found.dli_fname, ignored).parent_path();
}

}  // namespace

NvrtcLibrary::NvrtcLibrary(int driver_major) : library_(find_nvrtc(driver_major)) {
  version_(&major_, &minor_);
  if (major_ > driver_major) {
    fail("cuda", library_.file(), " is NVRTC ", major_, ".", minor_,
         ", but the driver is for CUDA ", driver_major,
         ": update the driver, or set ESPALIER_NVRTC");
  }
  // NVRTC opens its builtins by name, which fails if its folder is not on the loader's path.
  const std::filesystem::path builtins = folder_of(reinterpret_cast<void*>(version_)) /
                                         str("libnvrtc-builtins.so.", major_, ".", minor_);
  ::dlopen(builtins.c_str(), RTLD_NOW | RTLD_LOCAL);
}

cache::Build NvrtcLibrary::build_for(int architecture) const {
  int count = 0;
  architecture_count_(&count);
  std::vector<int> known(count);
  architectures_(known.data());
  const auto newer = std::upper_bound(known.begin(), known.end(), architecture);
  if (newer == known.begin()) {
    fail("cuda", "NVRTC ", major_, ".", minor_, " no longer compiles for sm_", architecture);
  }
  // If NVRTC does not know this GPU, emit PTX for the nearest older one, which the driver compiles.
  const int nearest = *std::prev(newer);
  return {str(nearest == architecture ? "sm_" : "compute_", nearest),
          str("nvrtc", major_, '_', minor_)};
}

DeviceCode NvrtcLibrary::compile(const std::string& text, const std::string& name,
                                 const cache::Build& build, std::vector<std::string> flags,
                                 const cache::DiskEntry& entry) const {
  const bool has_lines = std::ranges::count(flags, "-lineinfo") > 0;
  if (has_lines && std::pair(major_, minor_) == std::pair(12, 0) && build.target.ends_with("_90"))
    fail("ESPALIER_LINEINFO", "NVRTC 12.0 crashes with -lineinfo for sm_90; use a later one");
  flags.push_back("-arch=" + build.target);
  // From 12.9, NVRTC has a cache of its own and loads the driver for it, so turn that off.
  if (std::pair(major_, minor_) >= std::pair(12, 9)) flags.emplace_back("--no-cache");

  // TSan cannot see how NVRTC publishes its internal locks, so under TSan compilations are
  // serialised.
  static constinit std::mutex turns;
  const auto turn = kThreadSanitizer ? std::unique_lock(turns) : std::unique_lock<std::mutex>();

  ++counters.compiles;
  const backend::Compiling progress;
  Program program = nullptr;
  // Line numbers refer to the cache's copy of the source, so that a profiler can show it.
  const std::string file = has_lines ? entry.path(".cu").string() : name + ".cu";
  int status = create_(&program, text.c_str(), file.c_str(), 0, nullptr, nullptr);
  if (status != 0) fail("compile", "NVRTC failed with ", error_name_(status));
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, destroy_);
  const auto fetch = [&](SizeOf size_of, TextOf text_of) {
    std::size_t size = 0;
    size_of(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) text_of(program, bytes.data());
    return bytes;
  };

  std::vector<const char*> words(flags.size());
  std::ranges::transform(flags, words.begin(),
                         [](const std::string& flag) { return flag.c_str(); });
  status = compile_(program, static_cast<int>(words.size()), words.data());
  if (status != 0) {
    std::string log = fetch(log_size_, log_);
    std::erase(log, '\0');
    entry.refuse(str("compile: NVRTC failed on ", name, " with ", error_name_(status)), log, ".cu",
                 text);
  }
  return {fetch(cubin_size_, cubin_), fetch(ptx_size_, ptx_)};
}

}  // namespace espalier::detail::cuda
