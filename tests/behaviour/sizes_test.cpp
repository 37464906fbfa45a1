// Sizes that come from the data do not keep making new kernels.
#include "core/counters.hpp"
#include "oracle/axes.hpp"
#include "oracle/training.hpp"
#include "support/gradients.hpp"
#include "support/remembering.hpp"
#include "support/testing.hpp"

namespace {

/// Runs `step` for the `first` sizes, and returns how many kernels the `later` ones add.
template <class Step>
std::int64_t kernels_added(const oracle::Sizes& first, const oracle::Sizes& later,
                           const Step& step) {
  for (const std::int64_t size : first) step(size);
  const std::int64_t before = es::detail::counters.loads;
  for (const std::int64_t size : later) {
    CAPTURE(size);
    step(size);
  }
  return es::detail::counters.loads - before;
}

/// The same for a function of a size, whose values and gradients are checked.
std::int64_t kernels_added(std::vector<Outcome> (*function)(Samples&, std::int64_t)) {
  // A GPU has a kernel for each class of width, by its alignment and its power of two.
  const oracle::Sizes later = es::default_device().is_cuda() ? oracle::Sizes{139, 141, 143}
                                                             : oracle::Sizes{139, 160, 201, 256};
  return kernels_added({131, 137}, later, [&](std::int64_t size) {
    const auto program = [&](Samples& samples) { return function(samples, size); };
    CHECK(values_agree(program));
    CHECK(gradients_agree(program));
  });
}

}  // namespace

TEST_CASE_METHOD(Remembering, "products of two inputs compile nothing from the third size",
                 "[cliffs]") {
  CHECK(kernels_added([](Samples& samples, std::int64_t m) -> std::vector<Outcome> {
          const auto a = samples.dense({m + 9, 32}), b = samples.dense({m, 32});
          const Array scores = oracle::linear(a.plain, b.plain);
          return {{es::mean(es::square(es::linear(a.tensor, b.tensor))),
                   oracle::sum_all(scores * scores) / double(m * (m + 9))}};
        }) == 0);
  CHECK(kernels_added([](Samples& samples, std::int64_t n) -> std::vector<Outcome> {
          const auto x = samples.dense({n, 8}), y = samples.dense({n, 12});
          return {{es::matmul(es::transpose(x.tensor, 0, 1), y.tensor),
                   oracle::matmul(permute(x.plain, {1, 0}), y.plain)}};
        }) == 0);
}

TEST_CASE_METHOD(Remembering, "losses of [B, L] compile nothing from the third size", "[cliffs]") {
  CHECK(kernels_added([](Samples& samples, std::int64_t length) -> std::vector<Outcome> {
          const auto x = samples.dense({5, length}), y = samples.dense({5, length});
          const Array labels = Array::vector({0, 130, 7, 64, 99}), apart = x.plain - y.plain;
          return {{es::mse_loss(x.tensor, y.tensor),
                   oracle::sum_all(apart * apart) / double(5 * length)},
                  {es::cross_entropy(x.tensor, upload(labels, es::int64)),
                   mean_cross_entropy(x.plain, labels, Array::zeros({length}) + 1., -100, 0)}};
        }) == 0);
}

TEST_CASE_METHOD(Remembering, "cat of ever more tensors uses the same kernels", "[cliffs]") {
  CHECK(kernels_added({3, 4}, {5, 9, 30}, [](std::int64_t count) {
          const auto program = [&](Samples& samples) -> std::vector<Outcome> {
            std::vector<es::Tensor> parts, labels;
            std::vector<Array> plain, plain_labels;
            for (std::int64_t i = 0; i < count; ++i) {
              const auto part = samples.dense({70 + count + i, 6}),
                         label = samples.dense({70 + count + i});
              parts.push_back(part.tensor);
              plain.push_back(part.plain);
              labels.push_back(label.tensor);
              plain_labels.push_back(label.plain);
            }
            return {{es::cat(parts), oracle::cat(plain, 0)},
                    {es::cat(labels), oracle::cat(plain_labels, 0)}};
          };
          Samples samples(1);
          for (const Outcome& outcome : program(samples))
            CHECK(agrees(outcome.lazy, outcome.plain));
          CHECK(gradients_agree(program));
        }) == 0);
}

TEST_CASE_METHOD(Remembering, "the backward pass of a longer loop uses the same kernels",
                 "[cliffs]") {
  CHECK(kernels_added({4, 5}, {6, 11, 23}, [](std::int64_t steps) {
          CHECK(gradients_agree([&](Samples& samples) -> std::vector<Outcome> {
            auto state = samples.dense({10, 16});
            const auto weight = samples.weight({16, 16}), bias = samples.dense({16});
            for (std::int64_t step = 0; step < steps; ++step) {
              state = {map(oracle::tanh, oracle::linear(state.plain, weight.plain) + bias.plain),
                       es::tanh(es::linear(state.tensor, weight.tensor, bias.tensor))};
            }
            return {{state.tensor, state.plain}};
          }));
        }) == 0);
}

TEST_CASE_METHOD(Remembering, "so does a loop that is one statement", "[cliffs]") {
  CHECK(kernels_added({4, 5}, {6, 11, 23}, [](std::int64_t steps) {
          CHECK(gradients_agree([&](Samples& samples) -> std::vector<Outcome> {
            const auto x = samples.dense({10, 16}), bias = samples.dense({12});
            const auto up = samples.weight({12, 16}), down = samples.weight({16, 12});
            Outcome state(x.tensor, x.plain);
            for (std::int64_t step = 0; step < steps; ++step) {
              state = {
                  es::linear(es::tanh(es::linear(state.lazy, up.tensor, bias.tensor)), down.tensor),
                  oracle::linear(
                      map(oracle::tanh, oracle::linear(state.plain, up.plain) + bias.plain),
                      down.plain)};
            }
            return {state};
          }));
        }) == 0);
}

TEST_CASE_METHOD(Remembering, "bits do not depend on which sizes came earlier",
                 "[cliffs][portable]") {
  const auto run = [](std::int64_t width) {
    Samples samples(9);
    const es::Tensor a = samples.dense({37, 24}).tensor.requires_grad_(),
                     b = samples.dense({width, 24}).tensor.requires_grad_();
    const es::Tensor y = es::log_softmax(es::layer_norm(es::linear(a, b)));
    const es::Tensor loss = es::sum(es::sum(es::sin(y), 1));
    std::vector<es::Tensor> all = es::grad(loss, std::vector{a, b});
    all.insert(all.end(), {y, loss});
    return all;
  };
  const std::vector<es::Tensor> first = run(203);
  run(333);
  const std::vector<es::Tensor> again = run(203);
  for (std::size_t i = 0; i < first.size(); ++i) CHECK(same_bits(first[i], again[i]));
}
