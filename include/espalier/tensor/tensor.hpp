// The dense tensor.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "espalier/expr/lazy.hpp"

namespace espalier {
namespace detail {
class Cell;
}

/// An immutable, row-major array on one device. Copies share its memory, and assignment rebinds the
/// variable. Besides the members below, it has those that all tensors share, such as `shape()`.
class Tensor : public detail::Methods<Tensor, Tensor, detail::Handle> {
 public:
  Tensor() = default;
  ESPALIER_DETAIL_HANDLE(Tensor)
  explicit Tensor(detail::TermPtr term) : Methods(std::move(term)) {}

  /// These copy row-major values from the host to a CPU tensor. The element type decides the dtype.
  /// They throw unless the number of values matches `shape`.
  Tensor(const std::vector<float>& values, const Shape& shape);
  Tensor(const std::vector<std::int32_t>& values, const Shape& shape);
  Tensor(const std::vector<std::int64_t>& values, const Shape& shape);
  Tensor(const std::vector<std::uint8_t>& values, const Shape& shape);
  Tensor(const std::vector<std::int8_t>& values, const Shape& shape);
  Tensor(const std::vector<bool>& values, const Shape& shape);
  Tensor(std::initializer_list<float> values, const Shape& shape)
      : Tensor(std::vector(values), shape) {}
  template <std::integral T>
  Tensor(std::initializer_list<T> values, const Shape& shape)
      : Tensor(std::vector(values), shape) {}

  /// Evaluates an expression.
  template <detail::Deferred E>
  Tensor(const E& expression)
      : Tensor(detail::evaluate(detail::lowered(detail::as_kind<Tensor>(expression)))) {}

  /// Copies `shape.numel()` elements of `dtype` from host memory, which need not be aligned.
  static Tensor from_bytes(const void* bytes, const Shape& shape, DType dtype, Device device = {});

  /// Copies the elements as they are stored, `nbytes()` in all, to host memory.
  void copy_bytes_to(void* bytes) const;
  /// Returns the size of the elements in bytes.
  std::size_t nbytes() const { return static_cast<std::size_t>(numel()) * size_of(dtype()); }

  /// Copies the elements to the host in row-major order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    static_assert(std::is_arithmetic_v<T>, "to_vector<T>() converts to a number type");
    if constexpr (std::is_same_v<T, float>) {
      return floats();
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      return integers();
    } else if (is_floating(dtype()) && (std::is_floating_point_v<T> || std::is_same_v<T, bool>)) {
      const std::vector<float> values = floats();
      return std::vector<T>(values.begin(), values.end());
    } else {
      const std::vector<std::int64_t> values = integers();
      return std::vector<T>(values.begin(), values.end());
    }
  }

 private:
  friend class detail::Cell;
  /// `Cell` derives from this, so that argument-dependent lookup finds this namespace's operators.
  struct Lookup {};

  std::vector<float> floats() const;
  std::vector<std::int64_t> integers() const;
};

}  // namespace espalier
