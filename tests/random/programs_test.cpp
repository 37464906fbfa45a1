// Seeded programs of all the rules, at odd widths. Fused and unfused, each must give the oracle's
// values, and the same gradients, which agree with the oracle's finite differences.
#include <array>
#include <cstdlib>

#include "random/tree.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

constexpr int kPrograms = 4, kManyPrograms = 5000;

/// One seed in four may have rules with no derivative, and has no gradients.
bool has_gradients(int seed) { return seed % 4 != 3; }

std::vector<trees::Rule> rules_of(int seed) {
  // Families are drawn first, so that a small one is not rare.
  const std::array families{&trees::layout_rules(), &trees::special_rules(), &trees::dtype_rules(),
                            &trees::axis_rules(), &trees::axis_rules()};
  Samples samples(~seed);
  std::vector<trees::Rule> drawn;
  while (std::ssize(drawn) < 2 + seed % 3) {
    const std::vector<trees::Rule>& family = *families.at(samples.below(families.size()));
    const trees::Rule& rule = family[samples.below(std::ssize(family))];
    if (rule.differentiable || !has_gradients(seed)) drawn.push_back(rule);
  }
  return drawn;
}

trees::Tree program_of(int seed, const Samples& samples, bool fused) {
  return {samples, seed % 5 / 2, rules_of(seed), {{1, 2, 3, 5, 6, 9, 12, 17, 33}, fused}};
}

/// The outputs' values are checked on the way. A leaf that they do not depend on has no gradient.
std::vector<es::Tensor> run(int seed, bool fused) {
  CAPTURE(fused);
  Samples samples(seed), noise(~seed);
  std::vector<es::Tensor> leaves, seeds;
  if (has_gradients(seed)) {
    samples.on_draw = [&](Twin<es::Tensor>& leaf) {
      leaves.push_back(leaf.tensor.requires_grad_());
    };
  }
  const trees::Tree tree = program_of(seed, samples, fused);
  Together all;
  std::vector<LazyDense> outputs;
  for (const trees::Branch& output : tree.outputs()) {
    all.expect("an output", output.lazy, output.sparse(),
               {.relative = 5e-5, .absolute = 1e-6, .of_typical = 5e-5});
    outputs.push_back(output.lazy.feats());
    seeds.push_back(upload(noise.array(output.plain.shape)));
  }
  CHECK(all.agree());
  return has_gradients(seed) ? es::grad(outputs, leaves, seeds, {.allow_unused = true}) : leaves;
}

void check_program(int seed) {
  const trees::Tree tree = program_of(seed, Samples(seed), true);
  INFO("seed " << seed << ":\n" << tree.listing());
  const std::vector<es::Tensor> fused = run(seed, true), unfused = run(seed, false);
  if (!has_gradients(seed)) return;

  // A gradient that passes through a half type may be rounded to it.
  const double tolerance = tree.has(es::bfloat16) ? 2e-2 : tree.has(es::float16) ? 3e-3 : 1e-4;
  for (std::size_t leaf = 0; leaf < fused.size(); ++leaf) {
    CAPTURE(leaf);
    REQUIRE(fused[leaf].defined() == unfused[leaf].defined());
    if (!fused[leaf].defined()) continue;
    CHECK(agrees(fused[leaf], download(unfused[leaf]),
                 {unfused[leaf].dtype(), tolerance, 1e-5, tolerance}));
  }
  const auto outcomes = [&](Samples& samples) {
    const trees::Tree again = program_of(seed, samples, true);
    std::vector<Outcome> all;
    for (const trees::Branch& output : again.outputs()) all.emplace_back(output.lazy, output.plain);
    return all;
  };
  CHECK(gradients_agree(outcomes, tolerance, seed));
}

/// ESPALIER_TEST_PROGRAMS is FIRST-LAST, such as 250-499.
Catch::Generators::GeneratorWrapper<int> many_seeds() {
  const char* chosen = std::getenv("ESPALIER_TEST_PROGRAMS");
  if (chosen == nullptr) return Catch::Generators::range(0, kManyPrograms);
  const std::string text = chosen;
  return Catch::Generators::range(std::stoi(text), std::stoi(text.substr(text.find('-') + 1)) + 1);
}

}  // namespace

TEST_CASE("random programs agree fused, unfused and in the oracle", "[programs]") {
  check_program(GENERATE(range(0, kPrograms)));
}

TEST_CASE("many more random programs agree", "[.][many-programs]") {
  check_program(GENERATE(many_seeds()));
}
