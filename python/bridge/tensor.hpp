// The state of a Python tensor of any kind.
#pragma once

#include <span>

#include "bridge/origin.hpp"

namespace espalier::detail::python {

enum class Kind : std::uint8_t { dense, varlen, sparse };

/// In the binding, a variable-length value never has voxels, so its type tells its kind.
Kind kind_of(const Type& type);

/// A lazy value, with the arrays that it reads. The origin is null if there are none.
struct Operand {
  TermPtr term;
  OriginPtr origin;
};

/// It is in one of three states: an expression, a result in the library's memory, or an array. An
/// array is the user's own, or a result that has been handed over. Since its owner may write to it,
/// each op that uses it views it anew.
class AnyTensor {
 public:
  AnyTensor(Operand operand, Library library);
  AnyTensor(const Type& type, nb::object array, Library library);

  const Type& type() const { return operand_.term->type; }
  /// The type, with no value.
  TermPtr rows() const;
  Library library() const { return library_; }
  bool requires_grad() const;
  /// Null unless it is an array.
  nb::handle array_if_any() const { return array_; }

  /// The value, for an op that is being built.
  Operand operand(bool grad_enabled);

  /// Evaluates those that are expressions, as one statement and at most one autograd node.
  static void evaluate(std::span<AnyTensor* const> tensors);

  /// Evaluates, and gives the features as an array. Later calls give the same one.
  nb::object array(Library library);

  /// The coordinates as an array, once they have been asked for.
  nb::object coords;

 private:
  void become(nb::object array);

  /// For an array, the term has only a type.
  Operand operand_;
  nb::object array_;
  Library library_;
};

// These are Python's `Tensor`, `VarLenTensor` and `SparseTensor`.
struct DenseObject : AnyTensor {};
struct VarLenObject : AnyTensor {};
struct SparseObject : VarLenObject {};

/// Null if the object is no tensor of ours.
AnyTensor* as_tensor(nb::handle value);

/// A Python object of the class for the tensor's kind.
nb::object to_object(AnyTensor tensor);

/// Whether the term is a result in memory that only the library has, so that it reads no array.
bool is_self_contained(const Term& term);

}  // namespace espalier::detail::python
