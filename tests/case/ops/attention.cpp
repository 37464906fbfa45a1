// Attention, and the rotary embedding.
#include "case/ops.hpp"

namespace conformance {
namespace {

Value attention(const Arguments& args) {
  return args[0].with_expression([&](const auto& q) {
    return args[1].with_expression([&]<class Kind>(const Kind& k) -> Value {
      return es::attention(q, k, args[2].as<Kind>());
    });
  });
}

Value window_attention(const Arguments& args) {
  return es::window_attention(args[0].as<Sparse>(), args[1].as<Sparse>(), args[2].as<Sparse>(),
                              args.int3(3, 1), args.int3(4, 0));
}

Value rope(const Arguments& args) { return es::rope(args[0].as<Sparse>()); }

}  // namespace

OpTable attention_ops() {
  return {{"attention", attention}, {"window_attention", window_attention}, {"rope", rope}};
}

}  // namespace conformance
