// `with_backward` and `checkpoint`, whose grad_fn holds a user's function instead of a tape.
#include <algorithm>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "autograd/tape/tape.hpp"
#include "espalier/autograd.hpp"
#include "ops/checks.hpp"

namespace espalier::detail {
namespace {

TermPtr stored_result(const Term& term) { return evaluate({term.type, term.value}); }

/// Logs the tensors and the parameters that `value` is computed from.
void log_inputs(const Value& value, CallLog& log) {
  const Replay logging(log, Replay::Mode::record);
  const ir::Request request = ir::lone_request(*value, 0);
  const ir::Program program({&request, 1}, std::pmr::new_delete_resource());
  for (const ir::Step& step : program.steps) {
    const ir::Input* stored = step.node->as<ir::Input>();
    if (stored == nullptr || !stored->buffer) continue;
    if (!log.reads.contains(stored->buffer)) Replay::read(stored->buffer, step.node->dtype);
    if (dynamic_cast<const Leaf*>(stored->edge.grad_fn.get()) == nullptr) continue;
    log.parameters.try_emplace(stored->edge.grad_fn, ir::input(stored->buffer, step.node->dtype,
                                                               step.node->size, stored->edge));
  }
}

}  // namespace

std::vector<Tensor> evaluated_gradients(const std::vector<AnyTerm>& gradients) {
  std::vector<Lazy<Tensor>> defined;
  for (const AnyTerm& gradient : gradients) {
    if (gradient.term)
      defined.emplace_back(features_of({gradient.term->type, gradient.term->value}));
  }
  const std::vector<Tensor> values = eval(defined);
  std::vector<Tensor> all(gradients.size());
  for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
    if (gradients[i].term) all[i] = values[next++];
  }
  return all;
}

TermPtr with_backward(const Arg& result, const Terms& inputs,
                      std::function<std::vector<Tensor>(TermPtr)> function) {
  constexpr std::string_view kOp = "with_backward";
  check_floating(kOp, "the result", result.type);
  TermPtr plain = evaluate({result.type, ir::untracked(result.value)});
  const auto tracked = [](const TermPtr& term) { return term && ir::is_tracked(term->value); };
  if (std::ranges::none_of(inputs.list, tracked)) return plain;

  std::vector<TermPtr> sources;
  for (const TermPtr& term : inputs.list)
    sources.push_back(tracked(term) ? stored_result(*term) : nullptr);
  const auto log = std::make_shared<CallLog>();
  log_inputs(result.value, *log);
  log_inputs(plain->value, *log);
  for (const TermPtr& term : inputs.list) {
    if (term) log_inputs(term->value, *log);
  }
  const auto back = [=, function = std::move(function), type = plain->type,
                     coord_set = plain->coord_set](const Value& gradient) {
    const Replay deriving(*log, Replay::Mode::derive);
    const std::vector<Tensor> gradients = function(make_term(type, gradient));
    if (gradients.size() != sources.size()) {
      fail(kOp, "there are ", sources.size(), " inputs, but the function gave gradients for ",
           gradients.size());
    }
    std::vector<Opaque::Flow> flows;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i]) continue;
      if (!gradients[i].defined())
        fail(kOp, "input ", i, " requires a gradient, but the function gave none");
      const Term& given = Access::term(gradients[i]);
      check_gradient(kOp, str("input ", i), sources[i]->type, given.type);
      // The function may have returned an operand as it is.
      const BufferPtr values = Replay::read(given.value->as<ir::Input>()->buffer, given.type.dtype);
      flows.push_back({sources[i]->value, ir::input(values, given.type.dtype, given.value->size)});
    }
    return flows;
  };
  return make_term(plain->type, with_derivative(plain->value, back));
}

// The function is called twice. The first call keeps no tapes, but tracks gradients, because only
// running the function shows whether its result requires one. The second call, in the backward
// pass, does record tapes, and the pass then differentiates them like any others.
TermPtr checkpoint(std::function<TermPtr()> function) {
  if (!ir::grad_enabled()) return stored_result(*function());
  const auto log = std::make_shared<CallLog>();
  const auto call = [log, function = std::move(function)](bool again) {
    const ir::GradMode tracking(true);
    const TapeMode taping(again);
    Replay replay(*log, again ? Replay::Mode::repeat : Replay::Mode::record);
    TermPtr result = stored_result(*function());
    if (again) replay.finish();
    return result;
  };
  TermPtr plain = call(false);
  if (!plain->value->tracked) return plain;
  const auto back = [=, shape = plain->type.shape](const Value& gradient) {
    const TermPtr again = call(true);
    if (again->type.shape != shape) {
      fail("checkpoint", "the function gave ", shape, " at first, and now gives ",
           again->type.shape);
    }
    std::vector<Opaque::Flow> flows;
    if (again->value->tracked) flows.push_back({again->value, gradient});
    return flows;
  };
  return make_term(plain->type, with_derivative(plain->value, back));
}

}  // namespace espalier::detail
