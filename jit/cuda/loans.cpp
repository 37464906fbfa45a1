#include "cuda/loans.hpp"

namespace espalier::detail::cuda {

Loans::Owner Loans::borrow(const void* data, std::size_t bytes, Owner owner) {
  std::list<Loan> made;
  made.push_back({address(data), bytes, std::move(owner)});
  const auto loan = made.begin();
  std::unique_lock lock(mutex_);
  active_.splice(active_.end(), made);
  lock.unlock();
  return {data, [this, loan](const void*) { end(loan); }};
}

std::vector<Loans::Owner> Loans::owners_of(BufferUses buffers) {
  std::vector<Owner> owners;
  const std::lock_guard lock(mutex_);
  for (const Loan& loan : active_) {
    for (const BufferUse& use : buffers) {
      if (address(use.data) - loan.base < loan.bytes) owners.push_back(loan.owner);
    }
  }
  return owners;
}

void Loans::collect() noexcept {
  if (!any_ended_.load(std::memory_order_relaxed)) return;
  std::list<Loan> over;  // Freed after unlocking, since a deleter may call the library.
  const std::lock_guard lock(mutex_);
  while (!ended_.empty() && is_over(ended_.front())) {
    over.splice(over.end(), ended_, ended_.begin());
  }
  any_ended_ = !ended_.empty();
}

void Loans::end(std::list<Loan>::iterator loan) noexcept {
  std::list<Loan> over;
  const std::lock_guard lock(mutex_);
  try {
    const CurrentContext current(context_);
    loan->last_use = order_.fence();
  } catch (const std::exception&) {
    // The driver has shut down, so nothing reads the memory.
  }
  std::list<Loan>& next = is_over(*loan) ? over : ended_;
  next.splice(next.end(), active_, loan);
  any_ended_ = !ended_.empty();
}

bool Loans::is_over(Loan& loan) noexcept {
  try {
    const CurrentContext current(context_);
    return order_.has_passed(loan.last_use);
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const std::exception&) {
    return true;  // A context that has failed or shut down runs no more kernels.
  }
}

}  // namespace espalier::detail::cuda
