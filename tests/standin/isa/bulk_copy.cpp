// cp.async.bulk, plain and with a tensor map (TMA). The bytes move at once, but nothing may touch
// them before it has waited for the load's mbarrier or the store's group.
//
// The operands are the shared address, the global address or the map, the mbarrier, and then the
// size or the coordinates.
#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "fault.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"
#include "machine/tensor_map.hpp"

namespace standin {
namespace {

constexpr uint32_t kChunk = 16;

Pipelines::BulkStores& stores_of(Warp& warp) {
  Pipelines& state = *warp.block.pipelines;
  if (!state.bulk_stores.contains(warp.thread()))
    state.bulk_stores.emplace(warp.thread(),
                              Pipelines::BulkStores{state.clocks.new_agent(AgentKind::BulkStore)});
  return state.bulk_stores.at(warp.thread());
}

void require_alignment(const char* what, uint64_t value, unsigned alignment) {
  if (value % alignment != 0)
    fail(check::misaligned, "%s 0x%" PRIx64 " is no multiple of %u", what, value, alignment);
}

/// One thread's copy, a row at a time.
class Transfer {
 public:
  Transfer(Warp& warp, const Step& step)
      : block_(warp.block), thread_(warp.thread()), loads_(step.access == Access::Load) {
    if (loads_)
      barrier_ = &block_.pipelines->barriers.at(warp.get(step.operands[2], warp.lane), thread_);
    agent_ = loads_ ? barrier_->agent() : stores_of(warp).agent;
  }

  /// Only the row's bytes from `first` up to `last` are in the tensor, starting at `global`. A load
  /// makes the others zero, and a store leaves them out.
  void copy_row(uint32_t shared, uint32_t bytes, uint32_t swizzle, uint64_t global, uint32_t first,
                uint32_t last) {
    std::byte* data = first < last
                          ? block_.global.resolve_range(global, last - first, block_.launch.device,
                                                        loads_ ? Access::Load : Access::Store)
                          : nullptr;
    for (uint32_t at = 0; at < bytes; at += kChunk) {
      const uint32_t from = std::max(at, first), to = std::min(at + kChunk, last);
      if (!loads_ && from >= to) continue;
      std::byte* chunk = block_.shared.async_chunk(swizzled(shared + at, swizzle),
                                                   {agent_, loads_, {&thread_, 1}});
      if (loads_) std::memset(chunk, 0, kChunk);
      if (from >= to) continue;
      std::byte *near = chunk + (from - at), *far = data + (from - first);
      std::memcpy(loads_ ? near : far, loads_ ? far : near, to - from);
    }
    bytes_ += bytes;
  }

  void finish() {
    if (loads_) barrier_->complete_copies(bytes_);
  }

 private:
  Block& block_;
  int thread_, agent_;
  bool loads_;
  MBarrier* barrier_ = nullptr;
  uint32_t bytes_ = 0;
};

void copy_bytes(Warp& warp, const Step& step, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    warp.lane = lane;
    const uint32_t shared = warp.get(step.operands[0], lane),
                   bytes = warp.get(step.operands[3], lane);
    const uint64_t global = warp.get(step.operands[1], lane);
    require_alignment("the shared address", shared, kChunk);
    require_alignment("the global address", global, kChunk);
    require_alignment("the size", bytes, kChunk);
    Transfer transfer(warp, step);
    transfer.copy_row(shared, bytes, kChunk, global, 0, bytes);
    transfer.finish();
  });
}

TensorMap read_map(Warp& warp, uint64_t address) {
  require_alignment("the tensor map's address", address, 64);
  const std::vector<std::byte>& parameters = warp.block.launch.parameters;
  TensorMap map;
  if (const uint64_t offset = address - kParamWindow;
      offset < parameters.size() && offset + sizeof map <= parameters.size()) {
    std::memcpy(&map, &parameters[offset], sizeof map);
  } else if (address < kFirstSlot) {
    fail(check::bad_operand,
         "a tensor map must be a __grid_constant__ parameter, or in global memory");
  } else {
    const Allocation& holder = warp.block.global.holder(address, sizeof map);
    std::memcpy(&map, &holder.data[address - holder.base], sizeof map);
  }
  if (map.magic != TensorMap::kMagic) fail(check::bad_operand, "this is no encoded tensor map");
  return map;
}

