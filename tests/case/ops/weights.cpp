// Weights from other libraries.
#include "case/ops.hpp"

namespace conformance {
namespace {

/// (weight, layout, axes, kernel, stride, groups)
Value import_weight(const Arguments& args) {
  using enum es::WeightLayout;
  static const std::map<std::string, es::WeightLayout> layouts{
      {"spconv2", spconv2},
      {"torchsparse1", torchsparse1},
      {"torch_conv", torch_conv},
      {"torch_conv_transpose", torch_conv_transpose}};
  const bool reversed = args[2].literal<std::string>() == "zyx";
  return es::import_weight(args[0].as<Dense>(), layouts.at(args[1].literal<std::string>()),
                           {.axes = reversed ? es::AxisOrder::zyx : es::AxisOrder::xyz,
                            .kernel = args[3].literal<std::vector<std::int64_t>>(),
                            .stride = args.int3(4, 1),
                            .groups = args[5].literal<int>()});
}

}  // namespace

OpTable weight_ops() { return {{"import_weight", import_weight}}; }

}  // namespace conformance
