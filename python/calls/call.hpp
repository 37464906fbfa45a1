// One call of an op from Python: what its operands read, and PyTorch's modes at that moment.
#pragma once

#include <optional>

#include "bridge/tensor.hpp"
#include "bridge/unlocked.hpp"
#include "espalier/ops/random.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier::detail::python {

/// A class of ours that is no tensor, but that every op takes as one.
class TensorLike {
 public:
  virtual ~TensorLike() = default;
  virtual Type type() const = 0;
  virtual TermPtr term(class Call& call) = 0;
};

/// The kind of a tensor, an array or a `TensorLike`; nothing for any other object.
std::optional<Kind> kind_of(nb::handle value);

class Call {
 public:
  /// If it `autocasts`, PyTorch's autocast applies to its operands.
  explicit Call(bool autocasts = false);

  /// The lazy value of an operand, which the results will read.
  TermPtr operand(nb::handle value);
  /// The same, in its own dtype even under autocast.
  TermPtr exact_operand(nb::handle value);
  /// The type of an operand whose values are not read.
  TermPtr rows(nb::handle value);
  /// An operand that is evaluated at once, into memory that nobody else changes.
  TermPtr snapshot(nb::handle value);

  /// Notes a device that the op runs on, besides its operands'.
  void use(Device device);
  void use(Library library) { library_ = std::max(library_, library); }
  Library library() const { return library_; }

  /// The generator for an op that was given none. With PyTorch it follows `torch.manual_seed`, so
  /// that a checkpoint's second call draws the same numbers.
  Generator& generator();
  /// Drawing from PyTorch advances its state, which an op that needs no numbers must not do. So the
  /// generator starts without a seed. If it was used, the op must be built again by a `Call` that
  /// has one.
  bool drew_without_seed() const { return !is_seeded_ && generator_.state() != 0; }
  /// `source` is a `torch.Generator`, or None for PyTorch's default.
  Generator& seed_from(nb::handle source);

  /// Runs `work` without the GIL, in PyTorch's gradient mode.
  template <class Work>
  decltype(auto) run(const Work& work) {
    const Unlocked unlocked({gpus_.data(), gpus_.size()}, grad_enabled_);
    return work();
  }

  /// A Python tensor for a result. A null term gives None.
  nb::object wrap(TermPtr term);

 private:
  Operand take(nb::handle value);
  OriginPtr origin(bool tracked);

  bool grad_enabled_, autocasts_, is_seeded_ = false;
  Library library_ = Library::none;
  boost::container::small_vector<Device, 2> gpus_;
  boost::container::small_vector<OriginPtr, 3> origins_;
  Generator generator_;
};

}  // namespace espalier::detail::python
