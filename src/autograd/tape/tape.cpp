// A value that the derivative needs is saved if the statement materialises it anyway, or if it
// comes from an anchor: a GEMM, attention or a reduction across rows. Every other value is
// recomputed from the saved ones, inside the backward kernels.
#include "autograd/tape/tape.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/dry_run.hpp"
#include "runtime/execute.hpp"
#include "runtime/remember.hpp"
#include "schedule/schedule.hpp"

namespace espalier::detail {
namespace {

constexpr std::size_t kMaxCachedSchedules = 4096;

constinit thread_local bool keeps_tapes = true;

/// Marks the steps that are saved if needed: stored inputs, materialised values and anchors.
std::vector<bool> find_kept(const ir::Program& program, const templates::Target& target) {
  std::vector<bool> kept(program.steps.size());
  for (const codegen::Fusion& fusion : schedule::make_fusions(program, target)) {
    for (const codegen::Fusion::Result& result : fusion.results) kept[result.step] = true;
  }
  for (std::size_t step = 0; step < kept.size(); ++step) {
    const ir::Node& node = program.node(int(step));
    const ir::Input* stored = node.as<ir::Input>();
    const bool cheap = node.as<ir::Map>() != nullptr || node.as<ir::Gather>() != nullptr ||
                       (node.as<ir::Reduce>() != nullptr && node.relation() == nullptr);
    if (stored != nullptr ? stored->buffer != nullptr : !cheap) kept[step] = true;
  }
  return kept;
}

std::vector<bool> kept_steps(const ir::Program& program, Device device) {
  if (const runtime::DryRun* dry = runtime::DryRun::active())
    return find_kept(program, dry->target);
  struct Known {
    std::vector<u64> key;
    Device device;
    std::vector<bool> kept;
  };
  struct Cache {
    ShortMutex mutex;
    std::unordered_map<u64, Known> known;
  };
  Cache& cache = never_destroyed([] { return new Cache; });
  const u64 hash = program.key_hash() + device.index();
  std::unique_lock lock(cache.mutex);
  if (const auto found = cache.known.find(hash); found != cache.known.end()) {
    const Known& known = found->second;
    if (known.device == device && std::ranges::equal(known.key, program.key)) return known.kept;
  }
  lock.unlock();
  Known known{{program.key.begin(), program.key.end()},
              device,
              find_kept(program, runtime::backend(device).target())};
  lock.lock();
  if (cache.known.size() == kMaxCachedSchedules) cache.known.clear();
  return cache.known.insert_or_assign(hash, std::move(known)).first->second.kept;
}

/// The bit of `reads_of` that stands for the node's own result.
constexpr unsigned kResultBit = 1u << 31;

/// Bit i is set if a node's derivative reads its operand i.
unsigned reads_of(const ir::Program& program, int step) {
  const ir::Node& node = program.node(step);
  const auto tracked = [&](int i) {
    const int operand = program.steps[step].operands[i];
    return operand >= 0 && program.node(operand).tracked;
  };
  if (const ir::Map* map = node.as<ir::Map>()) {
    unsigned reads = 0;
    for (int i = 0; i < map->op->arity; ++i) {
      const ScalarOp* derivative = map->op->derivatives[i];
      if (tracked(i) && derivative != nullptr) reads |= derivative->reads;
    }
    return reads;
  }
  if (const ir::Reduce* reduce = node.as<ir::Reduce>()) return unsigned(!reduce->is_sum());
  if (const ir::Call* called = node.as<ir::Call>()) {
    unsigned reads = 0;
    for (int i = 0; i < std::ssize(program.steps[step].operands); ++i) {
      if (const int saved = called->function->saved_for(i); tracked(i) && saved >= 0)
        reads |= 1u << saved;
    }
    return reads;
  }
  if (node.as<ir::GatherGemm>() != nullptr || node.as<ir::WeightGrad>() != nullptr)
    return unsigned(tracked(1)) | unsigned(tracked(0)) << 1;
  return node.as<ir::Attend>() != nullptr ? ~0u : 0;
}

std::vector<int> saved_steps(const ir::Program& program, Device device) {
  const std::vector<bool> kept = kept_steps(program, device);
  std::vector<bool> needed(kept.size()), reached(kept.size());
  for (const ir::Output& output : program.outputs) reached[output.step] = true;
  std::vector<int> saved;
  for (int step = int(kept.size()) - 1; step >= 0; --step) {
    const bool flows = reached[step] && program.node(step).tracked;
    const unsigned reads = flows ? reads_of(program, step) : 0;
    if ((reads & kResultBit) != 0) needed[step] = true;
    if (needed[step] && kept[step]) saved.push_back(step);
    for (int i = 0; i < std::ssize(program.steps[step].operands); ++i) {
      const int operand = program.steps[step].operands[i];
      if (operand < 0) continue;
      if (flows) reached[operand] = true;
      if ((i < 31 && (reads >> i & 1) != 0) || (needed[step] && !kept[step]))
        needed[operand] = true;
    }
  }
  return saved;
}

/// `buffers` has the program's outputs, and then the steps in `saved`. A later tape needs the same
/// steps, so with those it repeats no anchor.
void remember_saved(const ir::Program& program, const std::vector<int>& saved,
                    std::span<const BufferPtr> buffers) {
  std::vector<BufferPtr> by_step(program.steps.size());
  auto next = buffers.begin();
  for (const ir::Output& output : program.outputs) by_step[output.step] = *next++;
  for (const int step : saved) by_step[step] = *next++;
  std::vector<bool> wanted(by_step.size());
  std::transform(by_step.begin(), by_step.end(), wanted.begin(),
                 [](const BufferPtr& buffer) { return bool(buffer); });
  wanted = runtime::worth_remembering(program, wanted);
  for (std::size_t step = 0; step < by_step.size(); ++step) {
    if (!wanted[step]) by_step[step] = nullptr;
  }
  runtime::remember(program, by_step);
}

std::vector<Value> execute_unrecorded(std::span<const ir::Request> requests, Device device) {
  std::vector<BufferPtr> buffers(requests.size());
  runtime::execute(requests, device, buffers);
  runtime::copy_repeats(buffers);
  std::vector<Value> results = ir::inputs_for(requests, buffers);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!requests[i].node->tracked) continue;
    results[i] = without_derivative(
        results[i],
        "a tensor that a checkpointed function made, but did not return, has no derivative");
  }
  return results;
}

}  // namespace

