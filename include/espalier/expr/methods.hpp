// The members that tensors and expressions share, so that either can stand for the other.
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

/// Members that are ops call the free function of that name.
template <class Self, class Kind, class Base = NoBase>
class Methods : public Base {
  static constexpr bool kSparse = std::is_same_v<Kind, SparseTensor>;
  static constexpr bool kDense = std::is_same_v<Kind, Tensor>;

 public:
  using EspalierDetailKind = Kind;
  using Base::Base;

  DType dtype() const { return about().dtype; }
  Device device() const { return about().device; }

  /// Dense: the axes. Sparse: (items, X, Y, Z, channels…). Variable-length: (items, channels…).
  Shape shape() const { return shape_of(about(), kSparse); }
  int ndim() const { return shape().rank(); }
  /// The number of elements stored.
  std::int64_t numel() const { return about().shape.numel(); }

  /// Evaluates, and copies to `target` unless it is there already.
  [[nodiscard]] Kind to(Device target) const { return Kind(move_to(lowered(self()), target)); }
  [[nodiscard]] Kind cpu() const { return to(Device::cpu()); }
  [[nodiscard]] Kind cuda(int index = 0) const { return to(Device::cuda(index)); }

  auto to(DType target) const { return cast(self(), target); }
  [[nodiscard]] Kind to(Device target, DType dtype) const { return to(dtype).to(target); }
  auto half() const { return to(DType::float16); }
  auto bfloat16() const { return to(DType::bfloat16); }
  auto float32() const { return to(DType::float32); }

  /// Evaluates into memory of its own, where assignment would share a borrowed or a captured
  /// buffer.
  Kind clone() const { return Kind(detail::clone(lowered(self()))); }

  /// The same values. No gradient flows through it.
  auto detach() const { return typename Erased<Kind, Self>::type(detail::detach(lowered(self()))); }

  bool requires_grad() const { return detail::requires_grad(lowered(self())); }
  /// Rebinds a tensor to a leaf with the same values, whose later copies share one gradient.
  Self& requires_grad_(bool wanted = true) {
    static_assert(!Deferred<Self>, "only a tensor can be a leaf: evaluate the expression first");
    return static_cast<Self&>(*this) = Self(as_leaf(lowered(self()), wanted));
  }
  /// The sum of a leaf's gradients so far; undefined if there has been none.
  Kind grad() const { return Kind(gradient_of(lowered(self()))); }
  void set_grad(const Kind& gradient) const { set_gradient(lowered(self()), gradient); }
  /// Makes `grad()` undefined.
  void zero_grad() const { set_gradient(lowered(self()), Handle()); }
  /// As `es::backward`.
  void backward() const { backward_from(collapse(self()), nullptr); }
  template <Expression Gradient>
  void backward(const Gradient& gradient) const {
    backward_from(collapse(self()), collapse(gradient));
  }

  auto operator[](const Subscript& which) const { return espalier::index(self(), which); }
  ESPALIER_DETAIL_MEMBER_OPS(ESPALIER_DETAIL_MEMBER)
  auto unbind(int dim = 0) const { return espalier::unbind(self(), dim); }
  auto to_tensor_list() const { return espalier::to_tensor_list(self()); }
  template <Expression... Parts>
  auto replace(const Parts&... feats_and_coords) const {
    return espalier::replace(self(), feats_and_coords...);
  }

  /// Evaluates a dense tensor of one element, and returns that.
  template <class T = float>
  T item() const {
    check_single(about());
    return to_vector<T>().front();
  }

  explicit operator bool() const {
    static_assert(kNever<Self>, "a tensor is no condition: ask item<bool>() or defined()");
    return false;
  }

  /// Evaluates, and copies the elements to the host in row-major order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    static_assert(kDense, "to_vector() reads a dense tensor: call it on feats()");
    return Delayed<Tensor, Self>(evaluate(lowered(self()))).template to_vector<T>();
  }

  /// The features, [rows, channels…]: a `Tensor` of a tensor, a `Lazy<Tensor>` of an expression.
  auto feats() const {
    static_assert(!kDense, "feats() needs a sparse or variable-length operand");
    return typename Erased<Tensor, Self>::type(features_of(lowered(self())));
  }

  std::int64_t rows() const { return offsets_of(ragged()).back(); }
  std::int64_t items() const { return static_cast<std::int64_t>(offsets_of(ragged()).size()) - 1; }
  /// Each item's rows.
  std::vector<RowRange> layout() const { return layout_of(ragged()); }
  /// Each item's number of rows.
  std::vector<std::int64_t> seqlen() const { return lengths_of(ragged()); }
  /// Where each item starts, and last the number of rows.
  std::vector<std::int64_t> cum_seqlen() const { return offsets_of(ragged()); }
  /// The same as int32 [items + 1], on the device.
  auto offsets() const { return Delayed<Tensor, Self>(starts_of(ragged())); }
  std::int64_t min_seqlen() const { return length_range_of(ragged())[0]; }
  std::int64_t max_seqlen() const { return length_range_of(ragged())[1]; }
  /// int32 [rows]: each row's item.
  auto batch_broadcast_map() const { return Delayed<Tensor, Self>(batch_map_of(ragged())); }

  CoordinateSet coordinate_set() const {
    static_assert(kSparse, "only a sparse tensor has coordinates");
    return coordinate_set_of(*about().coord_set);
  }
  /// int32 [rows, 4] as (item, x, y, z).
  auto coords() const { return Delayed<CoordinateSet, Self>(coordinate_set()).coords(); }

  // These are the coordinate set's.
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
