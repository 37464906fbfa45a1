// One GPU's memory and stream state. All work that the library queues on a stream goes through
// here.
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

  /// Calls `queue(stream)` to queue work that may read or write any memory that `words` points
  /// into. `doing` describes the work in error messages. During a capture, the graph keeps that
  /// memory alive and keeps `kernel` loaded.
  template <class Queue>
  void submit(std::string_view doing, BufferUses buffers, const Queue& queue,
              const backend::Kernel* kernel = nullptr) {
    const CurrentContext current(context);
    const ChosenStream chosen = chosen_stream(device);
    const auto checked = [&] { driver().check(queue(chosen.handle), doing); };
    const std::shared_ptr<Capture> capture = captures.of(chosen.handle);
    if (!capture) return order.submit(chosen, buffers, checked);
    if (Building::under_way()) {
      fail("capture", doing,
           " builds a map, a packed weight or the like, which would be empty "
           "until a replay; run the same work once before capturing it");
    }
    std::vector<Loans::Owner> owners = loans.owners_of(buffers);
    if (kernel != nullptr) owners.push_back(kernel->shared_from_this());
    capture->hold(order.settle(buffers), owners);
    checked();
  }

  /// Makes the current stream wait for earlier uses of `data`, and records a new use, with no
  /// launch.
  void touch(const void* data) {
    submit("sharing memory", std::array{BufferUse{data}}, [](Driver::Handle) { return 0; });
  }

  /// Frees what finished work and destroyed graphs were keeping alive. That runs the host program's
  /// deleters, which may take locks or free memory, so it is skipped inside a `Building` scope. The
  /// current stream must not be capturing.
  void collect() {
    if (Building::under_way()) return;
    Captures::collect();
    loans.collect();
  }

  /// Throws if the current stream is being captured. The capture stays valid.
  void refuse_capture(std::string_view what) {
    if (captures.of(stream())) fail("capture", what, " cannot be part of a CUDA graph");
  }
};

}  // namespace espalier::detail::cuda
