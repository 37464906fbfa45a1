#include "runtime/execute.hpp"

#include "espalier/core/config.hpp"
#include "runtime/devices.hpp"
#include "runtime/products.hpp"
#include "runtime/tuner.hpp"

namespace espalier::detail {
namespace {

/// One run of a plan.
class Execution {
 public:
  Execution(const Program& program, Device device, std::pmr::memory_resource* memory)
      : program_(program),
        device_(device),
        backend_(backend(device)),
        buffers_(program.steps.size(), memory),
        arguments_(memory) {}

  void run(const Plan::Launch& launch) {
    const i64 rows = program_.node(launch.first_result).size / launch.width;
    if (launch.tuner && rows > 0 && config::tuning()) {
      const auto trial = [&](const Routine& routine) { call(routine, rows); };
      call(launch.tuner->choose(program_, rows, trial), rows);
    } else {
      call(launch.routine, rows);
    }
    for (const int step : launch.frees) buffers_[step].reset();
  }

  const BufferPtr& buffer(int step) const {
    const Input* stored = program_.node(step).as<Input>();
    return stored != nullptr && stored->buffer ? stored->buffer : buffers_[step];
  }

 private:
  void call(const Routine& routine, i64 rows) {
    Blocking blocking = routine.blocking;
    const Shares shares = share_tiles(device_, routine.split, blocking.blocks(rows));
    blocking.splits *= shares.count;
    arguments_.resize(routine.bindings.size() + 1);
    u64* next = arguments_.data();
    *next++ = rows;
    for (const Binding& binding : routine.bindings) {
      *next++ = argument(binding, routine, shares);
    }
    const i64 spare =
        blocking.ragged < 0 ? 0 : program_.node(blocking.ragged).as<Attend>()->own().count;
    if (rows > 0) routine.kernel->launch(arguments_.data(), rows + spare * blocking.rows, blocking);
  }

  u64 argument(const Binding& binding, const Routine& routine, const Shares& shares) {
    const Node& node = program_.node(binding.step);
    switch (binding.part) {
      case Binding::Part::output:
        buffers_[binding.step] = backend_.allocate(node.size * size_of(node.dtype));
        [[fallthrough]];
      case Binding::Part::input: return address(buffer(binding.step)->data);
      case Binding::Part::weight:
        return address(weight_of(binding.step, routine.packings[binding.index]).data);
      case Binding::Part::partials: return address(data_of<void>(shares.partials));
      case Binding::Part::arrivals: return address(data_of<void>(shares.arrivals));
      case Binding::Part::shares: return shares.count;
      default: return node_argument(node, binding);
    }
  }

  const Buffer& weight_of(int step, const Packing& packing) const {
    const int weight = program_.steps[step].operands[1];
    return packed_weight(*buffer(weight), program_.node(weight).dtype,
                         *program_.node(step).as<Contract>(), packing);
  }

  const Program& program_;
  Device device_;
  Backend& backend_;
  std::pmr::vector<BufferPtr> buffers_;
  std::pmr::vector<u64> arguments_;
};

}  // namespace

void execute(std::span<const Request> requests, Device device, std::span<BufferPtr> results) {
  std::byte stack[8192];  // A statement of ordinary size needs no other memory.
  std::pmr::monotonic_buffer_resource memory(stack, sizeof stack, std::pmr::new_delete_resource());
  const Program program(requests, &memory);
  const std::shared_ptr<const Plan> plan = plan_for(program, device);
  Execution execution(program, device, &memory);
  for (const Plan::Launch& launch : plan->launches) execution.run(launch);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = execution.buffer(program.outputs[i].step);
  }
}

BufferPtr execute(const Value& value, Device device) {
  if (value->size == 0) return backend(device).allocate(0);
  const Request request{value.get(), value->size, 1};
  BufferPtr result;
  execute({&request, 1}, device, {&result, 1});
  return result;
}

}  // namespace espalier::detail
