// The functions behind standin.h.
#include <cstdlib>
#include <string_view>

#include "driver/queue.hpp"

namespace standin {
namespace {

/// The driver, locked for as long as this lives.
class Locked {
 public:
  Driver* operator->() const { return &driver(); }

 private:
  std::lock_guard<std::mutex> lock_{driver().mutex};
};

void finish_everything(const Locked& state) {
  for (Context& context : state->contexts) finish(context);
}

void reset() {
  const Locked state;
  finish_everything(state);
  state->log.clear();
  state->totals = {};
}

size_t launch_count() {
  const Locked state;
  finish_everything(state);
  return state->log.size();
}

const StandinLaunch* launch(size_t index) {
  const Locked state;
  return index < state->log.size() ? &state->log[index]->counts : nullptr;
}

StandinTotals totals() {
  const Locked state;
  state->totals.live_bytes = state->memory.live_bytes();
  return state->totals;
}

bool take_fault(StandinFault* fault) {
  const Locked state;
  if (!state->last_fault) return false;
  if (fault) *fault = *state->last_fault;
  state->last_fault.reset();
  for (Context& context : state->contexts) {
    // Work that was queued behind the fault is dropped, not revived.
    if (context.sticky != CUDA_SUCCESS) finish(context);
    context.sticky = CUDA_SUCCESS;
  }
  return true;
}

void skip_blocks(uint64_t above, uint64_t last) {
  const Locked state;
  state->skipping = {above, last};
  state->memory.hollow = last != 0;
}

void skip_kernels(const char* pattern) {
  const Locked state;
  state->skipped_kernels.reset();
  if (pattern != nullptr) state->skipped_kernels.emplace(pattern);
  state->memory.hollow = pattern != nullptr;
}

constexpr Standin kControls{
    .reset = reset,
    .launch_count = launch_count,
    .launch = launch,
    .totals = totals,
    .fail_allocation = [](uint64_t n) { Locked()->allocations_to_failure = n; },
    .limit_memory = [](uint64_t bytes) { Locked()->memory_limit = bytes; },
    .shuffle = [](uint64_t seed) { Locked()->shuffle_seed = seed; },
    .take_fault = take_fault,
    .skip_blocks = skip_blocks,
    .skip_kernels = skip_kernels};

}  // namespace
}  // namespace standin

const Standin* espalier_standin() {
  const char* shown = std::getenv("ESPALIER_STANDIN_CONTROLS");
  return shown != nullptr && shown == std::string_view("0") ? nullptr : &standin::kControls;
}
