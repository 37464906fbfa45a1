// Reductions that keep the voxels.
#include <cmath>
#include <sstream>

#include "oracle/axes.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

TEST_CASE("reductions within rows, and their gradients", "[reduce]") {
  const Cloud cloud = Samples(1).cloud({9, 0, 4});
  const auto norm = [](double p) {
    return [=](const oracle::Values& values) {
      double total = 0;
      for (const double v : values) total += std::pow(std::abs(v), p);
      return std::pow(total, 1 / p);
    };
  };
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.sparse(cloud, {2, 5});
    const auto last = [&](Reduction op) { return reduce(x.plain, {2}, oracle::statistic(op)); };
    static_assert(es::SparseExpression<decltype(es::row_sum(x.tensor))>);
    return {
        {es::row_sum(x.tensor), last(Reduction::sum)},
        {es::row_prod(x.tensor), last(Reduction::prod)},
        {es::row_max(x.tensor), last(Reduction::max)},
        {es::row_min(x.tensor, -1, true), last(Reduction::min).reshaped({13, 2, 1})},
        {es::row_mean(x.tensor, {1, 2}),
         reduce(x.plain, {1, 2}, oracle::statistic(Reduction::mean))},
        {es::square(es::row_std(x.tensor, 2, false, 1)), reduce(x.plain, {2}, oracle::variance(1))},
        {es::row_var(x.tensor, 1), reduce(x.plain, {1}, oracle::variance())},
        {es::vector_norm(x.tensor, 3), oracle::reduce(x.plain, {2}, norm(3))},
        {es::normalize(x.tensor, 2, -1),
         x.plain / oracle::reduce(x.plain, {2}, norm(2)).reshaped({13, 2, 1})},
        {es::normalize(x.tensor, 1),
         x.plain / oracle::reduce(x.plain, {1}, norm(1)).reshaped({13, 1, 5})}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("a row of zeros is normalised to zeros, with a finite gradient", "[reduce]") {
  const es::Tensor x = upload(Array{{2, 2}, {0, 0, 3, -4}}).requires_grad_();
  CHECK(agrees(es::normalize(x), {{2, 2}, {0, 0, 0.6, -0.8}}));
  CHECK(agrees(es::vector_norm(x, INFINITY), Array::vector({0, 4})));
  es::backward(es::sum(es::vector_norm(x)));
  CHECK(agrees(x.grad(), {{2, 2}, {0, 0, 0.6, -0.8}}));
  CHECK_REFUSED(es::row_sum(es::VarLenTensor(x, {1, 1}), 0), "axis 0", "items");
  CHECK_REFUSED(es::vector_norm(x, 0), "vector_norm", "0");
}

TEST_CASE("rows that are measured together keep their own statistics", "[reduce][portable]") {
  Samples samples(2);
  const std::int64_t rows = GENERATE(1, 17, 70), width = GENERATE(3, 32, 45);
  CAPTURE(rows, width);
  Array values = samples.array({rows, width}, -4, 4);
  for (std::int64_t row = 0; row < rows; ++row)
    values.values[row * width + row % width] = double(row);
  if (rows > 1) values.values[5 * width + 2] = NAN;
  const auto x = twin(values);
  CHECK(agrees(es::softmax(x.tensor, 1), oracle::softmax(x.plain, 1), nearly(es::float32, 2e-5)));
  CHECK(agrees(es::layer_norm(x.tensor), oracle::layer_norm(x.plain), nearly(es::float32, 2e-5)));
  CHECK(agrees(es::row_max(x.tensor), reduce(x.plain, {1}, oracle::statistic(Reduction::max)),
               exactly()));
}

TEST_CASE("costly values that several of a row's reductions read", "[reduce][portable]") {
  const std::int64_t width = GENERATE(7, 40);
  CAPTURE(width);
  // More rows than a batch, and three costly values, of which the CPU keeps two.
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({19, width});
    const auto total = [](const Array& terms) {
      return reduce(terms, {1}, oracle::statistic(Reduction::sum)).reshaped({19, 1});
    };
    const auto share = [](const auto& terms) { return terms / es::sum(terms, 1, true); };
    const Array up = map([](double v) { return std::exp(v); }, x.plain),
                down = map([](double v) { return std::exp(-v); }, x.plain),
                wave = map([](double v) { return 2 + std::sin(v); }, x.plain);
    return {
        {es::softmax(x.tensor, 1) * share(es::exp(-x.tensor)) + share(2 + es::sin(x.tensor)),
         up / total(up) * (down / total(down)) + wave / total(wave)},
        {es::sum(es::softmax(x.tensor, 1) * x.tensor, 1, true), total(up / total(up) * x.plain)}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("a kept value that is also a result is stored without copying its array", "[host]") {
  const auto x = Samples(1).dense({19, 40});
  const auto powers = es::exp(x.tensor);
  const auto squashed = es::tanh(powers / es::sum(powers, 1, true));
  // The CPU puts off a costly pass's stores in a lambda, which copies all that it names.
  std::istringstream source(es::source(powers, squashed));
  int lambdas = 0;
  for (std::string line; std::getline(source, line);) {
    const std::size_t start = line.find("return [=, &a]");
    if (start == std::string::npos) continue;
    ++lambdas;
    CHECK(line.find('[', line.find('{', start)) == std::string::npos);
  }
  CHECK(lambdas == 1);

  const auto [first, second] = es::eval(powers, squashed);
  const Array want = map([](double v) { return std::exp(v); }, x.plain);
  const Array total = reduce(want, {1}, oracle::statistic(Reduction::sum)).reshaped({19, 1});
  CHECK(agrees(first, want));
  CHECK(agrees(second, map([](double v) { return std::tanh(v); }, want / total)));
}
