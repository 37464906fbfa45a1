#include "random/tree.hpp"
#include "support/testing.hpp"

namespace {

constexpr int kSeeds = 10;
constexpr int kSteps = 10;
constexpr int kLayoutSeeds = 3;
constexpr int kSpecialSeeds = 2;

void check_tree(int seed, int steps, const std::vector<trees::Rule>& extra = {}) {
  const trees::Tree tree(seed, steps, extra);
  INFO("seed " << seed << ":\n" << tree.listing());
  Together all;
  for (const trees::Branch& output : tree.outputs()) {
    all.expect("an output", output.lazy, output.sparse(), nearly(es::float32, 5e-5));
  }
  CHECK(all.agree());
}

/// Every `seeds`th rule, so that the seeds together use each once.
std::vector<trees::Rule> share_of(const std::vector<trees::Rule>& rules, int seed, int seeds) {
  std::vector<trees::Rule> share;
  for (std::size_t i = seed; i < rules.size(); i += seeds) share.push_back(rules[i]);
  return share;
}

void check_with_drawn(int seed, const std::vector<trees::Rule>& rules) {
  Samples samples(seed);
  std::vector<trees::Rule> drawn(2 + seed % 7);
  for (trees::Rule& rule : drawn) rule = rules[samples.below(std::ssize(rules))];
  check_tree(seed, seed % 8, drawn);
}

}  // namespace

TEST_CASE("random trees agree with the oracle", "[random]") {
  check_tree(GENERATE(range(0, kSeeds)), kSteps);
}

TEST_CASE("the seeds draw every rule", "[random]") {
  std::string listings;
  for (int seed = 0; seed < kSeeds; ++seed) listings += trees::Tree(seed, kSteps).listing();
  for (const trees::Rule& rule : trees::rules()) CHECK_THAT(listings, says(rule.name));
}

TEST_CASE("random trees that share out the layout ops agree with the oracle", "[trees]") {
  const int seed = GENERATE(range(0, kLayoutSeeds));
  check_tree(seed, 4, share_of(trees::layout_rules(), seed, kLayoutSeeds));
}

TEST_CASE("random trees that share out the special tensors agree with the oracle", "[trees]") {
  const int seed = GENERATE(range(0, kSpecialSeeds));
  check_tree(seed, 4, share_of(trees::special_rules(), seed, kSpecialSeeds));
}

// Minutes of compilation, for after a change to the scheduler: espalier-tests "[soak]"
TEST_CASE("many more random trees agree with the oracle", "[.][soak]") {
  const int seed = GENERATE(range(kSeeds, 200));
  check_tree(seed, 4 + seed % 20);
}

TEST_CASE("many more random trees with layout ops agree with the oracle", "[.][soak]") {
  check_with_drawn(GENERATE(range(kLayoutSeeds, 200)), trees::layout_rules());
}

TEST_CASE("many more random trees with special tensors agree with the oracle", "[.][soak]") {
  check_with_drawn(GENERATE(range(kSpecialSeeds, 200)), trees::special_rules());
}
