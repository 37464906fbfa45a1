#include "espalier/tensor/print.hpp"

#include <array>
#include <charconv>
#include <functional>
#include <ostream>

#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

/// Joins `count` parts. Of more than `2 * edge + 2`, it shows only the first and the last `edge`.
std::string abridged(i64 count, i64 edge, std::string_view separator,
                     const std::function<std::string(i64)>& part) {
  std::vector<std::string> parts;
  for (i64 index = 0; index < count; ++index) {
    if (index == edge && count > 2 * edge + 2) {
      parts.emplace_back("...");
      index = count - edge;
    }
    parts.push_back(part(index));
  }
  return join(parts, separator);
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : shape_(tensor.shape()), dtype_(tensor.dtype()) {
    if (is_floating(dtype_)) {
      reals_ = tensor.to_vector<float>();
    } else {
      integers_ = tensor.to_vector<i64>();
    }
  }

  /// Formats the `index`th subarray over the axes from `axis` on. If `indent` is not negative, each
  /// row gets its own line.
  std::string block(int axis, i64 index, int indent = -1) const {
    if (axis == shape_.rank()) return element(index);
    const bool breaks = indent >= 0 && axis + 1 < shape_.rank();
    const std::string separator = breaks ? ",\n" + std::string(indent + 1, ' ') : ", ";
    const auto part = [&](i64 at) {
      return block(axis + 1, index * shape_[axis] + at, breaks ? indent + 1 : -1);
    };
    return "[" + abridged(shape_[axis], 3, separator, part) + "]";
  }

 private:
  std::string element(i64 index) const {
    if (dtype_ == boolean) return integers_[index] != 0 ? "true" : "false";
    if (!is_floating(dtype_)) return str(integers_[index]);
    std::array<char, 32> text{};
    char* last = text.data() + text.size();
    return {text.data(),
            std::to_chars(text.data(), last, reals_[index], std::chars_format::general, 5).ptr};
  }

  Shape shape_;
  DType dtype_;
  std::vector<float> reals_;
  std::vector<i64> integers_;
};

}  // namespace

std::string describe(const Term& tensor, bool spatial) {
  const Type& type = tensor.type;
  const Printer values(stored_tensor(buffer_of(tensor), type.shape, type.dtype));
  const std::string about =
      str("shape=", shape_of(type, spatial), ", dtype=", type.dtype, ", device=", type.device);
  if (type.coord_set == nullptr) return str("Tensor(", about, ")\n", values.block(0, 0, 0));

  const i64 rows = type.shape[0];
  const Printer places(spatial ? coordinate_set_of(*type.coord_set).coords()
                               : Tensor(batch_map_of(*type.coord_set)));
  const auto row = [&](i64 at) { return str(places.block(1, at), ": ", values.block(1, at)); };
  return str(spatial ? "SparseTensor(" : "VarLenTensor(", about, ", rows=", rows, ")",
             rows > 0 ? "\n  " : "", abridged(rows, 4, "\n  ", row));
}

std::ostream& write(std::ostream& out, const std::string& text) { return out << text; }

}  // namespace espalier::detail
