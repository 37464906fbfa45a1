#include "autograd/pass.hpp"

#include <algorithm>
#include <numeric>

#include "autograd/derivatives.hpp"
#include "core/text.hpp"
#include "ops/lowering.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/execute.hpp"

namespace espalier::detail {

void Batch::add(Value& value, Device device) {
  if (!value || (value->as<ir::Input>() != nullptr && value->as<ir::Input>()->buffer)) return;
  if (value->size == 0) {
    value = ir::input(runtime::backend(device).allocate(0), value->dtype, 0);
    return;
  }
  auto known = std::ranges::find(by_device_, device, [](const auto& each) { return each.first; });
  if (known == by_device_.end()) known = by_device_.insert(known, {device, {}});
  known->second.push_back(&value);
}

void Batch::store() const {
  for (const auto& [device, values] : by_device_) {
    std::vector<ir::Request> requests;
    for (const Value* value : values)
      requests.push_back(ir::lone_request(**value, requests.size()));
    std::vector<BufferPtr> buffers(requests.size());
    runtime::execute(requests, device, buffers);
    const std::vector<Value> stored = ir::inputs_for(requests, buffers);
    for (std::size_t i = 0; i < values.size(); ++i) *values[i] = stored[i];
  }
}

BackwardPass::BackwardPass(std::vector<Found> wanted)
    : all_leaves_(wanted.empty()), found_(std::move(wanted)), finished_(found_.size()) {
  for (std::size_t i = 0; i < found_.size(); ++i) {
    places_.insert({{found_[i].edge.grad_fn->order, found_[i].edge.slot}, i});
  }
}

void BackwardPass::seed(const Value& value, const Value& gradient) {
  add(value->as<ir::Input>()->edge, ir::untracked(gradient));
}

void BackwardPass::add(const ir::Edge& edge, const Value& gradient) {
  const std::pair key{edge.grad_fn->order, edge.slot};
  const auto* leaf = dynamic_cast<const Leaf*>(edge.grad_fn.get());
  if (leaf != nullptr && all_leaves_ && !places_.contains(key)) {
    places_.insert({key, found_.size()});
    found_.push_back({edge, leaf->dtype});
    finished_.emplace_back();
  }
  for (auto [place, last] = places_.equal_range(key); place != last; ++place) {
    Value& total = found_[place->second].gradient;
    total = sum_of(total, gradient);
    const ir::Input* stored = total->as<ir::Input>();
    if (stored != nullptr && stored->buffer && stored->buffer->may_change())
      borrowed_.insert(stored->buffer);
    finished_[place->second] = ++clock_;
  }
  // A grad_fn that is no newer than the oldest wanted one cannot lead to any of them, so skip it.
  if (leaf != nullptr || (!all_leaves_ && key.first <= places_.begin()->first.first)) return;
  Pending& next = pending_[edge.grad_fn->order];
  next.grad_fn = edge.grad_fn;
  next.gradients.resize(edge.grad_fn->results);
  next.gradients[edge.slot] = sum_of(next.gradients[edge.slot], gradient);
}

bool BackwardPass::repeats_a_turn(const Tape& tape) {
  for (const Tape::Entry& entry : tape.entries) {
    const auto* given = std::get_if<ir::Input>(&entry.payload);
    if (given != nullptr && dynamic_cast<const Leaf*>(given->edge.grad_fn.get()) != nullptr)
      leaves_.insert(given->edge.grad_fn.get());
  }
  const auto [last, is_new] = leaves_by_form_.try_emplace(tape.form);
  return std::exchange(last->second, leaves_.size()) == leaves_.size() && !is_new;
}

void BackwardPass::flush() {
  // Evaluate in order of completion, so that each layer's output gradient can be freed before the
  // next layer's is computed.
  std::vector<std::size_t> order(found_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return finished_[i]; });
  Batch batch;
  for (const std::size_t i : order) {
    auto& [edge, dtype, gradient] = found_[i];
    if (gradient && pending_.empty()) gradient = converted(gradient, dtype);
    batch.add(gradient, edge.grad_fn->device);
  }
  for (auto& [unused, next] : pending_) {
    for (Value& gradient : next.gradients) batch.add(gradient, next.grad_fn->device);
  }
  batch.store();
  entries_ = 0;
}

void BackwardPass::separate() {
  std::vector<BufferPtr> buffers(borrowed_.begin(), borrowed_.end());
  const auto needs_own = [&](const Value& gradient) {
    return gradient && !shareable_.contains(gradient->as<ir::Input>()->buffer.get());
  };
  for (const Found& each : found_) {
    if (needs_own(each.gradient)) buffers.push_back(each.gradient->as<ir::Input>()->buffer);
  }
  runtime::copy_repeats(buffers);
  auto next = buffers.begin() + std::ssize(borrowed_);
  for (auto& [edge, dtype, gradient] : found_) {
    if (needs_own(gradient)) gradient = ir::input(*next++, gradient->dtype, gradient->size);
  }
}

std::vector<BackwardPass::Found> BackwardPass::run(bool retain) {
  const ir::GradMode plain(false);
  while (!pending_.empty()) {
    const std::shared_ptr<ir::GradFn> grad_fn = pending_.begin()->second.grad_fn;
    auto& history = static_cast<History&>(*grad_fn);
    const std::lock_guard lock(history.mutex);
    if (history.forgotten) {
      fail("backward",
           "an earlier pass freed what these statements saved: give that one retain_graph, or "
           "detach the tensors that are used again");
    }
    const auto* opaque = dynamic_cast<const Opaque*>(&history);
    std::optional<Derivative> derivative;
    if (opaque != nullptr) {
      Value& gradient = pending_.begin()->second.gradients.front();
      gradient = converted(gradient, opaque->dtype);
      flush();
    } else {
      // Each turn of a loop gets a program of its own, so that no kernel depends on their number.
      // A long program is cut too, since it frees none of its saved tensors before it ends.
      constexpr std::size_t kMostEntries = 384;
      const auto& tape = static_cast<const Tape&>(history);
      derivative.emplace(tape);
      if (repeats_a_turn(tape) || derivative->has_loop() || entries_ > kMostEntries) flush();
      entries_ += tape.entries.size();
    }
    const Pending next = std::move(pending_.extract(pending_.begin()).mapped());
    if (opaque != nullptr) {
      met_dead_end_ |= next.gradients.front()->size == 0;
      for (const Opaque::Flow& flow : (*opaque->backward)(next.gradients.front()))
        seed(flow.value, flow.gradient);
    } else {
      derivative->run(next.gradients,
                      [&](const ir::Edge& edge, const Value& gradient) { add(edge, gradient); });
      met_dead_end_ |= derivative->met_dead_end();
      met_loss_scale_ |= derivative->met_loss_scale();
    }
    if (!retain) history.forget();
  }
  flush();
  separate();
  return std::move(found_);
}

}  // namespace espalier::detail
