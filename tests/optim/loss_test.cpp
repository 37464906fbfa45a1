// Losses and dropout, with their gradients; and initialisers.
#include "espalier/nn.hpp"
#include "oracle/training.hpp"
#include "support/testing.hpp"

namespace {

constexpr auto kEachTerm = es::LossReduction::none;

template <class Kind>
Kind as_variable(Kind x) {
  return x.requires_grad_();
}

}  // namespace

TEST_CASE("elementwise losses and their gradients, at kinks and in the tails") {
  Samples samples(800);
  Array logits = samples.array({37}, -4, 4), targets = samples.array({37}, 0.05, 1);
  std::ranges::copy(std::array{0., 0., 0., 0.5, 20., -20., -500.}, logits.values.begin());
  std::ranges::copy(std::array{1., 0.25, 0.5, 0.5, 1., 1., 1.}, targets.values.begin());
  const auto x = twin(logits), y = twin(targets), w = twin(samples.array({37}, 0.5, 3));
  const es::Tensor input = as_variable(x.tensor), target = as_variable(y.tensor);

  using Term = std::function<double(double, double)>;
  const std::vector<Term> terms{
      [](double a, double b) { return (a - b) * (a - b); },
      [](double a, double b) { return std::abs(a - b); },
      oracle::kl_div,
      [](double a, double b) { return oracle::kl_div(a, std::exp(b)); },
      oracle::gaussian_kl,
      [](double a, double b) { return oracle::binary_cross_entropy(a, b, 3); }};
  const std::vector<es::Tensor> got = es::eval(std::vector{
      es::mse_loss(input, target, kEachTerm), es::l1_loss(input, target, kEachTerm),
      es::kl_div(input, target, {kEachTerm}), es::kl_div(input, target, {kEachTerm, true}),
      es::gaussian_kl(input, target, kEachTerm),
      es::binary_cross_entropy_with_logits(input, target,
                                           {w.tensor, upload(Array::vector({3})), kEachTerm})});

  // One backward kernel serves them all: each loss in turn is given ones, and the others zeros.
  for (std::size_t i = 0; i < terms.size(); ++i) {
    INFO("loss " << i);
    const Array weights = i + 1 == terms.size() ? w.plain : Array(1);
    CHECK(agrees(got[i], weights * oracle::zip(terms[i], x.plain, y.plain),
                 {.relative = 1e-5, .absolute = i + 1 == terms.size() ? 0 : 1e-6}));
    std::vector<es::Tensor> seeds;
    for (std::size_t j = 0; j < terms.size(); ++j)
      seeds.push_back(upload(Array::zeros({37}) + double(i == j)));
    const auto slopes = es::grad(got, {input, target}, seeds, {.retain_graph = true});
    for (const int side : {0, 1}) {
      const auto slope = [&](double a, double b) {
        const double da = side == 0 ? 1e-5 : 0, db = 1e-5 - da;
        return (terms[i](a + da, b + db) - terms[i](a - da, b - db)) / 2e-5;
      };
      CHECK(agrees(slopes[side], weights * oracle::zip(slope, x.plain, y.plain),
                   {.relative = 1e-4, .absolute = 1e-5}));
    }
  }
}

TEST_CASE("losses reduce sparse and half operands in float32") {
  Samples samples(801);
  const Cloud cloud = samples.cloud({400, 0, 300});
  const auto x = samples.sparse(cloud, {8}, es::float16);
  const auto mask = twin(samples.array({700, 8}) > 0, es::boolean);
  const es::SparseTensor target(mask.tensor, cloud.set);
  const auto term = [](double a, double b) { return oracle::binary_cross_entropy(a, b); };
  const double sum = oracle::sum_all(oracle::zip(term, x.plain, mask.plain));

  Together losses;
  const auto expect = [&](es::LossReduction how, double divisor) {
    losses.expect("over " + std::to_string(divisor),
                  es::binary_cross_entropy_with_logits(x.tensor, target, {.reduction = how}),
                  sum / divisor);
  };
  expect(es::LossReduction::sum, 1);
  expect(es::LossReduction::mean, 700 * 8);
  expect(es::LossReduction::batchmean, 700);
  CHECK(losses.agree());

  const es::Tensor none = as_variable(upload(Array::zeros({0, 8})));
  const es::Tensor nothing = es::mse_loss(none, none);
  CHECK(nothing.item() == 0);
  CHECK(es::grad(nothing, none)[0].shape() == none.shape());

  const es::Tensor never = upload(Array::vector({0})),
                   log_never = upload(Array::vector({-INFINITY}));
  CHECK(es::kl_div(log_never, never, {kEachTerm}).item() == 0);

  CHECK_REFUSED(es::mse_loss(x.tensor, upload(Array::zeros({700, 1}))), "mse_loss", "[700, 1]");
  CHECK_REFUSED(es::l1_loss(target, x.tensor), "l1_loss", "floating-point");
  CHECK_REFUSED(es::kl_div(x.tensor, es::Tensor()), "kl_div", "undefined");
  CHECK_REFUSED(es::mse_loss(x.tensor, samples.sparse(samples.cloud({700}), {8}).tensor),
                "mse_loss");
  CHECK_REFUSED(es::binary_cross_entropy_with_logits(x.tensor, target,
                                                     {.weight = upload(Array::zeros({2, 1, 8}))}),
                "the weight", "[2, 1, 8]");
}

