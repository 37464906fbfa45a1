// The time and the bytes of each kernel.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "espalier/core/device.hpp"

namespace espalier {
namespace detail::runtime {
struct Recording;
}

/// One kernel launch.
struct KernelEvent {
  std::string name;
  Device device;
  /// The thread that launched the kernel. Threads are numbered from 0 in order of appearance.
  int thread = 0;
  /// In seconds, from the start of the profile.
  double start = 0, duration = 0;
  /// The total size of the tensors and index tables that the kernel reads and writes, each counted
  /// once. It is 0 for the kernels that build maps and pack weights.
  std::size_t bytes = 0;
};

/// Records the launches of all threads and devices, from its construction until `stop`.
class Profile {
 public:
  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  void stop();

  /// Waits for the launches recorded so far, and returns them in order of start time.
  std::vector<KernelEvent> events() const;
  /// Returns a text summary with one line for each kernel, the most costly first.
  std::string table() const;
  /// Writes the events as JSON for Perfetto or chrome://tracing.
  void export_chrome_trace(const std::string& path) const;

 private:
  std::unique_ptr<detail::runtime::Recording> recording_;
};

}  // namespace espalier
