// Keeps borrowed GPU memory alive until the kernels that read it have run.
#pragma once

#include <list>

#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// The borrowed memory on one device. A loan ends when its buffer is destroyed, but its owner is
/// kept until the GPU has finished the work that was queued by then.
class Loans {
 public:
  using Owner = std::shared_ptr<const void>;

  Loans(Driver::Handle context, StreamOrder& order) : context_(context), order_(order) {}

  /// Starts a loan, and returns a handle for the buffer to hold. Dropping the handle ends the loan.
  Owner borrow(const void* data, std::size_t bytes, Owner owner);
  /// The owners of the borrowed memory that `buffers` lie in, for a graph to keep alive.
  std::vector<Owner> owners_of(BufferUses buffers);
  /// Releases the owners whose work is done. It runs their deleters, and does not wait.
  void collect() noexcept;

 private:
  struct Loan {
    u64 base, bytes;
    Owner owner;
    StreamOrder::Fence last_use = {};
  };

  void end(std::list<Loan>::iterator loan) noexcept;
  bool is_over(Loan& loan) noexcept;

  Driver::Handle context_;
  StreamOrder& order_;
  std::mutex mutex_;
  /// `ended_` is in the order in which the loans ended, so its fences pass in order too.
  std::list<Loan> active_, ended_;
  std::atomic<bool> any_ended_{false};
};

}  // namespace espalier::detail::cuda
