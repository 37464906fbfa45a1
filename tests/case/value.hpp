// What a case's program computes with.
#pragma once

#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "espalier/espalier.hpp"

namespace conformance {

namespace es = espalier;

using Json = nlohmann::json;
using Dense = es::Lazy<es::Tensor>;
using VarLen = es::Lazy<es::VarLenTensor>;
using Sparse = es::Lazy<es::SparseTensor>;
using Masked = es::Masked<Dense>;
using Matrix = es::SparseMatrix;
using Quantized = es::Quantized<Dense>;

/// A fault in the case or in the runner. Unlike an `es::Error`, it is no verdict of the library's.
struct BadCase : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A literal, an expression of any kind, or one of the special tensors.
class Value {
 public:
  explicit Value(Json literal) : held_(std::in_place_type<Json>, std::move(literal)) {}

  template <es::Expression E>
  Value(const E& expression) : held_(erase(es::Lazy(expression))) {}
  Value(const Masked& x) : held_(std::in_place_type<Masked>, x) {}
  Value(const Matrix& x) : held_(std::in_place_type<Matrix>, x) {}
  Value(const Quantized& x) : held_(std::in_place_type<Quantized>, x) {}

  bool is_null() const { return holds<Json>() && as<Json>().is_null(); }

  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(held_);
  }

  template <class T>
  const T& as() const {
    if (!holds<T>()) throw BadCase("an argument is of the wrong kind");
    return std::get<T>(held_);
  }

  template <class T>
  T literal() const {
    return as<Json>().get<T>();
  }

  /// Calls `function` with the expression, as its own kind.
  template <class Function>
  Value with_expression(const Function& function) const {
    if (holds<Sparse>()) return function(as<Sparse>());
    if (holds<VarLen>()) return function(as<VarLen>());
    return function(as<Dense>());
  }

  /// Likewise, but it must have items.
  template <class Function>
  Value with_rows(const Function& function) const {
    if (holds<Sparse>()) return function(as<Sparse>());
    return function(as<VarLen>());
  }

  /// The part of an expression that kernels compute.
  Dense elements() const {
    if (holds<Sparse>()) return as<Sparse>().feats();
    if (holds<VarLen>()) return as<VarLen>().feats();
    return as<Dense>();
  }

  /// Like `with_expression`, but it may be masked.
  template <class Function>
  Value with_tensor(const Function& function) const {
    if (holds<Masked>()) return function(as<Masked>());
    return with_expression(function);
  }

  /// Likewise, and a number will do too.
  template <class Function>
  Value with_operand(const Function& function) const {
    if (!holds<Json>()) return with_tensor(function);
    if (as<Json>().is_number_integer()) return function(literal<std::int64_t>());
    return function(literal<double>());
  }

 private:
  using Held = std::variant<Json, Dense, VarLen, Sparse, Masked, Matrix, Quantized>;

  template <class Kind>
  static Held erase(es::Lazy<Kind> expression) {
    return Held(std::in_place_type<es::Lazy<Kind>>, std::move(expression));
  }

  Held held_;
};

using Scope = std::map<std::string, Value>;

/// What a program has made so far, and where it runs.
struct Environment {
  es::Device device;
  Scope scope = {};
  /// The tensors whose gradients the case asks for. A module puts its parameters in the place of
  /// the inputs that it copied.
  std::map<std::string, es::Tensor> leaves = {};
};

/// The arguments of one call.
class Arguments {
 public:
  Arguments(std::vector<Value> values, Environment& environment)
      : values_(std::move(values)), environment_(environment) {}

  /// All that has a name so far.
  const Scope& scope() const { return environment_.scope; }
  std::map<std::string, es::Tensor>& leaves() const { return environment_.leaves; }

  /// Where the case runs.
  es::Device device() const { return environment_.device; }

  const Value& operator[](std::size_t index) const {
    if (index >= values_.size()) throw BadCase("a call has too few arguments");
    return values_[index];
  }

  /// False for an argument that is null or left out.
  bool has(std::size_t index) const { return index < values_.size() && !values_[index].is_null(); }

  std::optional<Dense> optional_dense(std::size_t index) const {
    if (!has(index)) return std::nullopt;
    return values_[index].as<Dense>();
  }

  /// From one integer or a list of three.
  es::Int3 int3(std::size_t index, es::Int3 otherwise) const {
    if (!has(index)) return otherwise;
    const Json& given = values_[index].as<Json>();
    if (given.is_number()) return given.get<int>();
    return {given.at(0).get<int>(), given.at(1).get<int>(), given.at(2).get<int>()};
  }

  es::Shape shape(std::size_t index) const {
    return (*this)[index].literal<std::vector<std::int64_t>>();
  }

  es::Reduction reduction(std::size_t index) const {
    static const std::map<std::string, es::Reduction> known{
        {"sum", es::Reduction::sum}, {"mean", es::Reduction::mean}, {"prod", es::Reduction::prod},
        {"max", es::Reduction::max}, {"min", es::Reduction::min},   {"amax", es::Reduction::max},
        {"amin", es::Reduction::min}};
    return known.at((*this)[index].literal<std::string>());
  }

 private:
  std::vector<Value> values_;
  Environment& environment_;
};

}  // namespace conformance
