// Tensors in which some values are absent, like `torch.masked`.
#pragma once

#include <array>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "espalier/expr/eval.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/index.hpp"
#include "espalier/ops/view.hpp"
#include "espalier/tensor/print.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {
namespace detail {

/// An operand of an elementwise op, and its mask if it has one.
struct MaskedArg {
  Arg values;
  const Term* mask = nullptr;
};

/// Checks `mask`, and gives it an entry for each of the values.
TermPtr mask_for(const Type& values, const Arg& mask);
/// The values and the mask of an elementwise op's result.
std::pair<TermPtr, TermPtr> apply_masked(const ScalarOp& op, std::span<const MaskedArg> operands);
/// `operand` where `mask` is true, and 0 elsewhere.
TermPtr cleared(const MaskedArg& operand, const Term& mask);

}  // namespace detail

/// Holds values and a boolean mask of the same shape, which is true where a value is present.
/// `Values` is `Tensor`, `VarLenTensor` or `SparseTensor`, in which case construction and
/// assignment evaluate both parts. Ops return a `Masked<Lazy<…>>` instead.
///
/// An absent value is replaced by 0 through a selection, not a product, before anything is computed
/// from it. So a NaN there reaches no result and no gradient, and its own gradient is 0.
template <class Values>
class Masked {
  using Kind = detail::KindOf<Values>;
  static_assert(std::is_same_v<Values, Kind> || std::is_same_v<Values, Lazy<Kind>>,
                "Masked takes Tensor, VarLenTensor, SparseTensor or a Lazy of one");

 public:
  using EspalierDetailMasked = Values;

  Masked() = default;

  /// Broadcasts `mask` against `values`, as `masked` does.
  template <Expression V, Expression M>
  Masked(const V& values, const M& mask) {
    using detail::Access;
    const Lazy<Kind>& all = values;
    const detail::TermPtr present = detail::mask_for(Access::type(all), Access::lower(mask));
    assign(Lazy<Kind>(detail::cleared({Access::lower(all)}, *present)), Lazy<Kind>(present));
  }

  /// Converts between lazy and evaluated masked tensors.
  template <class Other>
  Masked(const Masked<Other>& other) {
    assign(other.values(), other.mask());
  }

  /// `values` returns the values, which are 0 where they are absent. `mask` returns the mask, in
  /// the same shape.
  const Values& values() const { return values_; }
  const Values& mask() const { return mask_; }

  /// Returns a plain tensor in which absent values are replaced by `fill`, a number or a tensor.
  template <detail::TensorOrNumber Fill>
  Lazy<Kind> to_tensor(const Fill& fill) const {
    return where(mask_, values_, fill);
  }

  /// `defined`, `dtype`, `device`, `shape` and `ndim` describe the values.
  bool defined() const { return values_.defined(); }
  DType dtype() const { return values_.dtype(); }
  Device device() const { return values_.device(); }
  Shape shape() const { return values_.shape(); }
  int ndim() const { return values_.ndim(); }

  /// Evaluates the tensor and moves it to a device. `cpu` and `cuda` are short forms.
  Masked<Kind> to(Device target) const {
    Masked<Kind> moved(*this);
    moved.values_ = moved.values_.to(target);
    moved.mask_ = moved.mask_.to(target);
    return moved;
  }
  Masked<Kind> cpu() const { return to(Device::cpu()); }
  Masked<Kind> cuda(int index = 0) const { return to(Device::cuda(index)); }
  /// Casts the values lazily.
  Masked<Lazy<Kind>> to(DType target) const { return {cast(values_, target), mask_}; }

  /// Applies `function` to the values and to the mask alike. It should consist of layout ops, such
  /// as `transpose` or `to_dense`. Whatever it pads with zeros is absent.
  template <class Function>
  auto rearrange(const Function& function) const {
    using Result = Lazy<detail::KindOf<decltype(function(values_))>>;
    return Masked<Result>(function(values_), function(mask_));
  }
  /// Indexes the values and the mask along axis 0, as `index` does.
  auto operator[](const detail::Subscript& which) const {
    return rearrange([&](const Values& part) { return part[which]; });
  }
  /// Reshapes the values and the mask.
  auto reshape(const Dims& shape) const {
    return rearrange([&](const Values& part) { return part.reshape(shape); });
  }

 private:
  template <class>
  friend class Masked;

  void assign(const Lazy<Kind>& values, const Lazy<Kind>& mask) {
    if constexpr (std::is_same_v<Values, Kind>) {
      std::tie(values_, mask_) = eval(values, mask);
    } else {
      values_ = values;
      mask_ = mask;
    }
  }

  Values values_, mask_;
};

/// An evaluated dense tensor with a mask.
using MaskedTensor = Masked<Tensor>;

/// Returns a lazy masked tensor whose values are present where `mask` is true. The mask broadcasts
/// to the values as an operand of `+` does, and may be marked `per_row`. Throws unless it is
/// boolean and broadcasts.
template <Expression Values, Expression Mask>
Masked<Lazy<detail::KindOf<Values>>> masked(const Values& values, const Mask& mask) {
  return {values, mask};
}

/// Evaluates the values and the mask together.
template <class Values>
Masked<detail::KindOf<Values>> eval(const Masked<Values>& x) {
  return x;
}

/// Casts the values lazily, and keeps the mask.
template <class Values>
auto cast(const Masked<Values>& x, DType dtype) {
  return x.to(dtype);
}

/// Evaluates the tensor, and formats its values and its mask.
template <class Values>
std::string to_string(const Masked<Values>& x) {
  const auto stored = eval(x);
  return "values: " + to_string(stored.values()) + "\nmask: " + to_string(stored.mask());
}

/// Prints what `to_string` returns.
template <class Values>
std::ostream& operator<<(std::ostream& out, const Masked<Values>& x) {
  return detail::write(out, to_string(x));
}

namespace detail {
namespace no_adl {

template <class T>
MaskedArg masked_arg(const T& operand) {
  if constexpr (MaskedExpression<T>) {
    return {Access::lower(operand.values()), &Access::term(operand.mask())};
  } else if constexpr (Expression<T>) {
    return {Access::lower(operand)};
  } else {
    return {Number(operand).lower()};
  }
}

/// The kind of a masked operand's values, or else the operand itself.
template <class T>
struct Unmasked {
  using type = T;
};
template <class Values>
struct Unmasked<Masked<Values>> {
  using type = Values;
};

}  // namespace no_adl

template <class... Ts>
auto masked_elementwise(const ScalarOp& op, const Ts&... operands) {
  using Result = Lazy<Richest<typename Unmasked<Ts>::type...>>;
  const auto [values, mask] = apply_masked(op, std::array{masked_arg(operands)...});
  return Masked<Result>(Result(values), Result(mask));
}

}  // namespace detail
}  // namespace espalier
