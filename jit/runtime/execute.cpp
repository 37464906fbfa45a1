#include "runtime/execute.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "cpu/last_cache.hpp"
#include "runtime/batch.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/dry_run.hpp"
#include "runtime/products.hpp"
#include "runtime/remember.hpp"
#include "runtime/stowed_weight.hpp"
#include "runtime/timed.hpp"
#include "runtime/tuner.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail::runtime {
namespace {

thread_local constinit const LaunchObserver::Visit* observing = nullptr;

const BufferPtr* given_buffer(const Program& program, int step) {
  const Input* stored = program.node(step).as<Input>();
  return stored != nullptr && stored->buffer ? &stored->buffer : nullptr;
}

/// One run of a plan.
class Execution final : public codegen::Launch {
 public:
  Execution(const Program& program, Device device, std::pmr::memory_resource* memory)
      : program_(program),
        device_(device),
        backend_(backend(device)),
        buffers_(program.steps.size(), memory),
        substitutes_(memory),
        arguments_(memory),
        uses_(memory) {
    if (substitute_input == nullptr) return;
    substitutes_.resize(program.steps.size());
    for (int step = 0; step < std::ssize(substitutes_); ++step) {
      if (const BufferPtr* stored = given_buffer(program, step))
        substitutes_[step] = substitute_input(*stored, program.node(step).dtype);
    }
  }

  void run(const Plan& plan) {
    for (const Plan::Launch& launch : plan.launches) run(launch);
  }

  /// Runs the plan, and makes held nodes remember what they can still use.
  void run_and_remember(const Plan& plan) {
    kept_ = worth_remembering(program_, plan.stored);
    run(plan);
    std::vector<BufferPtr> kept(kept_.size());
    for (std::size_t step = 0; step < kept.size(); ++step) {
      if (kept_[step]) kept[step] = buffers_[step];
    }
    remember(program_, kept);
  }

  /// Adds the launch's call to `batch` if that is given, and then frees nothing.
  void run(const Plan::Launch& launch, Batch* batch = nullptr) {
    if (launch.calls) {
      call_function(launch.first_result);
    } else {
      const i64 rows = program_.node(launch.first_result).size / launch.width;
      const auto trial = [this, rows](const Routine& routine) { call(routine, rows); };
      const Routine* other =
          launch.tuner && rows > 0 ? launch.tuner->choose(program_, rows, trial) : nullptr;
      call(other != nullptr ? *other : launch.routine, rows, batch);
    }
    if (batch != nullptr) return;
    for (const int step : launch.frees) {
      if (kept_.empty() || !kept_[step]) buffers_[step].reset();
    }
  }

  void collect(std::span<BufferPtr> results) const {
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = result(program_.outputs[i].step);
  }

  /// Makes the step's kernel write directly into `destination`.
  void direct(int step, const BufferPtr& destination) {
    buffers_[step] = passing_view(destination);
  }

  const BufferPtr& result(int step) const {
    const BufferPtr* stored = given(step);
    return stored != nullptr ? *stored : buffers_[step];
  }

 private:
  /// An Input's buffer, or null.
  const BufferPtr* given(int step) const {
    const BufferPtr* stored = given_buffer(program_, step);
    return stored == nullptr || substitutes_.empty() ? stored : &substitutes_[step];
  }

  /// The buffer that kernels read for a step. An input that may change is read through
  /// `current_view`.
  const BufferPtr& buffer(int step) {
    const BufferPtr* stored = given(step);
    if (stored == nullptr) return buffers_[step];
    if (!(*stored)->may_change()) return *stored;
    if (!buffers_[step]) buffers_[step] = current_view(*stored, program_.node(step).dtype);
    return buffers_[step];
  }

  void call_function(int step) {
    std::vector<BufferPtr> operands;
    for (const int operand : program_.steps[step].operands) operands.push_back(buffer(operand));
    buffers_[step] = program_.node(step).as<Call>()->function->run(operands);
  }

