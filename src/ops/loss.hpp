// What the losses share.
#pragma once

#include "espalier/ops/loss.hpp"
#include "ops/broadcast.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

/// Checks a loss's operands, except for the target's shape, and has the steps that losses share.
class Loss {
 public:
  Loss(std::string_view op, const AnyTerm& input, const AnyTerm& target)
      : op_(op), input_(defined("the input", input)), target_(defined("the target", target)) {
    const Type &x = input_.type, &y = target_.type;
    check_floating(op, "the input", x);
    check_device(op, "the target", y, x);
    if (x.coord_set != nullptr && y.coord_set != nullptr)
      common_coord_set(op, *x.coord_set, *y.coord_set);
  }

  const Term& input() const { return input_; }
  const Term& target() const { return target_; }

  void check_shapes() const {
    if (target_.type.shape == input_.type.shape) return;
    fail(op_, "the target must have the shape of the input's features, ", input_.type.shape,
         ", but has ", target_.type.shape);
  }

  /// Applies `how` elementwise to the input, the target and an optional third operand.
  Value terms(const ScalarOp& how, Source third = {}) const {
    check_shapes();
    return ir::map(how, {float32, float32, input_.value->size, op_}, input_.value, target_.value,
                   std::move(third));
  }

  /// Broadcasts a weight to the shape of the input.
  Value spread(std::string_view name, const Optional& weight) const {
    const Type all = dense_like(input_.type, input_.type.shape);
    const Type own = dense_like(type_of(weight), type_of(weight).shape);
    check_device(op_, name, own, all);
    if (broadcast_types(op_, std::array{&all, &own}).shape != all.shape)
      fail(op_, name, " of shape ", own.shape, " does not broadcast to the input's ", all.shape);
    Arg operand(own, lowered(weight).value);
    broadcast(operand, all);
    return operand.value;
  }

  Lazy<Tensor> dense(Value value, const Shape& shape) const {
    const Type type{shape, nullptr, input_.type.device, value->dtype};
    return Lazy<Tensor>(make_term(type, std::move(value)));
  }
  Lazy<Tensor> dense(Value value) const { return dense(std::move(value), input_.type.shape); }

 private:
  const Term& defined(std::string_view name, const AnyTerm& operand) const {
    if (!operand.term) fail(op_, name, " is undefined");
    return *operand.term;
  }

  std::string_view op_;
  const Term &input_, &target_;
};

Lazy<Tensor> reduce_loss(const Lazy<Tensor>& terms, LossReduction reduction);

}  // namespace espalier::detail
