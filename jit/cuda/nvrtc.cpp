#include "cuda/nvrtc.hpp"

#include "cuda/nvrtc_flags.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>

namespace espalier::detail::cuda {
namespace {

constinit std::atomic<bool> nvrtc_has_exited{false};

/// NVRTC destroys its statics at exit, and returns garbage if it is called afterwards. It creates
/// some of them during compilation, so this is called after every use: exit handlers run in reverse
/// order, so the flag is set before any of those destructors run.
void watch_for_exit() {
  std::atexit([] { nvrtc_has_exited = true; });
}

/// The 90 of "sm_90", or the 13 of "nvrtc13_0".
int first_number(const std::string& name) {
  const std::size_t digit = std::min(name.find_first_of("0123456789"), name.size());
  return int(std::strtol(&name[digit], nullptr, 10));
}

std::optional<DeviceCode> cached_code(const cache::DiskEntry& entry) {
  const auto cubin = entry.read(".cubin"), ptx = entry.read(".ptx");
  return cubin && ptx ? std::optional(DeviceCode{*cubin, *ptx}) : std::nullopt;
}

}  // namespace

Nvrtc::Nvrtc(int driver_major) : driver_major_(driver_major) {
  try {
    library_.emplace(driver_major);
    watch_for_exit();
  } catch (const Error& error) {
    const auto loadable = [&](const cache::Build& build) { return is_loadable(build); };
    if (std::ranges::none_of(cache::cached_builds(".ptx"), loadable)) throw;
    why_no_library_ = error.what();
  }
}

bool Nvrtc::is_loadable(const cache::Build& build) const {
  return first_number(build.compiler) <= driver_major_;
}

std::optional<DeviceCode> Nvrtc::any_cached(const cache::DiskEntry& kernel, int architecture,
                                            bool specific) const {
  std::vector<cache::Build> builds = kernel.builds(".ptx");
  std::ranges::stable_sort(builds, std::greater(),
                           [](const cache::Build& build) { return first_number(build.target); });
  for (const cache::Build& build : builds) {
    const int built_for = first_number(build.target);
    if (specific && built_for != architecture) continue;
    if (built_for > architecture || !is_loadable(build)) continue;
    if (std::optional<DeviceCode> code = cached_code(kernel.of(build))) {
      // A cubin runs only within its major architecture. On a later one, the driver compiles the
      // PTX.
      if (built_for / 10 != architecture / 10) code->cubin.clear();
      return code;
    }
  }
  return std::nullopt;
}

DeviceCode Nvrtc::compile(const std::string& text, const std::string& name, int architecture,
                          bool specific) const {
  std::vector<std::string> flags(kNvrtcFlags.begin(), kNvrtcFlags.end());
  if (environment("ESPALIER_LINEINFO") == "1") flags.emplace_back("-lineinfo");
  const cache::DiskEntry kernel{text, join(flags)};
  if (!library_ || nvrtc_has_exited) {
    if (const auto code = any_cached(kernel, architecture, specific)) return *code;
    kernel.miss(name, str("sm_", architecture),
                library_ ? "NVRTC has shut down, as the process is exiting" : why_no_library_);
  }

  cache::Build build = library_->build_for(architecture);
  if (specific) build.target = str("sm_", architecture, 'a');
  const cache::DiskEntry own = kernel.of(build);
  if (const auto code = cached_code(own)) return *code;
  // A new build could not be cached, so accept any compatible one that is.
  if (kernel.folder().is_read_only()) {
    if (const auto code = any_cached(kernel, architecture, specific)) return *code;
  }
  DeviceCode code = library_->compile(text, name, build, flags, own);
  watch_for_exit();
  own.write_source(".cu", text);
  own.write(".cubin", code.cubin);
  own.write(".ptx", code.ptx);
  return code;
}

}  // namespace espalier::detail::cuda