  void call(const Routine& routine, i64 rows, Batch* batch = nullptr) {
    templates::LaunchShape shape = routine.shape;
    routine_ = &routine;
    k_splits_ = split_tiles(device_, routine.split, shape.blocks(rows));
    shape.column_blocks *= k_splits_.count;
    uses_.clear();
    uses_.reserve(routine.bindings.size());
    bytes_used_ = 0;
    arguments_.resize(ceil_div(routine.argument_bytes, sizeof(ArgumentLine)));
    std::byte* const arguments = arguments_.front().bytes;
    std::memcpy(arguments, &rows, sizeof rows);
    for (const codegen::Binding& binding : routine.bindings)
      binding.kind->bind(*this, program_.node(binding.step), binding, arguments);

    const i64 spare = shape.ragged < 0 ? 0 : program_.node(shape.ragged).as<Attend>()->own().count;
    if (rows == 0) return;
    if (observing != nullptr) (*observing)(program_, routine);
    if (batch != nullptr)
      return batch->add(std::as_bytes(std::span(arguments_)), uses_, rows, bytes_used_);
    const Timed timed(device_, routine.name, bytes_used_);
    routine.kernel->launch(arguments, uses_, rows + spare * shape.rows, shape);
    k_splits_ = {};
  }

  const Buffer& input(int step) override { return *buffer(step); }

  const Buffer& output(int step) override {
    const Node& node = program_.node(step);
    if (!buffers_[step]) buffers_[step] = backend_.allocate(node.size * size_of(node.dtype));
    return *buffers_[step];
  }

  const Buffer& packed_weight(int step, int packing) override {
    const int weight = program_.steps[step].operands[1];
    const DType dtype = program_.node(weight).dtype;
    const GatherGemm& gemm = *program_.node(step).as<GatherGemm>();
    const Buffer& values = *buffer(weight);
    if (values.is_stowed) {
      return *stowed_.emplace_back(
          static_cast<const StowedWeight&>(values).packed(gemm, routine_->packings[packing]));
    }
    const Building::Exemption packed_each_time(values.may_change());
    return runtime::packed_weight(values, dtype, gemm, routine_->packings[packing]);
  }

  bool bypasses_cache(int step) override {
    std::size_t bytes = 0;
    for (const codegen::Binding& binding : routine_->bindings) {
      if (binding.kind == &codegen::args::output) bytes += output(binding.step).bytes;
    }
    return cpu::bypasses_cache(output(step), bytes);
  }

  const codegen::KSplits& k_splits() const override { return k_splits_; }

  const codegen::KSplits& own_splits(i64 partials, i64 arrivals) override {
    return k_splits_ = {1, partials > 0 ? allocate<float>(device_, partials) : nullptr,
                        backend_.zeroed_counters(arrivals)};
  }

  void* use(const Buffer* used, bool written) override {
    if (used == nullptr) return nullptr;
    uses_.push_back({used->data, written});
    bytes_used_ += used->bytes;
    return used->data;
  }

  /// It has the strictest alignment that an argument may need, which is a TMA descriptor's.
  struct alignas(64) ArgumentLine {
    std::byte bytes[64];
  };

  const Program& program_;
  Device device_;
  backend::Backend& backend_;
  std::pmr::vector<BufferPtr> buffers_;
  /// What `substitute_input` gave for each Input. Empty if there is no such function.
  std::pmr::vector<BufferPtr> substitutes_;
  /// The steps whose buffers will be remembered; empty if there are none.
  std::vector<bool> kept_;
  /// The packed weights that were taken from a `StowedWeight`.
  std::vector<BufferPtr> stowed_;

  // The launch that is being prepared.
  const Routine* routine_ = nullptr;
  codegen::KSplits k_splits_;
  std::pmr::vector<ArgumentLine> arguments_;
  std::pmr::vector<BufferUse> uses_;
  std::size_t bytes_used_ = 0;
};

bool reads_from(const Program& program, const Buffer& memory) {
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const BufferPtr* stored = given_buffer(program, step);
    if (stored != nullptr && overlap(**stored, memory)) return true;
  }
  return false;
}

