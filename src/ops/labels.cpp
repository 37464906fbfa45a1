#include "ops/labels.hpp"

#include "espalier/ops/compare.hpp"

namespace espalier::detail {

Tensor checked_labels(std::string_view op, const Type& logits, const Term& labels, i64 ignored) {
  const Shape &shape = logits.shape, &given = labels.type.shape;
  const Shape each = shape.slice(0, shape.rank() - 1);
  if (given != each && given != shape.with(-1, 1))
    fail(op, "for logits of shape ", shape, " the labels must be ", each, ", but are ", given);
  if (is_floating(labels.type.dtype))
    fail(op, "the labels must be integers, but are ", labels.type.dtype);
  const Type dense = dense_like(labels.type, each);
  Tensor stored(snapshot({dense, labels.value}));
  for (const i64 label : stored.to_vector<i64>()) {
    if (label == ignored || (label >= 0 && label < shape[-1])) continue;
    fail(op, "the label ", label, " is neither one of the ", shape[-1],
         " classes nor the ignore_index, ", ignored);
  }
  return stored;
}

Value one_hot_rows(const Value& labels, i64 classes) {
  const i64 rows = labels->size;
  return ir::map(scalar_ops::equal, {int32, boolean, rows * classes},
                 along_rows(converted(labels, int32), rows, classes),
                 in_every_row(converted(ir::positions(classes), int32), rows, classes));
}

}  // namespace espalier::detail
