// The members that tensors, expressions and parameters share, so that one can stand in for another.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "espalier/expr/kinds.hpp"
#include "espalier/expr/members.hpp"
#include "espalier/expr/term.hpp"
#include "espalier/tensor/coordinate_set.hpp"

/// Assignment rebinds a name, so it takes no temporary: `x.feats() = y` would silently do nothing.
#define ESPALIER_DETAIL_REBINDING(Class)                                                     \
  Class& operator=(const Class&)& = default;                                                 \
  Class& operator=(Class&&)& noexcept = default;                                             \
  template <class Source>                                                                    \
  Class& operator=(const Source&)&& {                                                        \
    static_assert(detail::kNever<Source>,                                                    \
                  "tensors are immutable: make another by replace(), where() or cat(), and " \
                  "change a parameter by assign()");                                         \
    return *this;                                                                            \
  }

/// With the copies that declaring assignment would remove.
#define ESPALIER_DETAIL_HANDLE(Class) \
  Class(const Class&) = default;      \
  Class(Class&&) noexcept = default;  \
  ESPALIER_DETAIL_REBINDING(Class)

namespace espalier::detail {

Shape shape_of(const Type& type, bool spatial);
const std::vector<std::int64_t>& offsets_of(const CoordSet& coord_set);
std::vector<RowRange> layout_of(const CoordSet& coord_set);
std::vector<std::int64_t> lengths_of(const CoordSet& coord_set);
/// The least and the most rows of an item; with no items, zeros.
std::array<std::int64_t, 2> length_range_of(const CoordSet& coord_set);
TermPtr starts_of(const CoordSet& coord_set);
TermPtr batch_map_of(const CoordSet& coord_set);
CoordinateSet coordinate_set_of(const CoordSet& coord_set);
TermPtr features_of(const Arg& operand);
TermPtr move_to(const Arg& operand, Device device);
void check_single(const Type& type);
TermPtr clone(const Arg& operand);
TermPtr detach(const Arg& operand);
bool requires_grad(const Arg& operand);
TermPtr as_leaf(const Arg& operand, bool wanted);
TermPtr gradient_of(const Arg& operand);
void set_gradient(const Arg& operand, const Handle& gradient);
void backward_from(TermPtr output, TermPtr gradient);

template <class Kind, class Self>
struct Erased;

struct NoBase {};

/// `Tensor`, `VarLenTensor`, `SparseTensor`, `Expr` and `Lazy` all have these members. One that
/// does not suit the kind of tensor, such as `coords()` of a dense one, does not compile.
///
/// Tensors and `Lazy` also have `defined()`, which is false if they are default-constructed or
/// moved from. Any other use of an undefined one throws.
template <class Self, class Kind, class Base = NoBase>
class Methods : public Base {
  static constexpr bool kSparse = std::is_same_v<Kind, SparseTensor>;
  static constexpr bool kDense = std::is_same_v<Kind, Tensor>;

 public:
  using EspalierDetailKind = Kind;
  using Base::Base;

  /// Returns the element type.
  DType dtype() const { return about().dtype; }
  /// Returns the device that holds or will compute the values.
  Device device() const { return about().device; }

  /// `shape` returns the sizes of a dense tensor, (B, channels…) for a variable-length one, and (B,
  /// X, Y, Z, channels…) for a sparse one. X, Y and Z come from the declared grid, or else from the
  /// largest coordinates. `ndim` is the length of that shape.
  Shape shape() const { return shape_of(about(), kSparse); }
  int ndim() const { return shape().rank(); }
  /// Returns the number of stored elements.
  std::int64_t numel() const { return about().shape.numel(); }

  /// Evaluates the tensor, and copies it to `target` unless it is there already. `cpu` and `cuda`
  /// are short forms.
  [[nodiscard]] Kind to(Device target) const { return Kind(move_to(lowered(self()), target)); }
  [[nodiscard]] Kind cpu() const { return to(Device::cpu()); }
  [[nodiscard]] Kind cuda(int index = 0) const { return to(Device::cuda(index)); }

  /// Casts lazily, as `cast` does.
  auto to(DType target) const { return cast(self(), target); }
  /// Casts, evaluates and moves the tensor.
  [[nodiscard]] Kind to(Device target, DType dtype) const { return to(dtype).to(target); }
  /// `half`, `bfloat16` and `float32` cast lazily to float16, bfloat16 and float32.
  auto half() const { return to(DType::float16); }
  auto bfloat16() const { return to(DType::bfloat16); }
  auto float32() const { return to(DType::float32); }

  /// Evaluates into newly allocated memory. Tensors are immutable, so this is needed only to stop
  /// sharing a borrowed, exported or captured buffer.
  Kind clone() const { return Kind(detail::clone(lowered(self()))); }

  /// Returns the same values, through which no gradient flows.
  auto detach() const { return typename Erased<Kind, Self>::type(detail::detach(lowered(self()))); }

  /// Returns whether the values depend on a leaf that requires a gradient.
  bool requires_grad() const { return detail::requires_grad(lowered(self())); }
  /// Rebinds this tensor to a leaf of the autograd graph with the same values. Copies that are made
  /// afterwards share its gradient.
  Self& requires_grad_(bool wanted = true) {
    static_assert(!Deferred<Self>, "only a tensor can be a leaf: evaluate the expression first");
    return static_cast<Self&>(*this) = Self(as_leaf(lowered(self()), wanted));
  }
  /// Returns the gradient that a leaf has accumulated, or an undefined tensor if it has none.
  Kind grad() const { return Kind(gradient_of(lowered(self()))); }
  /// Replaces a leaf's gradient.
  void set_grad(const Kind& gradient) const { set_gradient(lowered(self()), gradient); }
  /// Makes `grad()` undefined.
  void zero_grad() const { set_gradient(lowered(self()), Handle()); }
  /// Calls `es::backward` on this tensor. Without a `gradient` it must have one element.
  void backward() const { backward_from(collapse(self()), nullptr); }
  template <Expression Gradient>
  void backward(const Gradient& gradient) const {
    backward_from(collapse(self()), collapse(gradient));
  }

