#include "cuda/staging.hpp"

#include <algorithm>
#include <cstring>

namespace espalier::detail::cuda {

void Staging::upload(ChosenStream stream, void* to, const void* from, std::size_t bytes) {
  constexpr i64 kAlignment = 256;
  for (std::size_t done = 0; done < bytes;) {
    std::list<Chunk> one = check_out();
    Chunk& chunk = one.front();
    std::byte* const staged = chunk.data + chunk.used;
    const std::size_t part = std::min(bytes - done, kChunkBytes - chunk.used);
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, part);
    chunk.used += round_up(i64(part), kAlignment);
    try {
      // Each part is tracked separately, so that one stream's upload does not wait for another's.
      order_.track(staged, part, nullptr);
      const std::array used{BufferUse{to, true}, BufferUse{staged}};
      order_.submit(stream, used, [&] {
        driver().check(driver().upload(address(to) + done, staged, part, stream.handle),
                       "copying to the GPU");
      });
    } catch (...) {
      check_in(one);
      throw;
    }
    check_in(one);
    done += part;
  }
}

std::list<Staging::Chunk> Staging::check_out() {
  std::list<Chunk> one;
  std::unique_lock lock(mutex_);
  if (!open_.empty()) {
    one.splice(one.end(), open_, open_.begin());
    return one;
  }
  if (!full_.empty() && (full_.size() >= kMostChunks || order_.has_passed(full_.front().read))) {
    one.splice(one.end(), full_, full_.begin());
    lock.unlock();
    Chunk& oldest = one.front();
    try {
      if (!order_.wait_for(oldest.read))
        driver().check(Driver::kCaptureImplicit, "waiting for the default stream");
    } catch (...) {
      check_in(one);
      throw;
    }
    order_.forget(oldest.data, kChunkBytes);
    oldest = {oldest.data};
    return one;
  }
  lock.unlock();
  one.emplace_back();
  const OutsideCapture outside;
  driver().check(driver().allocate_pinned(&one.front().data, kChunkBytes, 0),
                 "allocating pinned memory");
  return one;
}

void Staging::check_in(std::list<Chunk>& one) noexcept {
  Chunk& chunk = one.front();
  const bool is_full = chunk.used == kChunkBytes;
  if (is_full) chunk.read = order_.fence(chunk.data, kChunkBytes);
  const std::lock_guard lock(mutex_);
  std::list<Chunk>& next = is_full ? full_ : open_;
  next.splice(next.end(), one);
}

}  // namespace espalier::detail::cuda
