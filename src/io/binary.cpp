#include "io/binary.hpp"

#include <utility>

namespace espalier::detail {

std::string to_row_major(const char* first, std::size_t size, const Shape& shape,
                         std::span<const std::int64_t> strides) {
  // The last axes are copied as one run, as far as they are contiguous.
  int rank = shape.rank();
  std::int64_t run = 1;
  while (rank > 0 && (shape[rank - 1] == 1 || strides[rank - 1] == run)) run *= shape[--rank];

  std::string ordered(shape.numel() * size, '\0');
  std::array<std::int64_t, Shape::kMaxRank> index{};
  std::int64_t from = 0;
  for (std::size_t to = 0; to < ordered.size(); to += run * size) {
    std::memcpy(&ordered[to], first + from * size, run * size);
    int axis = rank - 1;
    for (; axis >= 0 && index[axis] == shape[axis] - 1; --axis) {
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
    if (axis < 0) break;
    ++index[axis];
    from += strides[axis];
  }
  return ordered;
}

}  // namespace espalier::detail
