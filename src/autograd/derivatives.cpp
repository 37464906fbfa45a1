#include "autograd/derivatives.hpp"

#include <algorithm>

#include "autograd/attention.hpp"
#include "autograd/elements.hpp"
#include "autograd/gathers.hpp"
#include "autograd/pass.hpp"
#include "autograd/products.hpp"
#include "autograd/reductions.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "ops/checks.hpp"
#include "ops/moves.hpp"

namespace espalier::detail {
namespace {

/// Multiplies a gradient `x` by a partial derivative `y`. Where `y` is 0 the result is 0, even if
/// the gradient is NaN.
constexpr ScalarOp kChain = internal_op(
    "chain", Typing::floating, [](auto x, auto y) { return where(y == 0, y, x * y); },
    kNoDerivatives);

/// The gradient of the rows that `node` takes the sum or the mean of.
Value row_sum_gradient(const ir::Reduce& node, Value gradient) {
  if (node.summation == ir::Summation::mean)
    gradient = apply(scalar_ops::mul, gradient->size, gradient, 1. / double(node.source_width));
  return along_rows(gradient, gradient->size, node.source_width);
}

}  // namespace

Value sum_of(Value a, Value b) {
  if (!a || !b) return a ? a : b;
  const ir::Mapped result{float32, promote(a->dtype, b->dtype), a->size};
  return ir::map(scalar_ops::add, result, std::move(a), std::move(b));
}

Derivative::Derivative(const Tape& tape)
    : tape_(tape), values_(tape.entries.size()), gradients_(tape.entries.size()) {
  std::vector<int> uses(tape.entries.size());
  for (int step = 0; step < std::ssize(uses); ++step) {
    if (const int weight = weight_of(step); weight >= 0 && ++uses[weight] == 3)
      loop_weights_.insert(weight);
  }
}

int Derivative::weight_of(int step) const {
  const bool is_product = std::holds_alternative<ir::GatherGemm>(entry(step).payload);
  return is_product && entry(step).tracked ? operand(step, 1) : -1;
}

void Derivative::end_turn() {
  Batch batch;
  for (Value& gradient : gradients_) batch.add(gradient, tape_.device);
  batch.store();
}

// The recursion is shallow, because recomputation stays within one kernel of the forward pass.
const Value& Derivative::value(int step) {
  if (values_[step]) return values_[step];
  const Tape::Entry& node = entry(step);
  if (node.saved)
    return values_[step] = ir::input(node.version.contents(node.saved), node.dtype, node.size);
  std::vector<Value> operands;
  for (const int operand : node.operands)
    operands.push_back(operand >= 0 ? value(operand) : nullptr);
  return values_[step] = ir::rebuilt(node.payload, node.dtype, node.size, node.label, operands);
}

void Derivative::add(int step, Value term) {
  if (!is_wanted(step)) return;
  if (!term) term = constant(0, entry(step).dtype, entry(step).size);
  gradients_[step] = sum_of(std::move(gradients_[step]), std::move(term));
}

void Derivative::add_at(int step, const Value& places, Value term) {
  if (!places) return add(step, std::move(term));
  if (!is_wanted(step)) return;
  const Tape::Entry& node = entry(step);
  if (node.size <= places->size || !is_traceable(node.payload)) {
    const Value sources = narrow_places(places, node.size);
    return add(step,
               converted(added_back(term, sources, node.size, 1, ir::Readers::many), node.dtype));
  }
  if (const auto* map = std::get_if<ir::Map>(&node.payload))
    return pass_back(step, *map, term, places);
  if (const auto* sum = std::get_if<ir::Reduce>(&node.payload)) term = row_sum_gradient(*sum, term);
  add_at(operand(step, 0), operand_places(node.payload, places), std::move(term));
}

void Derivative::run(std::span<const Value> gradients, const Sink& sink) {
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i]) add(tape_.outputs[i], gradients[i]);
  }
  std::set<int> met;
  for (int step = int(tape_.entries.size()) - 1; step >= 0; --step) {
    if (const int weight = weight_of(step);
        loop_weights_.contains(weight) && !met.insert(weight).second) {
      end_turn();
      met = {weight};
    }
    const Value gradient = std::move(gradients_[step]);
    if (!gradient) continue;
    const bool is_input = std::holds_alternative<ir::Input>(entry(step).payload);
    const auto leads_on = [&](int source) { return is_wanted(source) && entry(source).size > 0; };
    if (!is_input && std::ranges::none_of(entry(step).operands, leads_on)) {
      met_dead_end_ = true;
      continue;
    }
    const auto dispatch = [&]<class Kind>(const Kind& node) {
      if constexpr (std::is_same_v<Kind, ir::Input>) {
        sink(node.edge, gradient);
      } else {
        pass_back(step, node, gradient);
      }
    };
    std::visit(dispatch, entry(step).payload);
  }
}

