// A free-list allocator for small objects, such as IR nodes, of which every statement makes dozens.
#pragma once

#include <cstddef>
#include <new>

#include "core/sanitizers.hpp"

namespace espalier::detail {

/// Keeps a few freed objects per thread. It allocates one object at a time.
template <class T>
class Recycler {
 public:
  using value_type = T;

  Recycler() = default;
  template <class Other>
  Recycler(Recycler<Other>) {}

  T* allocate(std::size_t) {
    Link* link = spare.first;
    if (link == nullptr) {
      // The janitor is created on the slow path, so that the fast path needs no thread-local
      // initialisation guard.
      thread_local const Janitor janitor;
      return static_cast<T*>(::operator new(sizeof(T)));
    }
    spare.first = link->next;
    ++spare.room;
    return reinterpret_cast<T*>(link);
  }

  void deallocate(T* object, std::size_t) {
    if (spare.room <= 0) return ::operator delete(object);
    spare.first = new (object) Link{spare.first};
    --spare.room;
  }

  friend bool operator==(Recycler, Recycler) { return true; }

 private:
  struct Link {
    Link* next;
  };

  struct Spare {
    Link* first;
    int room;
  };

  /// Enables the thread's free list. At thread exit it empties and disables the list, so that
  /// objects freed later go straight to `operator delete`.
  struct Janitor {
    Janitor() { spare.room = kMemoryIsChecked ? 0 : 256; }
    ~Janitor() {
      while (Link* link = spare.first) {
        spare.first = link->next;
        ::operator delete(link);
      }
      spare.room = 0;
    }
  };

  static inline thread_local constinit Spare spare{};
};

}  // namespace espalier::detail
