// Measuring the time and the memory traffic of each kernel.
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

/// One launch of the kernel `name` on `device`.
struct KernelEvent {
  std::string name;
  Device device;
  /// The thread that launched the kernel. Threads are numbered from 0 in order of appearance.
  int thread = 0;
  /// When the kernel started and how long it ran, in seconds. The profile starts at 0.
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

  /// Ends the recording.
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