TapeMode::TapeMode(bool enabled) : before_(std::exchange(keeps_tapes, enabled)) {}

TapeMode::~TapeMode() { keeps_tapes = before_; }

std::vector<Value> execute_and_record(std::span<const ir::Request> requests, Device device) {
  const ir::Program program(requests, std::pmr::new_delete_resource());
  Replay::statement(program, true);
  if (!keeps_tapes) return execute_unrecorded(requests, device);
  const std::vector<int> saved = saved_steps(program, device);
  std::vector<ir::Request> all(requests.begin(), requests.end());
  for (const int step : saved) all.push_back(ir::lone_request(program.node(step), all.size()));
  std::vector<BufferPtr> buffers(all.size());
  runtime::execute_for_tape(all, device, buffers);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    // An earlier result may have the same memory, and the host may write to either.
    if (runtime::remembers(*requests[i].node))
      buffers[i] = runtime::copy_of(*buffers[i], requests[i].node->dtype);
  }
  if (!program.held.empty() && runtime::can_remember(device))
    remember_saved(program, saved, buffers);
  runtime::copy_repeats(std::span(buffers).first(requests.size()));

  const auto tape = std::make_shared<Tape>(device, int(requests.size()));
  tape->form = program.key_hash();
  tape->entries.reserve(program.steps.size());
  for (const auto& [node, operands, relation] : program.steps) {
    tape->entries.push_back(
        {node->payload, operands, node->label, node->size, node->dtype, node->tracked});
    if (auto* stored = std::get_if<ir::Input>(&tape->entries.back().payload))
      *stored = {nullptr, stored->edge};
  }
  for (std::size_t i = 0; i < saved.size(); ++i) {
    Tape::Entry& entry = tape->entries[saved[i]];
    entry.saved = buffers[requests.size() + i];
    entry.version = {*entry.saved, entry.dtype};
  }
  std::vector<Value> results;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const ir::Node& node = *requests[i].node;
    tape->outputs.push_back(program.outputs[i].step);
    results.push_back(ir::input(buffers[i], node.dtype, node.size,
                                node.tracked ? ir::Edge{tape, int(i)} : ir::Edge{}));
  }
  return results;
}

}  // namespace espalier::detail
