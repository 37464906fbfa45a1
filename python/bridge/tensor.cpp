#include "bridge/tensor.hpp"

#include "bridge/statement.hpp"
#include "bridge/torch.hpp"
#include "bridge/unlocked.hpp"
#include "coords/coord_set.hpp"
#include "ir/node.hpp"
#include "runtime/copies.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

/// The features in a buffer that nothing else refers to, so that their new owner may write to them.
BufferPtr unshared(TermPtr term) {
  const DType dtype = term->type.dtype;
  BufferPtr buffer = buffer_of(*term);
  term.reset();
  if (buffer.use_count() == 1 && buffer->exposure == Exposure::none) return buffer;
  const Unlocked unlocked(buffer->device, false);
  return runtime::copy_of(*buffer, dtype);
}

}  // namespace

Kind kind_of(const Type& type) {
  if (type.coord_set == nullptr) return Kind::dense;
  return type.coord_set->has_voxels() ? Kind::sparse : Kind::varlen;
}

bool is_self_contained(const Term& term) {
  const ir::Input* stored = term.value->as<ir::Input>();
  return stored != nullptr && stored->buffer && !stored->buffer->may_change() &&
         !term.value->tracked;
}

AnyTensor::AnyTensor(Operand operand, Library library)
    : operand_(std::move(operand)), library_(library) {}

AnyTensor::AnyTensor(const Type& type, nb::object array, Library library)
    : operand_{make_term(type, nullptr)}, array_(std::move(array)), library_(library) {}

TermPtr AnyTensor::rows() const { return array_ ? operand_.term : make_term(type(), nullptr); }

bool AnyTensor::requires_grad() const {
  if (!array_) return operand_.term->value->tracked;
  return Torch::is_tensor(array_) && is_true(nb::getattr(array_, ESPALIER_NAME(requires_grad)));
}

Operand AnyTensor::operand(bool grad_enabled) {
  // A checkpoint runs its function twice, and must see the same inputs both times. So what was
  // built before it began is evaluated apart from it.
  if (!array_ && grad_enabled && operand_.origin && operand_.origin->hook) {
    const nb::object hook = Torch::saving_hook();
    if (!hook.is_none() && !hook.is(operand_.origin->hook)) evaluate(std::array{this});
  }
  if (!array_) return operand_;

  OriginPtr origin = origin_of_array(array_, grad_enabled);
  const Type &own = type(), &now = origin->term->type;
  if (now.shape != own.shape || now.dtype != own.dtype || now.device != own.device) {
    fail("Tensor", "its array was ", own.dtype, ' ', own.shape, " on ", own.device,
         ", but has become ", now.dtype, ' ', now.shape, " on ", now.device, ": wrap it again");
  }
  return {make_term(own, origin->term->value), std::move(origin)};
}

void AnyTensor::become(nb::object array) {
  if (array_) return;
  array_ = std::move(array);
  operand_ = {make_term(type(), nullptr)};
}

void AnyTensor::evaluate(std::span<AnyTensor* const> tensors) {
  std::vector<AnyTensor*> pending;
  std::vector<TermPtr> terms;
  std::vector<OriginPtr> origins;
  for (AnyTensor* tensor : tensors) {
    if (tensor->array_ || is_self_contained(*tensor->operand_.term)) continue;
    if (std::ranges::find(pending, tensor) != pending.end()) continue;
    pending.push_back(tensor);
    terms.push_back(tensor->operand_.term);
    origins.push_back(tensor->operand_.origin);
  }
  if (pending.empty()) return;
  if (std::ranges::any_of(pending, &AnyTensor::requires_grad) && !Torch::grad_enabled() &&
      is_true(Torch::required().adapter.attr("is_inference_mode")())) {
    Torch::required().adapter.attr("outside_inference_mode")(
        nb::cpp_function([&] { evaluate(tensors); }));
    return;
  }

  Statement statement(terms, origins);
  std::vector<TermPtr> results = statement.take_results();
  std::vector<AnyTensor*> differentiable;
  nb::list outputs;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const Type& type = terms[i]->type;
    if (terms[i]->value->tracked) {
      differentiable.push_back(pending[i]);
      outputs.append(
          array_over(unshared(std::move(results[i])), type.shape, type.dtype, Library::torch));
    } else {
      BufferPtr buffer = buffer_of(*results[i]);
      if (buffer->may_change()) buffer = unshared(std::move(results[i]));
      if (!pending[i]->array_) pending[i]->operand_ = {stored_term(type, std::move(buffer))};
    }
  }
  if (differentiable.empty()) return;
  const nb::object attached = statement.attach(nb::tuple(outputs));
  for (std::size_t i = 0; i < differentiable.size(); ++i) differentiable[i]->become(attached[i]);
}

nb::object AnyTensor::array(Library library) {
  evaluate(std::array{this});
  if (array_) return array_;
  // The term is kept until the array exists, in case making it throws.
  const TermPtr& term = operand_.term;
  BufferPtr buffer = buffer_of(*term);
  const bool is_alone = term.use_count() == 1 && term->value.use_count() == 1 &&
                        buffer.use_count() == 2 && buffer->exposure == Exposure::none;
  const Type own = type();
  if (!is_alone) {
    const Unlocked unlocked(own.device, false);
    buffer = runtime::copy_of(*buffer, own.dtype);
  }
  become(array_over(std::move(buffer), own.shape, own.dtype, library));
  return array_;
}

AnyTensor* as_tensor(nb::handle value) {
  static const nb::handle base = nb::type<AnyTensor>();
  const bool is_ours =
      PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(base.ptr())) &&
      nb::inst_ready(value);
  return is_ours ? nb::inst_ptr<AnyTensor>(value) : nullptr;
}

nb::object to_object(AnyTensor tensor) {
  switch (kind_of(tensor.type())) {
    case Kind::dense: return nb::cast(DenseObject{std::move(tensor)});
    case Kind::varlen: return nb::cast(VarLenObject{std::move(tensor)});
    default: return nb::cast(SparseObject{{std::move(tensor)}});
  }
}

}  // namespace espalier::detail::python
