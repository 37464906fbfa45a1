// One GPU's memory and queues. All that the library gives a stream goes through here.
#pragma once

#include "backend/backend.hpp"
#include "cuda/capture.hpp"
#include "cuda/modules.hpp"
#include "cuda/staging.hpp"

namespace espalier::detail::cuda {

struct Gpu {
  Gpu(Device which, Driver::Handle primary_context) : device(which), context(primary_context) {}

  const Device device;
  const Driver::Handle context;
  StreamOrder order;
  DeviceMemory memory{device, context, order};
  Staging staging{order};
  Loans loans{context, order};
  Captures captures{context, memory};
  RetiredModules retired{order};

  Driver::Handle stream() const { return chosen_stream(device).handle; }

  /// Calls `queue(stream)`, whose work may read or write what `words` point into. `doing` names it
  /// in errors. A graph keeps the `kernel` that it runs loaded.
  template <class Queue>
  void submit(std::string_view doing, StreamOrder::Words words, const Queue& queue,
              const backend::Kernel* kernel = nullptr) {
    const CurrentContext current(context);
    const ChosenStream chosen = chosen_stream(device);
    const auto checked = [&] { driver().check(queue(chosen.handle), doing); };
    const std::shared_ptr<Capture> capture = captures.of(chosen.handle);
    if (!capture) return order.submit(chosen, words, checked);
    if (Building::under_way()) {
      fail("capture", doing,
           " builds a map, a packed weight or the like, which would be empty "
           "until a replay; run the same work once before capturing it");
    }
    std::vector<Loans::Owner> owners = loans.owners_of(words);
    if (kernel != nullptr) owners.push_back(kernel->shared_from_this());
    capture->hold(order.settle(words), owners);
    checked();
  }

  /// Orders the current stream as for work that uses `data`, and notes such a use.
  void touch(const void* data) {
    submit("sharing memory", {&data, sizeof data}, [](Driver::Handle) { return 0; });
  }

  /// Lets go of what finished work and dead graphs held. That runs the caller's deleters, which may
  /// take locks or free memory, so it is put off while a map or the like is being built.
  /// The current stream must not be in a capture.
  void collect() {
    if (Building::under_way()) return;
    Captures::collect();
    loans.collect();
  }

  /// Throws if the current stream is being captured, which stays valid.
  void refuse_capture(std::string_view what) {
    if (captures.of(stream())) fail("capture", what, " cannot be part of a CUDA graph");
  }
};

}  // namespace espalier::detail::cuda
