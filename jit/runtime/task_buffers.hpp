// Listing the buffers that a task uses, from the types of its fields.
//
// A task is an aggregate of numbers and device pointers, and C++ cannot name its fields. But it can
// initialise each of them from a probe that converts to any scalar type. The probe gives a mark for
// a pointer and zero for a number, so the marks show where the task's pointers are.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>

#include "core/buffer.hpp"

namespace espalier::detail::runtime {

struct FieldProbe {
  static constexpr u64 kRead = 0x5ead'5ead'5ead'5ead, kWritten = ~kRead;

  template <class T>
  requires std::is_scalar_v<T>
  operator T() const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(std::is_const_v<std::remove_pointer_t<T>> ? kRead : kWritten);
    } else {
      return T{};
    }
  }
};

template <class Task>
using TaskWords = std::array<u64, (sizeof(Task) + 7) / 8>;

/// Adds probes until the task has no field left. Nested structs and arrays take one for each
/// scalar.
template <class Task, class... Probes>
TaskWords<Task> probed_words(Probes... probes) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
  if constexpr (requires { Task{probes..., FieldProbe()}; }) {
    return probed_words<Task>(probes..., FieldProbe());
  } else {
    static_assert(
        !requires {
          Task{probes..., {}};
        },
        "a task holds only scalars and aggregates");
    TaskWords<Task> words{};
    const Task task{probes...};
    std::memcpy(words.data(), &task, sizeof task);
    return words;
  }
#pragma GCC diagnostic pop
}

/// The pointers of one task, with whether the task may write through each.
template <class Task>
class TaskBuffers {
 public:
  explicit TaskBuffers(const Task& task) {
    const TaskWords<Task> marks = probed_words<Task>();
    for (std::size_t i = 0; i < marks.size(); ++i) {
      if (marks[i] != FieldProbe::kRead && marks[i] != FieldProbe::kWritten) continue;
      BufferUse& use = uses_[count_++];
      std::memcpy(&use.data, reinterpret_cast<const std::byte*>(&task) + 8 * i, sizeof use.data);
      use.written = marks[i] == FieldProbe::kWritten;
    }
  }

  BufferUses list() const { return {uses_.data(), count_}; }

 private:
  std::array<BufferUse, std::tuple_size_v<TaskWords<Task>>> uses_{};
  std::size_t count_ = 0;
};

}  // namespace espalier::detail::runtime
