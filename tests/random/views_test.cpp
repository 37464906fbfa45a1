// Random chains of views, joins and reductions on dense tensors, whose strides must compose.
#include <array>
#include <sstream>
#include <utility>

#include "support/testing.hpp"

namespace {

class Chain {
 public:
  explicit Chain(int seed) : samples_(seed) {
    oracle::Sizes shape(2 + samples_.below(3));
    constexpr std::array kSizes{1, 2, 3, 4, 6, 16, 19};
    for (std::int64_t& size : shape) size = kSizes.at(samples_.below(kSizes.size()));
    const auto leaf = samples_.dense(shape);
    set("a leaf", leaf.tensor, leaf.plain);
  }

  void grow() {
    axis_ = static_cast<int>(samples_.below(std::ssize(plain_.shape)));
    const bool large = plain_.values.size() > 4000;
    switch (samples_.below(large ? 4 : 9)) {
      case 0: return slice();
      case 1: return transpose();
      case 2: return regroup();
      case 3: return reduce();
      case 4: return repeat();
      case 5: return pick();
      case 6: return join();
      case 7: return set("softmax", es::softmax(lazy_, axis_), softmax(plain_, axis_));
      default: return shift();
    }
  }

  void check() const {
    INFO(listing_.str());
    CHECK(agrees(lazy_, plain_, nearly(es::float32, 5e-5)));
  }

 private:
  std::int64_t size() const { return plain_.shape[axis_]; }

  void set(const char* name, const LazyDense& lazy, const Array& plain) {
    lazy_ = lazy;
    plain_ = plain;
    listing_ << name << " on axis " << axis_ << " gives " << lazy_.shape() << '\n';
  }

  void slice() {
    const std::int64_t start = samples_.below((size() + 1) / 2), step = 1 + samples_.below(2);
    if (samples_.below(3) == 0) {
      return set("a reversal", es::slice(lazy_, axis_, {-1 - start, {}, -step}),
                 take(plain_, axis_, oracle::steps(size() - 1 - start, -1, -step)));
    }
    set("slice", es::slice(lazy_, axis_, {start, {}, step}),
        take(plain_, axis_, oracle::steps(start, size(), step)));
  }

  void transpose() {
    oracle::Indices order = oracle::steps(0, std::ssize(plain_.shape));
    std::swap(order[axis_], order[samples_.below(std::ssize(order))]);
    set("permute", lazy_.permute(order), permute(plain_, order));
  }

  /// Moves a factor of one axis to another.
  void regroup() {
    oracle::Sizes shape = plain_.shape;
    const std::int64_t factor = size() % 2 == 0 ? 2 : size();
    shape[axis_] /= factor;
    shape[samples_.below(std::ssize(shape))] *= factor;
    set("reshape", lazy_.reshape(shape), plain_.reshaped(shape));
  }

  void reduce() {
    const Reduction op = samples_.below(2) == 0 ? Reduction::mean : Reduction::max;
    oracle::Sizes shape = plain_.shape;
    shape[axis_] = 1;
    const Array kept = oracle::reduce(plain_, {axis_}, oracle::statistic(op)).reshaped(shape);
    set("reduce", lazy_ + lazy_.reduce(op, axis_, true), plain_ + kept);
  }

  void repeat() {
    oracle::Indices sources = oracle::steps(0, 3 * size());
    for (std::int64_t& source : sources) source /= 3;
    set("repeat", es::repeat_interleave(lazy_, 3, axis_), take(plain_, axis_, sources));
  }

  void pick() {
    oracle::Indices rows(3);
    for (std::int64_t& row : rows) row = samples_.below(plain_.shape[0] + 1) - 1;
    set("index_select", es::index_select(lazy_, upload(oracle::listed(rows), es::int32)),
        take(plain_, 0, rows));
  }

  void join() {
    oracle::Sizes shape = plain_.shape;
    shape[axis_] = samples_.below(3);
    const auto other = samples_.dense(shape);
    set("cat", es::cat({lazy_, other.tensor, -lazy_}, axis_),
        oracle::cat({plain_, other.plain, 0 - plain_}, axis_));
  }

  void shift() {
    oracle::Sizes shape = plain_.shape;
    shape[axis_] = 1;
    const auto other = samples_.dense(shape);
    set("a broadcast", lazy_ + other.tensor, plain_ + other.plain);
  }

  Samples samples_;
  LazyDense lazy_;
  Array plain_ = 0;
  int axis_ = 0;
  std::ostringstream listing_;
};

}  // namespace

TEST_CASE("random chains of views agree with the oracle", "[.][soak]") {
  const int seed = GENERATE(range(0, 200));
  CAPTURE(seed);
  Chain chain(seed);
  for (int step = 0; step < 2 + seed % 5; ++step) chain.grow();
  chain.check();
}
