#include "single_ops.hpp"

namespace bench {
namespace {

template <class Op>
Workload on_rows(const char* name, Op op) {
  return {name, "", [op](Operands& random) -> Job {
            return [op, x = random.sparse(32)]() -> Results { return {op(x)}; };
          }};
}

Job batched_matmul(Operands& random) {
  const std::int64_t items = random.coords().shape()[0] / 32;
  return [a = random.dense({items, 32, 32}), b = random.dense({items, 32, 32})]() -> Results {
    return {es::matmul(a, b)};
  };
}

Job cross_entropy(Operands& random) {
  const es::Tensor logits = random.sparse(32).feats(), labels = es::argmax(logits, 1);
  return [=]() -> Results { return {es::cross_entropy(logits, labels)}; };
}

}  // namespace

const std::vector<Workload>& single_ops() {
  using Input = const es::SparseTensor&;
  static const std::vector<Workload> all{
      on_rows("cast", [](Input x) { return x.feats().bfloat16(); }),
      on_rows("sum", [](Input x) { return x.feats().sum(); }),
      on_rows("softmax", [](Input x) { return es::softmax(x.feats(), 1); }),
      on_rows("group_norm", [](Input x) { return es::eval(es::group_norm(x, 8)).feats(); }),
      on_rows("transpose", [](Input x) { return es::transpose(x.feats(), 0, 1); }),
      on_rows("pad",
              [](Input x) {
                return es::pad(x.feats(), {3, 5});
              }),
      {"cross_entropy", "", cross_entropy},
      {"batched_matmul", "", batched_matmul}};
  return all;
}

}  // namespace bench
