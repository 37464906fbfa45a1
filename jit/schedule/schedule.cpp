// The pass, its kernels and their results.
#include <algorithm>

#include "schedule/chain.hpp"
#include "schedule/scheduler.hpp"

namespace espalier::detail::schedule {

Scheduler::Scheduler(const Program& program, const Target& target, std::vector<i64> open)
    : program_(program),
      target_(target),
      open_(std::move(open)),
      summaries_(program.steps.size()),
      home_(program.steps.size(), -1),
      last_reader_(program.steps.size(), -1),
      output_of_(program.steps.size()) {
  for (const Output& output : program.outputs) {
    if (output_of_[output.step] == nullptr) output_of_[output.step] = &output;
  }
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    for (const int operand : operands(step)) {
      if (operand >= 0) last_reader_[operand] = step;
    }
  }
  find_anchors();
}

void Scheduler::find_anchors() {
  for (int step = 0; step < std::ssize(program_.steps); ++step) {
    const Fusion alone{.anchor = step, .open = open_};
    const KernelSpec spec{program_, alone, target_};
    const KernelTemplate* family = find_template(spec);
    if (family == nullptr) continue;
    Anchor& anchor = anchors_[step] = {family, {}, family->result(spec)};
    for (const int operand : operands(step)) {
      const int index = int(anchor.operands.size());
      anchor.operands.push_back(operand >= 0 ? family->operand(spec, index) : OperandUse());
      anchor_reads_.insert({operand, {step, anchor.operands.back()}});
    }
  }
}

std::vector<Fusion> Scheduler::run() {
  for (; current_ < std::ssize(program_.steps); ++current_) {
    if (program_.node(current_).as<Input>() == nullptr) place(current_);
  }
  place_outputs();
  for (int kernel = 0; kernel < std::ssize(kernels_); ++kernel) close(kernel);
  std::vector<Fusion> fusions;
  for (const int kernel : order_) {
    Fusion& fusion = fusions.emplace_back(std::move(kernels_[kernel].fusion));
    fusion.open = open_;
    list_steps(program_, fusion, [&](int step) {
      return home_[step] < 0 ? in_memory(step)
                             : kernels_[home_[step]].place < kernels_[kernel].place;
    });
  }
  return fusions;
}

bool Scheduler::in_memory(int step) const {
  if (const auto* stored = program_.node(step).as<Input>()) return stored->buffer != nullptr;
  return home_[step] >= 0 && kernels_[home_[step]].closed();
}

Scheduler::Summary Scheduler::summary(int step) const {
  if (step >= 0 && !in_memory(step)) return summaries_[step];
  return {.after = step >= 0 && home_[step] >= 0 ? kernels_[home_[step]].place : -1};
}

int Scheduler::open_kernel() {
  kernels_.emplace_back();
  return static_cast<int>(kernels_.size()) - 1;
}

void Scheduler::close(int kernel) {
  if (kernels_[kernel].closed()) return;
  kernels_[kernel].place = static_cast<int>(order_.size());
  order_.push_back(kernel);
}

void Scheduler::write(int step, int kernel, i64 width, Reason reason) {
  home_[step] = kernel;
  kernels_[kernel].fusion.results.push_back({step, width, std::move(reason)});
}

void Scheduler::materialize(int step, Reason reason) {
  if (step < 0 || in_memory(step)) return;
  const int owner = summaries_[step].owner;
  const int kernel = owner >= 0 ? owner : open_kernel();
  write(step, kernel, summaries_[step].width, std::move(reason));
  close(kernel);
}

void Scheduler::place_outputs() {
  std::vector<int> shared(program_.outputs.size(), -1);
  for (const bool owned : {true, false}) {
    for (const Output& output : program_.outputs) {
      const Summary result = summary(output.step);
      if (in_memory(output.step) || home_[output.step] >= 0) continue;
      if ((result.owner >= 0) != owned) continue;
      const bool fits = result.width == 0 || result.width == output.width;
      int& peer = shared[output.peer];
      int kernel = result.owner;
      if (kernel < 0) {
        const bool room = peer >= 0 && size_with(peer, output.step) <= kMaxKernelSize;
        kernel = fits && room ? peer : open_kernel();
      }
      write(output.step, kernel, result.width, {});
      const ResultUse& held = kernels_[kernel].anchor;
      if (fits && !kernels_[kernel].closed() && held.width <= held.widest_row) peer = kernel;
    }
  }
  for (Kernel& kernel : kernels_) settle_widths(kernel.fusion.results);
}

void Scheduler::settle_widths(std::vector<Fusion::Result>& results) const {
  const auto width_of = [&](const Fusion::Result& result) {
    if (result.width != 0) return result.width;
    const Output* output = output_of_[result.step];
    return output != nullptr ? output->width : 0;
  };
  const auto flat = [&](const Fusion::Result& result) {
    return result.width == 0 && width_of(result) == width_of(results.front());
  };
  if (std::all_of(results.begin(), results.end(), flat)) return;
  for (Fusion::Result& result : results) result.width = width_of(result);
}

std::vector<Fusion> make_fusions(const Program& program, const Target& target,
                                 const std::vector<i64>& open) {
  // Open extents count as large, so that all sizes have one schedule. But the bits must be those of
  // the schedule for the true size. Storing a value can change them if it rounds to a half type, or
  // on a GPU, where a kernel's template decides how threads share a row.
  const auto is_half = [](const Step& step) {
    return is_floating(step.node->dtype) && step.node->dtype != float32;
  };
  const bool exact = !target.cuda && std::ranges::none_of(program.steps, is_half);
  std::vector<Fusion> fusions = Scheduler(program, target, exact ? open : std::vector<i64>()).run();
  chain_kernels(program, target, fusions);
  for (Fusion& fusion : fusions) {
    const KernelSpec spec{program, fusion, target};
    fusion.open = open;
    if (!open.empty() && !find_template(spec)->takes_open_extents(spec)) fusion.open.clear();
  }
  return fusions;
}

}  // namespace espalier::detail::schedule
