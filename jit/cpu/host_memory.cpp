#include "cpu/host_memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "backend/backend.hpp"
#include "core/sanitizers.hpp"
#include "espalier/core/memory.hpp"

namespace espalier::detail::cpu {
namespace {

constexpr std::size_t kLine = 64, kHugePage = 2 << 20;

/// malloc caches small blocks itself, and is faster for them than taking the pool's lock.
bool is_pooled(std::size_t bytes) { return !kMemoryIsChecked && bytes >= 32 << 10; }

void* obtain_pages(std::size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (::posix_memalign(&data, huge ? kHugePage : kLine, bytes) != 0) return nullptr;
  if (huge) ::madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

backend::Pool& pool();

/// While this exists, a `new` that fails anywhere in the program first frees the pool's idle
/// memory. If there is none, the program's previous handler is called.
class NewHandler {
 public:
  NewHandler() { previous = std::set_new_handler(handle); }
  NewHandler(const NewHandler&) = delete;
  /// Restores the previous handler, since the library may be in a plug-in that is being unloaded.
  ~NewHandler() {
    if (std::get_new_handler() == handle) std::set_new_handler(previous);
  }

 private:
  static void handle() {
    // A thread that holds any of the library's locks may hold the pool's, and would deadlock.
    if (!NoFork::is_held() && pool().clear()) return;
    if (previous == nullptr) throw std::bad_alloc();
    previous();
  }

  static inline std::new_handler previous = nullptr;
};

backend::Pool& pool() {
  return never_destroyed([] {
    auto* made = new backend::Pool(
        {.obtain = obtain_pages,
         .release = [](backend::Pool::Block segment) { std::free(segment.data); },
         .discard = [](backend::Pool::Block idle) { discard_pages(idle.data, idle.bytes); }});
    static const NewHandler handler;
    return made;
  });
}

/// Over-allocates so that the caller can align the block, because memalign skips malloc's fast
/// path.
void* obtain_small(std::size_t bytes) {
  return kMemoryIsChecked ? obtain_pages(bytes) : std::malloc(bytes + kLine);
}

}  // namespace

void discard_pages(void* data, std::size_t bytes) {
  const auto page = std::size_t(::getpagesize());
  if (std::align(page, page, data, bytes)) ::madvise(data, bytes / page * page, MADV_DONTNEED);
}

HostBuffer::HostBuffer(std::size_t size) {
  bytes = size;
  if (is_pooled(size)) {
    block_ = pool().take(size);
  } else {
    block_.data = obtain_small(size);
    if (block_.data == nullptr && pool().clear()) block_.data = obtain_small(size);
  }
  if (block_.data == nullptr) backend::refuse_allocation(Device::cpu(), size);
  data = reinterpret_cast<void*>(round_up(i64(address(block_.data)), kLine));
}

HostBuffer::~HostBuffer() { is_pooled(bytes) ? pool().give(block_) : std::free(block_.data); }

}  // namespace espalier::detail::cpu

void espalier::cpu_empty_cache() {
  detail::cpu::pool().clear();
  ::malloc_trim(0);
}
