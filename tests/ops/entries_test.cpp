// What an op's entry gives: its function, its tag in the type, and its line in the list.
#include <boost/hana/fold_left.hpp>
#include <cmath>

#include "espalier/expr/op_list.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"
#include "support/toy_op.hpp"

namespace {

/// The ops of a statement, operands first.
template <class Leaf>
std::string ops_of(const Leaf&) {
  return "";
}

template <class Op, class... Args>
std::string ops_of(const es::Expr<Op, Args...>& statement) {
  const auto append = [](const std::string& text, const auto& arg) { return text + ops_of(arg); };
  return boost::hana::fold_left(statement.operands(), std::string(), append) + Op::kName + ' ';
}

es::detail::OpEntry entry_of(std::string_view name) {
  const std::vector<es::detail::OpEntry> all = es::detail::op_list();
  const auto found = std::ranges::find(all, name, &es::detail::OpEntry::name);
  REQUIRE(found != all.end());
  return *found;
}

}  // namespace

TEST_CASE("an op from two new files fuses, and has a gradient", "[entries][portable]") {
  const Cloud cloud = Samples(5).cloud({9, 0, 4});
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.sparse(cloud, {6});
    const Array positive = oracle::map([](double v) { return std::exp(v); }, x.plain);
    Array want = positive;
    for (std::size_t row = 0; row < want.values.size(); row += 6) {
      double total = 0.5;
      for (int c = 0; c < 6; ++c) total += positive.values[row + c];
      for (int c = 0; c < 6; ++c) want.values[row + c] /= total;
    }
    return {{es::fused(es::share(es::exp(x.tensor), -1, 0.5f)), want}};
  };
  Samples samples(6);
  const Outcome outcome = program(samples)[0];
  CHECK(agrees(outcome.lazy, outcome.plain));
  CHECK(gradients_agree(program));
  CHECK_REFUSED(es::share(es::ones({3}, es::int32)), "share", "int32");
}

TEST_CASE("the op is in the type, and Hana can walk a statement", "[entries]") {
  const es::Tensor a = es::ones({2, 2}), b = es::ones({2, 2});
  static_assert(std::is_same_v<decltype(a + b), es::Expr<es::op::add, es::Tensor, es::Tensor>>);
  static_assert(std::is_same_v<decltype(a / b), es::Expr<es::op::div, es::Tensor, es::Tensor>>);
  CHECK(ops_of(es::softmax(es::linear(a * 2, b) / es::relu(b))) == "mul linear relu div softmax ");
}

TEST_CASE("the list has each op's arguments, kinds and doc comment", "[entries]") {
  const es::detail::OpEntry conv = entry_of("subm_conv");
  CHECK(conv.result == "sparse");
  CHECK((conv.arguments[0].name == "x" && conv.arguments[0].type == "sparse"));
  CHECK((conv.arguments[1].name == "weight" && conv.arguments[1].type == "dense"));
  CHECK(entry_of("softmax").arguments[1].default_value == "-1");
  for (const es::detail::OpEntry& entry : es::detail::op_list()) {
    INFO(entry.name);
    CHECK((!entry.doc.empty() && !entry.arguments.empty()));
  }
}

TEST_CASE("a formula gives its cost, the operands that it reads and its derivatives", "[entries]") {
  const es::detail::ScalarOp &silu = *entry_of("silu").scalar_op, &mul = *entry_of("mul").scalar_op;
  CHECK(silu.cost == entry_of("sigmoid").scalar_op->cost + mul.cost);
  CHECK((mul.reads == 0b11 && mul.derivatives[0]->reads == 0b10));
  CHECK(entry_of("add").scalar_op->derivatives[1]->reads == 0);
}

TEST_CASE("fused runs one kernel, or says why it cannot", "[entries][portable]") {
  Samples samples(7);
  const Cloud cloud = samples.cloud({30, 20});
  const auto x = samples.sparse(cloud, {8});
  const auto w = samples.weight({8, 3, 3, 3, 8});
  const Array want = oracle::map(oracle::relu, oracle::subm_conv(cloud.voxels, x.plain, w.plain));
  // The first call also builds the map and packs the weight.
  CHECK(agrees(es::fused(es::relu(es::subm_conv(x.tensor, w.tensor))), want));
  const std::int64_t before = es::stats().launches;
  es::fused(es::relu(es::subm_conv(x.tensor, w.tensor)));
  CHECK(es::stats().launches == before + 1);

  // A `Lazy` hides its ops from the type, so this is found at run time, before anything runs.
  const es::Lazy<es::SparseTensor> inner = es::subm_conv(x.tensor, w.tensor);
  CHECK_REFUSED(es::fused(es::subm_conv(inner, w.tensor)), "fused", "2 kernels",
                "reads_other_rows");
  CHECK(es::stats().launches == before + 1);
  CHECK(agrees(es::fused(x.tensor), x.plain));
}
