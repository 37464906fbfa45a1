// Masked tensors. Their arithmetic is in elementwise.cpp.
#include "case/ops.hpp"

namespace conformance {
namespace {

Value with_mask(const Arguments& args) {
  return es::masked(args[0].as<Dense>(), args[1].as<Dense>());
}

Value masked_reduce(const Arguments& args) {
  return es::reduce(args[0].as<Masked>(), args.reduction(1), args[2].literal<int>());
}

Value masked_softmax(const Arguments& args) {
  return es::softmax(args[0].as<Masked>(), args[1].literal<int>());
}

}  // namespace

OpTable masked_ops() {
  return {
      {"masked", with_mask}, {"masked_reduce", masked_reduce}, {"masked_softmax", masked_softmax}};
}

}  // namespace conformance
