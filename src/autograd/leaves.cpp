// The tensor methods that concern gradients: `detach`, `requires_grad_`, `grad` and `set_grad`.
#include "autograd/tape/grad_fns.hpp"
#include "core/text.hpp"
#include "espalier/expr/methods.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

Leaf* leaf_of(const Value& value) {
  const ir::Input* stored = value->as<ir::Input>();
  return stored != nullptr ? dynamic_cast<Leaf*>(stored->edge.grad_fn.get()) : nullptr;
}

}  // namespace

TermPtr detach(const Arg& operand) { return make_term(operand.type, ir::untracked(operand.value)); }

bool requires_grad(const Arg& operand) { return operand.value->tracked; }

TermPtr as_leaf(const Arg& operand, bool wanted) {
  const auto& [shape, coord_set, device, dtype, role] = operand.type;
  if (!wanted) return detach(operand);
  if (!is_floating(dtype))
    fail("requires_grad_", "the dtype must be floating-point, but is ", dtype);
  if (operand.value->tracked) return make_term(operand);
  return make_term(operand.type, ir::input(operand.value->as<ir::Input>()->buffer, dtype,
                                           shape.numel(), {std::make_shared<Leaf>(device, dtype)}));
}

TermPtr gradient_of(const Arg& operand) {
  const Leaf* leaf = leaf_of(operand.value);
  if (leaf == nullptr && operand.value->tracked) {
    fail("grad", "only a leaf keeps its gradient, and this is the result of an op: ask es::grad");
  }
  const std::lock_guard lock(Leaf::gradients_mutex);
  return leaf != nullptr && leaf->gradient ? stored_term(operand.type, leaf->gradient) : nullptr;
}

void set_gradient(const Arg& operand, const Handle& gradient) {
  Leaf* leaf = leaf_of(operand.value);
  if (leaf == nullptr && !gradient.defined()) return;
  if (leaf == nullptr) fail("set_grad", "the tensor is not a leaf that requires gradients");
  if (gradient.defined()) {
    const Type &own = operand.type, &given = Access::type(gradient);
    if (given.shape != own.shape || given.dtype != own.dtype || given.device != own.device) {
      fail("set_grad", "the tensor is ", own.dtype, ' ', own.shape, " on ", own.device,
           ", but the gradient is ", given.dtype, ' ', given.shape, " on ", given.device);
    }
  }
  BufferPtr buffer = gradient.defined() ? buffer_of(gradient) : nullptr;
  const std::lock_guard lock(Leaf::gradients_mutex);
  leaf->gradient.swap(buffer);
  leaf->gradient_is_scaled = false;
  leaf->clipped_as_unscaled &= gradient.defined();
}

}  // namespace espalier::detail