TEST_CASE("cross-entropy weighs classes, smooths labels and ignores one") {
  Samples samples(802);
  const Cloud cloud = samples.cloud({14, 9});
  const auto x = samples.sparse(cloud, {5});
  const auto weights = twin(samples.array({5}, 0.2, 3));
  Array labels = Array::zeros({23});
  for (int row = 0; row < 23; ++row) labels.values[row] = row % 6 == 5 ? 255 : row % 6;
  const es::SparseTensor logits = as_variable(x.tensor);
  const es::CrossEntropyOptions options{weights.tensor, 255, 0.125f};

  const auto want = [&](const Array& values) {
    return oracle::mean_cross_entropy(values, labels, weights.plain, 255, 0.125);
  };
  const es::Tensor loss = es::cross_entropy(logits, upload(labels, es::int32), options);
  CHECK(agrees(loss, want(x.plain)));
  CHECK(agrees(es::grad(loss, logits)[0], oracle::gradient(want, x.plain)));

  const es::SparseTensor unlabelled(upload(Array::zeros({23, 1}) + 255, es::int32), cloud.set);
  const es::Tensor idle = es::cross_entropy(logits, unlabelled, options);
  CHECK(idle.item() == 0);
  CHECK(agrees(es::grad(idle, logits)[0], Array::zeros({23, 5})));

  Array extreme = x.plain + 1000, soft = samples.array({23, 5}, 0, 0.4);
  extreme.values[0] = -INFINITY;
  soft.values[0] = 0;
  const auto large = twin(extreme), probabilities = twin(soft);
  CHECK(agrees(es::cross_entropy(large.tensor, probabilities.tensor, {.reduction = kEachTerm}),
               oracle::cross_entropy(large.plain - 1000, probabilities.plain, 1)));

  CHECK_REFUSED(es::cross_entropy(logits, unlabelled), "label 255", "5 classes", "-100");
  CHECK_REFUSED(es::cross_entropy(logits, upload(Array::zeros({22}), es::int64)), "[23]", "[22]");
  CHECK_REFUSED(es::cross_entropy(logits, logits, {.weight = upload(labels)}), "weight", "[5]");
  CHECK_REFUSED(es::cross_entropy(logits, logits, {.label_smoothing = 2}), "label_smoothing");
}

TEST_CASE("dropout is seeded, and its gradient has the same mask") {
  Samples samples(803);
  const auto x = samples.sparse(samples.cloud({1500, 500}), {4});
  const es::SparseTensor input = as_variable(x.tensor);
  es::Generator generator(7);
  const es::SparseTensor y = es::dropout(input, 0.25f, true, generator);

  generator.manual_seed(7);
  const Array draws = download(es::rand({2000, 4}, es::Device::cpu(), generator));
  const Array factors = oracle::map([](double draw) { return draw < 0.25 ? 0 : 1 / 0.75; }, draws);
  CHECK(oracle::sum_all(factors) == Approx(8000).epsilon(0.03));
  CHECK(agrees(y, x.plain * factors));
  CHECK(agrees(es::grad(y, input, x.tensor)[0], x.plain * factors));

  es::nn::Dropout module(0.25f);
  es::manual_seed(7);
  CHECK(same_bits(es::eval(module(input)).feats(), y.feats()));
  CHECK(!same_bits(es::eval(module(input)).feats(), y.feats()));
  CHECK(agrees(module.eval()(input), x.plain, exactly()));
  CHECK(agrees(es::dropout(input, 1), Array::zeros({2000, 4})));
  CHECK_REFUSED(es::nn::Dropout(1.5f), "dropout", "1.5");
}

TEST_CASE("initialisers have their distributions", "[host]") {
  namespace init = es::nn::init;
  const es::nn::Parameter weight(es::zeros({100, 3, 3, 3, 25}));
  const auto variance = [&] { return oracle::variance()(download(weight.value()).values); };
  init::kaiming_uniform(weight, {.negative_slope = 0.5f});
  CHECK(variance() == Approx(2 / 1.25 / (27 * 25)).epsilon(0.03));
  init::kaiming_normal(weight, {.mode = init::Fan::out});
  CHECK(variance() == Approx(2. / (27 * 100)).epsilon(0.03));

  // Each value is the quantile of a uniform draw.
  es::Generator generator(3), again(3);
  init::trunc_normal(weight, 1, 0.5f, 0.25f, 3, generator);
  const auto below = [](double value) { return std::erfc((1 - value) / 0.5 / std::sqrt(2.)); };
  const Array levels =
      (oracle::map(below, download(weight.value())) - below(0.25)) / (below(3) - below(0.25));
  CHECK(agrees(es::rand(weight.shape(), {}, again), levels, {.absolute = 1e-5}));
  CHECK_REFUSED(init::trunc_normal(weight, 0, 1, 2, -2), "trunc_normal", "low < high");
}
