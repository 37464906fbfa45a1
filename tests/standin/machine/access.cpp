#include "machine/access.hpp"

#include <cinttypes>

#include "fault.hpp"
#include "machine/banks.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

void require_aligned(Warp& warp, const Request& request) {
  const Mask misaligned =
      request.lanes & lanes_where([&](int lane) {
        return (static_cast<uint32_t>(request.addresses[lane]) & (request.bytes - 1)) != 0;
      });
  if (misaligned == 0) return;
  warp.lane = std::countr_zero(misaligned);
  fail(check::misaligned, "%u bytes at 0x%" PRIx64, request.bytes, request.addresses[warp.lane]);
}

struct Resolver {
  Warp& warp;
  const Lanes<Payload>* payloads;
  Lanes<std::byte*>& bytes;
  Block& block = warp.block;

  void require_within(const Request& request, uint64_t size, const char* space) const {
    const Mask outside =
        request.lanes & lanes_where([&](int lane) {
          return request.addresses[lane] >= size || request.addresses[lane] + request.bytes > size;
        });
    if (outside == 0) return;
    warp.lane = std::countr_zero(outside);
    fail(check::out_of_bounds, "%u bytes at offset %" PRId64 " of %" PRIu64 " bytes of %s",
         request.bytes, static_cast<int64_t>(request.addresses[warp.lane]), size, space);
  }

  void local(const Request& request) const {
    require_within(request, block.launch.kernel->local_bytes, "local memory");
    for_lanes(request.lanes, [&](int lane) {
      bytes[lane] = block.local_memory(warp.index * kLanes + lane) + request.addresses[lane];
    });
  }

  void parameters(const Request& request) const {
    const std::vector<std::byte>& values = block.launch.parameters;
    warp.lane = std::countr_zero(request.lanes);
    if (writes(request.access)) fail(check::bad_operand, "store to a kernel's parameters");
    require_within(request, values.size(), "parameters");
    auto* first = const_cast<std::byte*>(values.data());
    for_lanes(request.lanes, [&](int lane) { bytes[lane] = first + request.addresses[lane]; });
  }

  void shared(Request& request) const {
    // Shared addresses have 32 bits, whatever register holds them.
    for (uint64_t& address : request.addresses) address &= UINT32_MAX;
    block.shared.resolve(request, warp.index, payloads, bytes, warp.lane);
    ++block.counts.shared_accesses;
    block.counts.shared_conflicts += bank_conflicts(request);
  }

  void generic(Request& request) const {
    for (const auto& [window, space] : {std::pair{kSharedWindow, Space::Shared},
                                        {kLocalWindow, Space::Local},
                                        {kParamWindow, Space::Param}}) {
      const uint64_t start = window;
      const Mask inside = request.lanes & lanes_where([&](int lane) {
                            return (request.addresses[lane] ^ start) >> kSlotBits == 0;
                          });
      if (inside == 0) continue;
      Request part = request;
      part.lanes = inside;
      for (uint64_t& address : part.addresses) address -= start;
      dispatch(space, part);
      request.lanes &= ~inside;
    }
    dispatch(Space::Global, request);
  }

  void dispatch(Space space, Request& request) const {
    switch (space) {
      case Space::Generic: return generic(request);
      case Space::Shared: return shared(request);
      case Space::Param: return parameters(request);
      case Space::Register: return local(request);
      case Space::Local:
        block.counts.local_bytes += uint64_t{request.bytes} * std::popcount(request.lanes);
        return local(request);
      default:
        block.global.resolve(request, block.launch.device, space == Space::Global, bytes,
                             warp.lane);
    }
  }
};

}  // namespace

Request make_request(Warp& warp, Operand base, int64_t displacement, Mask lanes, unsigned bytes,
                     Access access) {
  Request request;
  request.lanes = lanes;
  request.bytes = bytes;
  request.access = access;
  const auto add_to = [&](const auto& bases) {
    for (int lane = 0; lane < kLanes; ++lane) request.addresses[lane] = bases[lane] + displacement;
  };
  base.wide ? add_to(warp.wide(base)) : add_to(warp.narrow(base));
  require_aligned(warp, request);
  if (is_coherent(access) && reads(access)) warp.poll();
  return request;
}

Lanes<std::byte*> resolve(Warp& warp, Space space, Request& request,
                          const Lanes<Payload>* payloads) {
  Lanes<std::byte*> bytes;
  Resolver{warp, payloads, bytes}.dispatch(space, request);
  return bytes;
}

}  // namespace standin
