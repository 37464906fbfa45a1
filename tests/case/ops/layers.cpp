// Norms and products with a weight.
#include "case/ops.hpp"

namespace conformance {
namespace {

Value layer_norm(const Arguments& args) {
  return args[0].with_expression(
      [&](const auto& x) { return es::layer_norm(x, args[1].literal<float>()); });
}

Value group_norm(const Arguments& args) {
  return args[0].with_expression([&](const auto& x) {
    return es::group_norm(x, args[1].literal<int>(), args.optional_dense(2), args.optional_dense(3),
                          args[4].literal<float>());
  });
}

Value linear(const Arguments& args) {
  return args[0].with_expression(
      [&](const auto& x) { return es::linear(x, args[1].as<Dense>(), args.optional_dense(2)); });
}

Value subm_conv(const Arguments& args) {
  return es::subm_conv(args[0].as<Sparse>(), args[1].as<Dense>(), args.optional_dense(2),
                       args.int3(3, 1));
}

Value conv(const Arguments& args) {
  return es::conv(args[0].as<Sparse>(), args[1].as<Dense>(), args.optional_dense(2),
                  args.int3(3, 1), args.int3(4, 0), args.int3(5, 1));
}

Value inverse_conv(const Arguments& args) {
  return es::inverse_conv(args[0].as<Sparse>(), args[1].as<Dense>(), args.optional_dense(2));
}

Value conv_transpose(const Arguments& args) {
  return es::conv_transpose(args[0].as<Sparse>(), args[1].as<Dense>(), args.optional_dense(2),
                            args.int3(3, 1));
}

}  // namespace

OpTable layer_ops() {
  return {{"layer_norm", layer_norm},        {"linear", linear}, {"group_norm", group_norm},
          {"subm_conv", subm_conv},          {"conv", conv},     {"inverse_conv", inverse_conv},
          {"conv_transpose", conv_transpose}};
}

}  // namespace conformance
