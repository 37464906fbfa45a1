#include "support/gradients.hpp"

#include "random/tree.hpp"
#include "support/testing.hpp"

namespace {

constexpr int kShares = 4;

std::vector<trees::Rule> differentiable_rules() {
  std::vector<trees::Rule> all = trees::layout_rules();
  for (const trees::Rule& rule : trees::special_rules()) {
    if (rule.differentiable) all.push_back(rule);
  }
  return all;
}

void check_tree_gradients(int seed, int steps, const std::vector<trees::Rule>& extra) {
  INFO("seed " << seed << ":\n" << trees::Tree(seed, steps, extra).listing());
  const auto program = [&](Samples& samples) {
    const trees::Tree tree(samples, steps, extra);
    std::vector<Outcome> outcomes;
    for (const trees::Branch& output : tree.outputs())
      outcomes.emplace_back(output.lazy, output.plain);
    return outcomes;
  };
  CHECK(gradients_agree(program, 1e-4, seed));
}

}  // namespace

TEST_CASE("gradients of a random tree agree with finite differences", "[gradients]") {
  check_tree_gradients(kShares, 6, {});
}

// These are hundreds of kernels, which NVRTC takes minutes over. Any device can run them.
TEST_CASE("gradients of random trees that share out all the ops", "[host][gradient-trees]") {
  const int seed = GENERATE(range(0, kShares));
  const std::vector<trees::Rule> all = differentiable_rules();
  std::vector<trees::Rule> share;
  for (std::size_t i = seed; i < all.size(); i += kShares) share.push_back(all[i]);
  check_tree_gradients(seed, 3, share);
}

TEST_CASE("gradients of many more random trees", "[.][soak][gradient-soak]") {
  const int seed = GENERATE(range(kShares + 1, 100));
  Samples samples(seed);
  const std::vector<trees::Rule> all = differentiable_rules();
  std::vector<trees::Rule> drawn(seed % 4);
  for (trees::Rule& rule : drawn) rule = all[samples.below(std::ssize(all))];
  check_tree_gradients(seed, 2 + seed % 11, drawn);
}