void copy_box(Warp& warp, const Step& step, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    warp.lane = lane;
    const TensorMap map = read_map(warp, warp.get(step.operands[1], lane));
    if (map.rank != step.count)
      fail(check::bad_operand, "%u coordinates for a tensor map of rank %u", step.count, map.rank);
    const auto corner = [&](int dim) {
      return int64_t(int32_t(warp.get(step.operands[3 + dim], lane)));
    };
    const uint32_t shared = warp.get(step.operands[0], lane),
                   row_bytes = map.box[0] * map.element_bytes;
    require_alignment("the shared address", shared, 128);
    require_alignment("the box's offset in its row", corner(0) * map.element_bytes, kChunk);

    const int64_t first = std::clamp<int64_t>(-corner(0), 0, map.box[0]);
    const int64_t last = std::clamp<int64_t>(int64_t(map.sizes[0]) - corner(0), first, map.box[0]);
    uint32_t rows = 1;
    for (int dim = 1; dim < map.rank; ++dim) rows *= map.box[dim];
    Transfer transfer(warp, step);
    for (uint32_t row = 0; row < rows; ++row) {
      uint64_t global = map.address + (corner(0) + first) * map.element_bytes;
      bool inside = true;
      for (uint32_t dim = 1, rest = row; dim < map.rank; rest /= map.box[dim++]) {
        const uint64_t coordinate = corner(int(dim)) + rest % map.box[dim];
        inside &= coordinate < map.sizes[dim];
        global += coordinate * map.strides[dim];
      }
      transfer.copy_row(shared + row * row_bytes, row_bytes, map.swizzle_bytes, global,
                        first * map.element_bytes, (inside ? last : first) * map.element_bytes);
    }
    transfer.finish();
  });
}

void commit_stores(Warp& warp, const Step&, Mask lanes) {
  Pipelines& state = *warp.block.pipelines;
  for_lanes(lanes, [&](int lane) {
    const auto found = state.bulk_stores.find(warp.index * kLanes + lane);
    if (found != state.bulk_stores.end()) found->second.groups.commit(state.clocks.tick());
  });
}

void await_stores(Warp& warp, const Step& step, Mask lanes) {
  Pipelines& state = *warp.block.pipelines;
  for_lanes(lanes, [&](int lane) {
    const auto found = state.bulk_stores.find(warp.index * kLanes + lane);
    if (found == state.bulk_stores.end()) return;
    auto& [agent, groups] = found->second;
    state.clocks.await(warp.index, lane_bit(lane), agent, groups.await(step.target));
  });
}

/// An address with its displacement added.
Operand whole_address(Decoder& d, size_t index, Space space) {
  const auto [base, displacement] = d.address(index, space, kChunk);
  if (displacement == 0) return base;
  const Operand offset = d.constant(displacement, base.wide);
  return base.wide ? compute(
                         d, [](uint64_t a, uint64_t b) { return a + b; }, base, offset)
                   : compute(
                         d, [](uint32_t a, uint32_t b) { return a + b; }, base, offset);
}

}  // namespace

void decode_bulk_copy(Decoder& d) {
  d.needs(90);
  d.uses_pipelines();
  if (d.take("commit_group")) return void(d.emit(commit_stores));
  if (d.take("wait_group")) {
    d.take("read");
    d.emit(await_stores).target = d.literal(0);
    return;
  }
  const bool has_map = d.take("tensor"), loads = d.take_space() == Space::Shared;
  if (d.take_space() != (loads ? Space::Global : Space::Shared)) d.unsupported();
  d.require(loads ? "mbarrier::complete_tx::bytes" : "bulk_group");
  d.take("L2::cache_hint");

  std::vector<Operand> operands{
      whole_address(d, loads ? 0 : 1, Space::Shared),
      whole_address(d, loads ? 1 : 0, Space::Global),
      loads ? whole_address(d, has_map ? 2 : 3, Space::Shared) : Operand{}};
  if (has_map) {
    d.take("tile");
    const std::vector<Argument>& coordinates = d.argument(loads ? 1 : 0).items;
    d.require(std::to_string(coordinates.size()) + "d");
    for (const Argument& each : coordinates) operands.push_back(d.source(each, type_of<int>()));
  } else {
    operands.push_back(d.source<uint32_t>(2));
  }
  Step& step = d.emit(has_map ? copy_box : copy_bytes);
  std::ranges::copy(operands, step.operands.begin());
  step.access = loads ? Access::Load : Access::Store;
  step.count = operands.size() - 3;
}

}  // namespace standin
