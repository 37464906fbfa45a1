// Sharing memory with PyTorch, NumPy and others, through DLPack.
#pragma once

#include <nanobind/ndarray.h>

#include <memory>

#include "bridge/prelude.hpp"
#include "core/buffer.hpp"
#include "espalier/expr/term.hpp"

namespace espalier::detail::python {

/// Whether it is another library's array.
bool is_array(nb::handle value);

/// An array's elements where they lie. It keeps them alive.
class Memory {
 public:
  Memory() = default;
  explicit Memory(nb::handle array);

  /// A lazy view. Unless it is `frozen`, a weight is packed at each evaluation.
  TermPtr borrow(bool frozen = false) const;

  bool is_contiguous() const;
  bool is_same_view(const Memory& other) const;
  /// Whether a PyTorch tensor still has this address and size.
  bool is_held_by(nb::handle tensor) const;
  /// A hash of a few evenly spaced elements, or 0 on a GPU, where reading them would wait.
  i64 sample() const;
  explicit operator bool() const { return elements_ != nullptr; }

 private:
  std::shared_ptr<nb::ndarray<nb::ro>> elements_;
  bool is_torch_ = false;
};

/// An array over the buffer itself, which the library must not read again if the array may be
/// written. On a GPU it is the host's tensor, whatever the `library`.
nb::object array_over(BufferPtr buffer, const Shape& shape, DType dtype, Library library);

nb::tuple tuple_of(const Shape& shape);
nb::str name_of(DType dtype);

}  // namespace espalier::detail::python