  /// Selects along axis 0, as `index` does.
  auto operator[](const Subscript& which) const { return espalier::index(self(), which); }
  /// These call the ops of the same names, with this tensor as the first argument. So do `unbind`,
  /// `to_tensor_list` and `replace`. All other ops are free functions.
  ESPALIER_DETAIL_MEMBER_OPS(ESPALIER_DETAIL_MEMBER)
  auto unbind(int dim = 0) const { return espalier::unbind(self(), dim); }
  auto to_tensor_list() const { return espalier::to_tensor_list(self()); }
  template <Expression... Parts>
  auto replace(const Parts&... feats_and_coords) const {
    return espalier::replace(self(), feats_and_coords...);
  }

  /// Evaluates a dense tensor and returns its only element. Throws unless it has exactly one.
  template <class T = float>
  T item() const {
    check_single(about());
    return to_vector<T>().front();
  }

  explicit operator bool() const {
    static_assert(kNever<Self>, "a tensor is no condition: ask item<bool>() or defined()");
    return false;
  }

  /// Evaluates a dense tensor, and copies its elements to the host in row-major order, converted to
  /// `T`.
  template <class T>
  std::vector<T> to_vector() const {
    static_assert(kDense, "to_vector() reads a dense tensor: call it on feats()");
    return Delayed<Tensor, Self>(evaluate(lowered(self()))).template to_vector<T>();
  }

  /// Returns the features [N, channels…] of a sparse or variable-length tensor. They are a `Tensor`
  /// if this is a tensor, and a `Lazy<Tensor>` if it is an expression.
  auto feats() const {
    static_assert(!kDense, "feats() needs a sparse or variable-length operand");
    return typename Erased<Tensor, Self>::type(features_of(lowered(self())));
  }

  /// `rows` returns N, the number of rows, and `items` returns B, the batch size.
  std::int64_t rows() const { return offsets_of(ragged()).back(); }
  std::int64_t items() const { return static_cast<std::int64_t>(offsets_of(ragged()).size()) - 1; }
  /// Returns the range of rows of each item.
  std::vector<RowRange> layout() const { return layout_of(ragged()); }
  /// Returns the number of rows of each item.
  std::vector<std::int64_t> seqlen() const { return lengths_of(ragged()); }
  /// Returns B + 1 offsets: the first row of each item, and then N.
  std::vector<std::int64_t> cum_seqlen() const { return offsets_of(ragged()); }
  /// Returns the same offsets as an int32 tensor [B + 1] on the device.
  auto offsets() const { return Delayed<Tensor, Self>(starts_of(ragged())); }
  /// `min_seqlen` and `max_seqlen` return the lengths of the shortest and of the longest item, or 0
  /// if there are no items.
  std::int64_t min_seqlen() const { return length_range_of(ragged())[0]; }
  std::int64_t max_seqlen() const { return length_range_of(ragged())[1]; }
  /// Returns the item of each row, as int32 [N].
  auto batch_broadcast_map() const { return Delayed<Tensor, Self>(batch_map_of(ragged())); }

  /// Returns the coordinate set of a sparse tensor.
  CoordinateSet coordinate_set() const {
    static_assert(kSparse, "only a sparse tensor has coordinates");
    return coordinate_set_of(*about().coord_set);
  }
  /// Returns the coordinates of a sparse tensor: int32 [N, 4] as (item, x, y, z).
  auto coords() const { return Delayed<CoordinateSet, Self>(coordinate_set()).coords(); }

  /// `spatial_shape`, `scale`, `register_spatial_cache`, `get_spatial_cache`,
  /// `clear_spatial_cache`, `spatial_cache` and `spatial_cache_bytes` call the same members of the
  /// `CoordinateSet`.
  Int3 spatial_shape() const { return coordinate_set().spatial_shape(); }
  std::array<double, 3> scale() const { return coordinate_set().scale(); }
  void register_spatial_cache(const std::string& key, const Tensor& value) const {
    coordinate_set().register_spatial_cache(key, value);
  }
  auto get_spatial_cache(const std::string& key) const {
    return Delayed<CoordinateSet, Self>(coordinate_set()).get_spatial_cache(key);
  }
  void clear_spatial_cache() const { coordinate_set().clear_spatial_cache(); }
  void clear_spatial_cache(const std::string& key) const {
    coordinate_set().clear_spatial_cache(key);
  }
  std::vector<CacheEntry> spatial_cache() const { return coordinate_set().spatial_cache(); }
  std::size_t spatial_cache_bytes() const { return coordinate_set().spatial_cache_bytes(); }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
  const Type& about(std::string_view op = __builtin_FUNCTION()) const {
    return type_of(self(), op);
  }
  const CoordSet& ragged(std::string_view op = __builtin_FUNCTION()) const {
    static_assert(!kDense, "a dense tensor has no items or rows of its own: use shape()");
    return *about(op).coord_set;
  }
};

}  // namespace espalier::detail
