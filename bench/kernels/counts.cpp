#include "counts.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <stdexcept>
#include <vector>

namespace bench {
namespace {

constexpr std::uint64_t kSectorBytes = 32;

template <class Expression>
std::vector<const StandinLaunch*> launches_of(const Standin& standin, const Expression& work) {
  standin.reset();
  es::eval(work);
  std::vector<const StandinLaunch*> launches(standin.launch_count());
  for (std::size_t i = 0; i < launches.size(); ++i) launches[i] = standin.launch(i);
  return launches;
}

std::span<const StandinBuffer> buffers_of(const StandinLaunch* launch) {
  return {launch->buffers, launch->buffer_count};
}

/// Tensors do not tell their addresses, but a kernel that reads nothing else shows one.
std::uint64_t allocation_of(const Standin& standin, const es::Tensor& tensor) {
  std::set<std::uint64_t> read;
  for (const StandinLaunch* launch : launches_of(standin, -tensor)) {
    for (const StandinBuffer& buffer : buffers_of(launch)) {
      if (buffer.loads.bytes > 0) read.insert(buffer.base);
    }
  }
  if (read.size() != 1) throw std::runtime_error("cannot tell which allocation holds an operand");
  return *read.begin();
}

}  // namespace

Counts count(const Standin& standin, const Statement& statement) {
  std::set<std::uint64_t> cached;
  for (const es::Tensor& tensor : statement.cached) cached.insert(allocation_of(standin, tensor));

  Counts counts{.compulsory_bytes = 2 * statement.input.feats().nbytes()};
  if (statement.weight.defined()) counts.compulsory_bytes += statement.weight.nbytes();

  es::eval(statement.build());
  for (const StandinLaunch* launch : launches_of(standin, statement.build())) {
    ++counts.launches;
    counts.shared_accesses += launch->shared_accesses;
    counts.bank_conflicts += launch->shared_conflicts;
    counts.instructions += launch->instructions;
    counts.mma_multiply_adds += launch->mma_multiply_adds;
    for (const StandinBuffer& buffer : buffers_of(launch)) {
      if (cached.contains(buffer.base)) continue;
      counts.loaded_sector_bytes += kSectorBytes * buffer.loads.sectors;
      counts.loaded_used_bytes += std::min(buffer.loads.bytes, kSectorBytes * buffer.loads.sectors);
      for (const StandinTraffic& traffic : {buffer.loads, buffer.stores, buffer.atomics}) {
        counts.requested_bytes += traffic.bytes;
        counts.sector_bytes += kSectorBytes * traffic.sectors;
        counts.used_bytes += std::min(traffic.bytes, kSectorBytes * traffic.sectors);
      }
    }
  }
  if (counts.requested_bytes < counts.compulsory_bytes) {
    throw std::runtime_error("fewer bytes were counted than the statement must move");
  }
  return counts;
}

}  // namespace bench
