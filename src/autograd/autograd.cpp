#include "espalier/autograd.hpp"

#include "autograd/derivatives.hpp"
#include "autograd/pass.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"
#include "runtime/devices.hpp"

namespace espalier {
namespace detail {
namespace {

void seed_outputs(std::string_view op, const Terms& outputs, const Terms& gradients,
                  BackwardPass& pass) {
  const std::size_t count = outputs.list.size();
  if (!gradients.list.empty() && gradients.list.size() != count) {
    fail(op, "there are ", count, " outputs and ", gradients.list.size(), " gradients");
  }
  std::vector<Arg> operands;
  std::vector<Value> seeds;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = count > 1 ? str("output ", i) : "the output";
    if (!outputs.list[i]) fail(op, name, " is undefined");
    const Term& output = *outputs.list[i];
    if (!output.value->tracked) {
      fail(op, name,
           " requires no gradient: it depends on no tensor or parameter that was given "
           "requires_grad_(), or was made under NoGrad");
    }
    const Term* given = gradients.list.empty() ? nullptr : gradients.list[i].get();
    if (given != nullptr) {
      check_gradient(op, name, output.type, given->type);
    } else if (output.value->size != 1) {
      fail(op, name, " has the shape ", output.type.shape,
           ", so it needs a gradient of that shape");
    }
    operands.emplace_back(output.type, output.value);
    seeds.push_back(given != nullptr ? given->value : constant(1, float32, 1));
  }
  const ir::GradMode tracking(true);
  std::vector<TermPtr> stored(count);
  evaluate(operands.data(), stored.data(), count);
  for (std::size_t i = 0; i < count; ++i) pass.seed(stored[i]->value, seeds[i]);
}

/// Adds each gradient to its leaf. If this throws, no leaf has changed.
void accumulate(std::vector<BackwardPass::Found> found, bool scaled) {
  // The old gradients are freed after the locks are released, because freeing borrowed memory can
  // call into the host program.
  std::vector<BufferPtr> replaced;
  replaced.reserve(found.size());
  const std::lock_guard lock(Leaf::gradients_mutex);
  Batch sums;
  for (BackwardPass::Found& each : found) {
    if (const BufferPtr& earlier = static_cast<Leaf&>(*each.edge.grad_fn).gradient) {
      if (earlier->exposure != Exposure::replayed) {
        runtime::refuse_capture(
            each.edge.grad_fn->device,
            "adding to a gradient from before the capture, which replays would not "
            "accumulate (call zero_grad first),");
      }
      each.gradient = sum_of(ir::input(earlier, each.dtype, each.gradient->size), each.gradient);
      sums.add(each.gradient, each.edge.grad_fn->device);
    }
  }
  sums.store();
  const NoFork all_or_none;
  for (const auto& [edge, dtype, gradient] : found) {
    Leaf& leaf = static_cast<Leaf&>(*edge.grad_fn);
    replaced.push_back(std::exchange(leaf.gradient, gradient->as<ir::Input>()->buffer));
    leaf.gradient_is_scaled |= scaled;
  }
}

void run_backward(const Terms& outputs, const Terms& gradients, bool retain) {
  BackwardPass pass;
  seed_outputs("backward", outputs, gradients, pass);
  std::vector<BackwardPass::Found> found = pass.run(retain);
  accumulate(std::move(found), pass.met_loss_scale());
}

}  // namespace

void backward_from(TermPtr output, TermPtr gradient) {
  Terms outputs, gradients;
  outputs.list.push_back(std::move(output));
  gradients.list.push_back(std::move(gradient));
  run_backward(outputs, gradients, false);
}

}  // namespace detail

NoGrad::NoGrad() : was_enabled_(detail::ir::GradMode::exchange(false)) {}

NoGrad::~NoGrad() { detail::ir::GradMode::exchange(was_enabled_); }

EnableGrad::EnableGrad() : was_enabled_(detail::ir::GradMode::exchange(true)) {}

EnableGrad::~EnableGrad() { detail::ir::GradMode::exchange(was_enabled_); }

bool is_grad_enabled() { return detail::ir::grad_enabled(); }

void backward(const detail::Terms& outputs, const detail::Terms& gradients,
              BackwardOptions options) {
  detail::run_backward(outputs, gradients, options.retain_graph);
}

std::vector<Tensor> grad(const detail::Terms& outputs, const detail::Terms& inputs,
                         const detail::Terms& gradients, GradOptions options) {
  using detail::fail;
  if (inputs.list.empty()) return {};
  std::vector<detail::BackwardPass::Found> wanted;
  for (const detail::TermPtr& term : inputs.list) {
    const detail::ir::Input* stored = term ? term->value->as<detail::ir::Input>() : nullptr;
    if (stored == nullptr)
      fail("grad", "input ", wanted.size(),
           term ? " is an expression, not a tensor" : " is undefined");
    if (!stored->edge.grad_fn)
      fail("grad", "input ", wanted.size(),
           " requires no gradient: give it requires_grad_() first");
    wanted.push_back({stored->edge, term->type.dtype});
  }
  detail::BackwardPass pass(std::move(wanted));
  detail::seed_outputs("grad", outputs, gradients, pass);

  std::vector<Tensor> results;
  for (const auto& [edge, dtype, gradient] : pass.run(options.retain_graph)) {
    const detail::Type& input = inputs.list[results.size()]->type;
    const detail::Type type{input.shape, nullptr, input.device, dtype};
    if (gradient) {
      results.emplace_back(make_term(type, gradient));
    } else if (pass.met_dead_end() || type.shape.numel() == 0) {
      results.emplace_back(
          detail::evaluate({type, detail::constant(0, dtype, type.shape.numel())}));
    } else if (options.allow_unused) {
      results.emplace_back();
    } else {
      fail("grad", "the outputs do not depend on input ", results.size(),
           "; allow_unused permits that");
    }
  }
  return results;
}

}  // namespace espalier
