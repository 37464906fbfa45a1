#include "random/tree.hpp"

#include <algorithm>
#include <utility>

namespace trees {
namespace {

constexpr std::size_t kLeaves = 2;

Cloud any_cloud(Samples& samples) {
  oracle::Sizes lengths{1 + samples.below(90)};
  for (std::int64_t more = samples.below(4); more > 0; --more) {
    lengths.push_back(samples.below(3) == 0 ? 0 : samples.below(60));
  }
  return samples.cloud(lengths);
}

Rule next_rule(Samples& samples, std::vector<Rule>& extra, std::int64_t steps_left) {
  const std::int64_t pick = extra.empty() ? 0 : samples.below(steps_left);
  if (pick >= std::ssize(extra)) return rules()[samples.below(std::ssize(rules()))];
  const Rule rule = extra[pick];
  extra.erase(extra.begin() + pick);
  return rule;
}

}  // namespace

Tree::Tree(Samples samples, int steps, std::vector<Rule> extra, Style style)
    : samples_(std::move(samples)), style_(std::move(style)), clouds_{any_cloud(samples_)} {
  const std::int64_t width = any_width();
  while (branches_.size() < kLeaves) {
    const Twin<es::SparseTensor> leaf = samples_.sparse(clouds_[0], {width});
    branches_.push_back({leaf.tensor, leaf.plain, &clouds_.front()});
  }
  for (std::int64_t left = steps + std::ssize(extra); left > 0; --left) {
    const Rule rule = next_rule(samples_, extra, left);
    listing_ += "v" + std::to_string(branches_.size()) + " = " + rule.name;
    // Growing from the newest branches makes trees deep rather than bushy.
    const std::size_t back = std::max<std::int64_t>(samples_.below(4) - 2, 0);
    Branch grown = rule.grow(*this, use(branches_.size() - 1 - back));
    listing_ += ", width " + std::to_string(grown.width()) + '\n';
    if (!style_.fused) grown.lazy = es::SparseTensor(grown.lazy);
    branches_.push_back(std::move(grown));
  }
}

std::vector<Branch> Tree::outputs() const {
  std::vector<Branch> chosen;
  for (std::size_t index = kLeaves; index < branches_.size(); ++index) {
    if (!used_.contains(index) || index == branches_.size() / 2) chosen.push_back(branches_[index]);
  }
  return chosen;
}

std::int64_t Tree::any_width() {
  return style_.widths.at(samples_.below(std::ssize(style_.widths)));
}

es::DType Tree::note(es::DType dtype) {
  listing_ += ' ' + to_string(dtype);
  return *dtypes_.insert(dtype).first;
}

const Branch& Tree::partner(const Branch& x) {
  std::vector<std::size_t> fitting;
  for (std::size_t index = 0; index < branches_.size(); ++index) {
    const Branch& other = branches_[index];
    if (other.cloud == x.cloud && other.width() == x.width()) fitting.push_back(index);
  }
  return use(fitting[samples_.below(std::ssize(fitting))]);
}

Branch Tree::moved(const es::Lazy<es::SparseTensor>& lazy, const oracle::Sparse& plain) {
  return {lazy, plain.feats,
          &clouds_.emplace_back(plain.voxels, es::Declared{.items = plain.items})};
}

const Branch& Tree::use(std::size_t index) {
  used_.insert(index);
  listing_ += " v" + std::to_string(index);
  return branches_[index];
}

}  // namespace trees
