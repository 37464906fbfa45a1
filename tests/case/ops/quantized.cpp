// Quantised tensors and 2:4 weights.
#include "case/ops.hpp"

namespace conformance {
namespace {

/// (x, scale, zero point, type, [axis])
Value quantize(const Arguments& args) {
  static const std::map<std::string, es::QDType> types{{"qint8", es::qint8},
                                                       {"quint8", es::quint8}};
  const es::QDType type = types.at(args[3].literal<std::string>());
  if (args.has(4)) {
    return es::quantize_per_channel(args[0].as<Dense>(), args[1].as<Dense>(), args[2].as<Dense>(),
                                    args[4].literal<int>(), type);
  }
  return es::quantize_per_tensor(args[0].as<Dense>(), args[1].literal<double>(),
                                 args[2].literal<std::int64_t>(), type);
}

Value int_repr(const Arguments& args) { return args[0].as<Quantized>().int_repr(); }

Value dequantize(const Arguments& args) { return args[0].as<Quantized>().dequantize(); }

Value quantized_linear(const Arguments& args) {
  return es::linear(args[0].as<Quantized>(), args[1].as<Quantized>(), args.optional_dense(2));
}

Value semi_structured(const Arguments& args) {
  return Dense(es::to_sparse_semi_structured(args[0].as<Dense>()));
}

}  // namespace

OpTable quantized_ops() {
  return {{"quantize", quantize},
          {"int_repr", int_repr},
          {"dequantize", dequantize},
          {"quantized_linear", quantized_linear},
          {"semi_structured", semi_structured}};
}

}  // namespace conformance
