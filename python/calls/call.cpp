#include "calls/call.hpp"

#include "bridge/torch.hpp"
#include "calls/convert.hpp"
#include "espalier/ops/cast.hpp"
#include "ir/node.hpp"
#include "ops/rule.hpp"

namespace espalier::detail::python {
namespace {

TensorLike* as_tensor_like(nb::handle value) {
  TensorLike* found = nullptr;
  return nb::try_cast(value, found, false) ? found : nullptr;
}

Library library_of(nb::handle array) {
  return Torch::is_tensor(array) ? Library::torch : Library::numpy;
}

}  // namespace

std::optional<Kind> kind_of(nb::handle value) {
  if (const AnyTensor* tensor = as_tensor(value)) return kind_of(tensor->type());
  if (Torch::is_tensor(value)) return Kind::dense;
  if (value.is_none() || PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr())) return {};
  if (const TensorLike* like = as_tensor_like(value)) return kind_of(like->type());
  return is_array(value) ? std::optional(Kind::dense) : std::nullopt;
}

Call::Call(bool autocasts)
    : grad_enabled_(Torch::grad_enabled()),
      autocasts_(autocasts && Torch::loaded() != nullptr &&
                 is_true(Torch::required().is_autocasting())) {}

void Call::use(Device device) {
  if (device.is_cuda() && std::ranges::count(gpus_, device) == 0) gpus_.push_back(device);
}

Operand Call::take(nb::handle value) {
  Operand taken;
  if (AnyTensor* tensor = as_tensor(value)) {
    use(tensor->library());
    taken = tensor->operand(grad_enabled_);
  } else if (TensorLike* like = Torch::is_tensor(value) ? nullptr : as_tensor_like(value)) {
    taken = {like->term(*this)};
  } else {
    use(library_of(value));
    OriginPtr origin = origin_of_array(value, grad_enabled_);
    taken = {origin->term, origin};
  }
  use(taken.term->type.device);
  return taken;
}

TermPtr Call::exact_operand(nb::handle value) {
  auto [term, origin] = take(value);
  if (origin && std::ranges::find(origins_, origin) == origins_.end())
    origins_.push_back(std::move(origin));
  return term;
}

TermPtr Call::operand(nb::handle value) {
  TermPtr term = exact_operand(value);
  if (!autocasts_ || !is_floating(term->type.dtype) || as_tensor_like(value) != nullptr)
    return term;
  const nb::object dtype =
      Torch::required().adapter.attr(ESPALIER_NAME(autocast_dtype))(term->type.device.is_cuda());
  if (dtype.is_none() || dtype_of(dtype) == term->type.dtype) return term;
  const ir::GradMode mode(grad_enabled_);
  const Arg operand(term->type, term->value);
  return apply_rule(rules::cast(term->type, *dtype_of(dtype)), {&operand, 1});
}

TermPtr Call::rows(nb::handle value) {
  const AnyTensor* tensor = as_tensor(value);
  if (tensor != nullptr) use(tensor->library());
  TermPtr term = tensor != nullptr ? tensor->rows() : make_term(take(value).term->type, nullptr);
  use(term->type.device);
  return term;
}

TermPtr Call::snapshot(nb::handle value) {
  const Operand given = take(value);
  checked_sources({&given.origin, 1});
  TermPtr term = run([&] { return detail::snapshot({given.term->type, given.term->value}); });
  if (term->value->tracked) origins_.push_back(given.origin);
  return term;
}

Generator& Call::generator() {
  return Torch::loaded() != nullptr ? generator_ : default_generator();
}

Generator& Call::seed_from(nb::handle source) {
  generator_.manual_seed(
      nb::cast<u64>(Torch::required().adapter.attr(ESPALIER_NAME(draw_seed))(source)));
  is_seeded_ = true;
  return generator_;
}

OriginPtr Call::origin(bool tracked) {
  if (origins_.empty()) return nullptr;
  nb::object hook = tracked ? Torch::saving_hook() : nb::object();
  if (const Origin& only = *origins_.front();
      origins_.size() == 1 && only.tracked == tracked && only.hook.is(hook))
    return origins_.front();
  auto origin = std::make_shared<Origin>();
  origin->tracked = tracked;
  origin->operands = origins_;
  origin->hook = std::move(hook);
  return origin;
}

nb::object Call::wrap(TermPtr term) {
  if (!term) return nb::none();
  // A view is its operand's own value, which may require a gradient.
  if (!grad_enabled_ && term->value->tracked)
    term = make_term(term->type, ir::untracked(term->value));
  if (is_self_contained(*term)) {
    checked_sources({origins_.data(), origins_.size()});
    return to_object({{std::move(term)}, library_});
  }
  // A result that is one of the arrays stays that array, and follows later writes to it.
  for (const OriginPtr& given : origins_) {
    if (!given->array || given->term->value != term->value) continue;
    AnyTensor same(term->type, given->array, library_);
    if (given->term->type.shape == term->type.shape && same.requires_grad() == given->tracked)
      return to_object(std::move(same));
  }
  OriginPtr from = origin(term->value->tracked);
  return to_object({{std::move(term), std::move(from)}, library_});
}

}  // namespace espalier::detail::python
