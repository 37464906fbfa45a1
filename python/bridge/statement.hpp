// One evaluation, and the node that it adds to PyTorch's autograd graph.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bridge/origin.hpp"

namespace espalier::detail {
struct Tape;
}

namespace espalier::detail::python {

class Statement {
 public:
  /// Evaluates the terms together. Both lists must outlive the statement.
  Statement(std::span<const TermPtr> terms, std::span<const OriginPtr> origins);

  std::vector<TermPtr> take_results() { return std::move(results_); }

  /// Takes a PyTorch tensor for each result that requires a gradient, and gives them back as the
  /// outputs of one autograd node.
  nb::object attach(const nb::tuple& outputs);

 private:
  std::span<const TermPtr> terms_;
  std::span<const OriginPtr> origins_;
  Sources sources_;
  std::vector<TermPtr> results_;
  /// The tracked results' places in the library's autograd graph, without their memory.
  std::vector<Value> outputs_;
  /// The tape that this evaluation recorded, if any.
  std::shared_ptr<Tape> tape_;
};

/// Adds the two methods of espalier._torch's autograd function.
void bind_statement(nb::module_& module);

}  // namespace espalier::detail::python