void run_requests(std::span<const Request> requests, Device device, std::span<BufferPtr> results,
                  Program::Recall recall) {
  std::byte stack[8192];  // A statement of ordinary size needs no other memory.
  std::pmr::monotonic_buffer_resource memory(stack, sizeof stack, std::pmr::new_delete_resource());
  const Program program(requests, &memory, recall);
  if (const DryRun* dry = DryRun::active(); dry != nullptr && !dry->visit(program)) {
    std::ranges::transform(requests, results.begin(), [&](const Request& request) {
      return backend(device).allocate(request.node->size * size_of(request.node->dtype));
    });
    return;
  }
  const std::shared_ptr<const Plan> plan = plan_for(program, device);
  Execution execution(program, device, &memory);
  const auto is_tracked = [](const Request& request) { return request.node->tracked; };
  if (!program.held.empty() && recall == Program::Recall::untracked && can_remember(device) &&
      std::ranges::none_of(requests, is_tracked)) {
    execution.run_and_remember(*plan);
  } else {
    execution.run(*plan);
  }
  execution.collect(results);
}

}  // namespace

LaunchObserver::LaunchObserver(Visit visit)
    : visit_(std::move(visit)), outer_(std::exchange(observing, &visit_)) {}

LaunchObserver::~LaunchObserver() { observing = outer_; }

bool can_remember(Device device) {
  return remembering_allowed.load(std::memory_order_relaxed) && substitute_input == nullptr &&
         DryRun::active() == nullptr && !is_capturing(device);
}

void execute(std::span<const Request> requests, Device device, std::span<BufferPtr> results) {
  run_requests(requests, device, results, Program::Recall::untracked);
}

void execute_for_tape(std::span<const Request> requests, Device device,
                      std::span<BufferPtr> results) {
  run_requests(requests, device, results,
               can_remember(device) ? Program::Recall::all : Program::Recall::untracked);
}

void execute_each(std::span<const Statement> statements, Device device) {
  // A captured graph could not upload a batch's table.
  if (!device.is_cuda() || is_capturing(device) || DryRun::active() != nullptr) {
    for (const auto& [requests, results] : statements) execute(requests, device, results);
    return;
  }
  std::pmr::monotonic_buffer_resource memory(std::pmr::new_delete_resource());
  std::deque<Program> programs;
  std::deque<Execution> executions;
  std::vector<std::pair<std::shared_ptr<const Plan>, std::vector<std::size_t>>> by_plan;
  for (const Statement& statement : statements) {
    const std::shared_ptr<const Plan> plan =
        plan_for(programs.emplace_back(statement.requests, &memory), device);
    auto same = std::ranges::find(by_plan, plan, [](const auto& entry) { return entry.first; });
    if (same == by_plan.end()) same = by_plan.insert(same, {plan, {}});
    same->second.push_back(executions.size());
    executions.emplace_back(programs.back(), device, &memory);
  }
  for (const auto& [plan, members] : by_plan) {
    for (const Plan::Launch& launch : plan->launches) {
      Batch batch(launch.routine);
      const bool shared = launch.batch_kernel && members.size() > 1;
      for (const std::size_t i : members) executions[i].run(launch, shared ? &batch : nullptr);
      if (shared) batch.launch(launch.batch_kernel->get(programs[members.front()], device), device);
    }
  }
  for (std::size_t i = 0; i < statements.size(); ++i) executions[i].collect(statements[i].results);
}

void execute_into(std::span<const Request> requests, Device device,
                  std::span<const BufferPtr> destinations) {
  std::pmr::monotonic_buffer_resource memory(std::pmr::new_delete_resource());
  const Program program(requests, &memory);
  Execution execution(program, device, &memory);
  // Write directly only into a destination that the program does not read. A kernel's blocks run in
  // any order, so one could overwrite what another has yet to read.
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (is_aligned(*destinations[i], requests[i].node->dtype) &&
        !reads_from(program, *destinations[i])) {
      execution.direct(program.outputs[i].step, destinations[i]);
    }
  }
  execution.run(*plan_for(program, device));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Buffer& result = *execution.result(program.outputs[i].step);
    const Buffer& destination = *destinations[i];
    if (result.data != destination.data)
      copy_bytes(device, destination.data, result.data,
                 requests[i].node->size * size_of(requests[i].node->dtype));
  }
}

BufferPtr execute(const Value& value, Device device) {
  if (value->size == 0) return backend(device).allocate(0);
  const Request request{value.get(), value->size, 1};
  BufferPtr result;
  execute({&request, 1}, device, {&result, 1});
  return result;
}

}  // namespace espalier::detail::runtime
