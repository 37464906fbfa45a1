// Device code, from the disk cache or else from NVRTC.
#pragma once

#include <optional>
#include <string>

#include "cuda/nvrtc_library.hpp"

namespace espalier::detail::cuda {

class Nvrtc {
 public:
  /// Throws if there is neither an NVRTC nor any cached code that this driver can load.
  explicit Nvrtc(int driver_major);

  /// `architecture` is the compute capability times ten, such as 90. Code that is `specific` may
  /// use all of that architecture's instructions, as `sm_90a` does, and runs on no other.
  DeviceCode compile(const std::string& text, const std::string& name, int architecture,
                     bool specific = false) const;

 private:
  bool is_loadable(const cache::Build& build) const;
  std::optional<DeviceCode> any_cached(const cache::DiskEntry& kernel, int architecture,
                                       bool specific) const;

  int driver_major_;
  std::optional<NvrtcLibrary> library_;
  std::string why_no_library_;
};

}  // namespace espalier::detail::cuda
