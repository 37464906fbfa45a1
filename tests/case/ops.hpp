// The ops that a case may call. Each group has a file in ops/ and a line in `all_ops`.
#pragma once

#include <map>
#include <string>

#include "case/value.hpp"

namespace conformance {

using Op = Value (*)(const Arguments&);
using OpTable = std::map<std::string, Op>;

OpTable attention_ops();
OpTable elementwise_ops();
OpTable layer_ops();
OpTable layout_ops();
OpTable masked_ops();
OpTable matrix_ops();
OpTable module_ops();
OpTable quantized_ops();
OpTable spatial_ops();
OpTable weight_ops();

inline OpTable all_ops() {
  OpTable ops;
  ops.merge(attention_ops());
  ops.merge(elementwise_ops());
  ops.merge(layer_ops());
  ops.merge(layout_ops());
  ops.merge(masked_ops());
  ops.merge(matrix_ops());
  ops.merge(module_ops());
  ops.merge(quantized_ops());
  ops.merge(spatial_ops());
  ops.merge(weight_ops());
  return ops;
}

}  // namespace conformance