void Derivative::pass_back(int step, const ir::Map& node, const Value& gradient,
                           const Value& places) {
  const i64 size = gradient->size;
  met_loss_scale_ |=
      node.op->id == kScaleLoss.id && std::bit_cast<float>(std::uint32_t(node.scalars[1])) != 1;
  for (int i = 0; i < node.op->arity; ++i) {
    const int source = operand(step, i);
    const ScalarOp* partial = node.op->derivatives[i];
    if (!is_wanted(source)) continue;
    if (partial == nullptr) {
      fail("backward", node.op->name, " has no derivative by its operand ", kOperandNames[i],
           !node.op->user_text.empty() ? ": give its CustomOp one, or detach that operand" : "");
    }
    std::array<Source, kMaxScalarOperands> sources;
    for (int j = 0; j < node.op->arity; ++j) {
      if ((partial->reads >> j & 1) == 0) continue;
      if (operand(step, j) >= 0) {
        const Value& read = value(operand(step, j));
        sources[j] = places ? elements_at(read, places) : read;
      } else {
        sources[j].scalar.real = std::bit_cast<float>(std::uint32_t(node.scalars[j]));
      }
    }
    const ir::Mapped result{float32, entry(source).dtype, size};
    switch (partial->form) {
      case ScalarOp::Form::zero:
        if (!places) add(source, nullptr);
        break;
      case ScalarOp::Form::one: add_at(source, places, gradient); break;
      case ScalarOp::Form::minus_one:
        add_at(source, places, ir::map(scalar_ops::neg, result, gradient));
        break;
      case ScalarOp::Form::operand:
        add_at(source, places,
               ir::map(scalar_ops::mul, result, gradient,
                       std::move(sources[std::countr_zero(partial->reads)])));
        break;
      case ScalarOp::Form::general:
        const std::array operands{&sources[0], &sources[1], &sources[2], &sources[3]};
        add_at(source, places,
               ir::map(kChain, result, gradient,
                       ir::map(*partial, {float32, float32, size}, operands)));
    }
  }
}

void Derivative::pass_back(int step, const ir::Gather& node, const Value& gradient) {
  const int source = operand(step, 0);
  add(source, transpose_gather(gradient, node, entry(source).size));
}

void Derivative::pass_back(int step, const ir::Reduce& node, const Value& gradient) {
  if (node.summation == ir::Summation::mean)
    return add(operand(step, 0), row_sum_gradient(node, gradient));
  // Differentiate a multi-stage reduction as a whole, so that tied maxima or minima get equal
  // gradients even if they fell in different partial results.
  std::vector<FoldStage> stages;
  const ir::Reduce* stage = &node;
  do {
    const int source = operand(step, 0);
    stages.insert(stages.begin(), {stage, entry(step).size, entry(source).size});
    step = source;
    stage = std::get_if<ir::Reduce>(&entry(step).payload);
  } while (stage != nullptr && stage->op->id == node.op->id && !node.is_sum());
  add(step, node.is_sum() ? sum_gradient(stages.front(), gradient)
                          : fold_gradient(stages, value(step), gradient));
}

void Derivative::pass_back(int step, const ir::GatherGemm& node, const Value& gradient) {
  const int source = operand(step, 0), weight = operand(step, 1);
  // Only tables and grids have a derivative. Ops choose one when an operand requires gradients.
  if (node.rows && node.rows->kind != ir::Relation::Kind::table && !node.on_grid()) {
    fail("backward", entry(step).label, " has no derivative in the form that it ran in");
  }
  // Cast the gradient, so that each backward GEMM has operands of one dtype, as tensor cores need.
  const Value narrowed = converted(gradient, entry(step).dtype);
  if (is_wanted(source)) {
    add(source,
        source_gradient(node, value(weight), narrowed, entry(source).size, entry(source).dtype));
  }
  if (is_wanted(weight))
    add(weight, gradient_of_weight(node, value(source), narrowed, tape_.device));
}

// A forward pass has a WeightGrad only for xᵀ y, with no relation. A sum over its splits follows,
// so they all have the same gradient.
void Derivative::pass_back(int step, const ir::WeightGrad& node, const Value& gradient) {
  const i64 height = node.gemm.width, width = node.gemm.source_width;
  const Value whole = take_rows(gradient, ir::affine_relation({{{height, 1}}}), height, width);
  for (const int index : {0, 1}) {
    if (!is_wanted(operand(step, index))) continue;
    const Value other = value(operand(step, 1 - index));
    ir::GatherGemm how{nullptr, index == 0 ? width : height, index == 0 ? height : width};
    how.transposed = index == 0;
    add(operand(step, index),
        ir::gather_gemm(other, converted(whole, other->dtype), node.count,
                        entry(operand(step, index)).dtype, how, "matmul_backward"));
  }
}

void Derivative::pass_back(int step, const ir::Call& node, const Value& gradient) {
  for (int index = 0; index < std::ssize(entry(step).operands); ++index) {
    if (!is_wanted(operand(step, index))) continue;
    const int saved = node.function->saved_for(index);
    add(operand(step, index),
        node.function->derivative(index, gradient,
                                  saved >= 0 ? value(operand(step, saved)) : nullptr));
  }
}

void Derivative::pass_back(int step, const ir::Attend& node, const Value& gradient) {
  const int bias = node.bias ? operand(step, ir::Attend::kBias) : -1;
  const ScoreOperands terms{node.bias ? value(bias) : nullptr,
                            node.dropout ? value(operand(step, ir::Attend::kDropout)) : nullptr,
                            is_wanted(bias), tape_.device};
  const auto [of_qkv, of_bias] =
      attention_gradients(node, value(operand(step, 0)), value(operand(step, 1)),
                          value(operand(step, 2)), value(step), gradient, terms);
  for (int i = 0; i < 3; ++i) add(operand(step, i), of_qkv[i]);
  add_at(bias, of_bias.places, of_bias.values);
}

}  // namespace espalier::detail
