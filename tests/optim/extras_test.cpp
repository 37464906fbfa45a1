// Losses for rare classes, stochastic depth, the one-cycle schedule, and what users add themselves.
#include <cmath>

#include "espalier/autograd/gradcheck.hpp"
#include "espalier/nn.hpp"
#include "espalier/optim.hpp"
#include "oracle/axes.hpp"
#include "oracle/training.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

TEST_CASE("the Lovász and focal losses", "[gradients]") {
  // Class 3 is absent, and 9 is ignored.
  Array labels = Array::zeros({60});
  for (int row = 0; row < 60; ++row) labels.values[row] = row % 7 == 0 ? 9 : row * row % 5;
  const es::Tensor target = upload(labels, es::int64);
  const Array truth = Samples(2).array({60, 5}) > 0.;
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({60, 5});
    const Array p = softmax(x.plain, 1);
    double focal = 0;
    for (std::size_t row = 0; row < 60; ++row) {
      if (labels.values[row] == 9) continue;
      const double right = p.values[5 * row + std::size_t(labels.values[row])];
      focal -= std::pow(1 - right, 1.5) * std::log(right) / 51;
    }
    const auto binary = [](double logit, double y) {
      const double right = oracle::sigmoid(y > 0 ? logit : -logit);
      return -(y > 0 ? 0.25 : 0.75) * std::pow(1 - right, 2) * std::log(right);
    };
    return {
        {es::lovasz_softmax(x.tensor, target, {.ignore_index = 9}),
         lovasz_softmax(x.plain, labels, 9)},
        {es::focal_loss(x.tensor, target, {.gamma = 1.5f, .ignore_index = 9}), focal},
        {es::sigmoid_focal_loss(x.tensor, upload(truth), {.reduction = es::LossReduction::none}),
         oracle::zip(binary, x.plain, truth)}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
  CHECK(agrees(es::lovasz_softmax(upload(truth), target * 0 - 100), 0.));
  CHECK_REFUSED(es::lovasz_softmax(upload(truth), target), "lovasz_softmax", "9");
}

TEST_CASE("DropPath drops whole items, in training only") {
  const es::VarLenTensor x(upload(Array::zeros({800, 3}) + 3.), oracle::Sizes(400, 2));
  es::nn::DropPath layer(0.25f);
  es::manual_seed(1);
  const Array y = download(layer(x).feats()).reshaped({400, 6});
  const Array least = reduce(y, {1}, oracle::statistic(Reduction::min));
  CHECK(least.values == reduce(y, {1}, oracle::statistic(Reduction::max)).values);
  CHECK(std::abs(std::ranges::count(least.values, 4) - 300) < 35);
  CHECK(std::ranges::count(least.values, 4) + std::ranges::count(least.values, 0) == 400);
  CHECK(same_bits(layer.eval()(x).feats(), x.feats()));
}

TEST_CASE("a user's optimiser follows one_cycle_lr") {
  struct SignSgd final : es::optim::Optimizer {
    float lr = 1;
    explicit SignSgd(const es::nn::Parameter& parameter) : Optimizer("SignSgd", {"total"}) {
      add_group({parameter}, {{{"lr", &lr, INFINITY}}});
    }
    void advance(Update& update) const override {
      update.moments[0] = update.moments[0] + update.gradient;
      update.weight = update.weight - lr * es::sign(update.moments[0]);
    }
  };
  const es::nn::Parameter weight(upload(Array::zeros({2})));
  SignSgd optimizer(weight);
  es::optim::LRScheduler scheduler(optimizer, es::optim::one_cycle_lr(0.5, 10));
  double travelled = 0;
  for (int step = 0; step < 10; ++step) {
    const auto between = [](double from, double to, double part) {
      return to + (from - to) * (1 + std::cos(M_PI * part)) / 2;
    };
    const double want =
        step <= 2 ? between(0.02, 0.5, step / 2.) : between(0.5, 2e-6, (step - 2) / 7.);
    CHECK(std::abs(optimizer.lr - want) < 1e-6 * want);
    optimizer.zero_grad();
    es::backward(es::sum(weight * upload(Array::vector({3, -2}))));
    optimizer.step();
    scheduler.step();
    travelled += want;
  }
  CHECK(agrees(weight.value(), Array::vector({-travelled, travelled})));
}

TEST_CASE("gradcheck passes a right gradient and names a wrong one") {
  Samples samples(4);
  const std::vector<es::Tensor> inputs{samples.dense({5, 4}).tensor, samples.dense({3, 4}).tensor};
  CHECK(es::gradcheck([](const auto& in) { return es::tanh(es::linear(in[0], in[1])); }, inputs));
  const auto wrong = [](const auto& in) { return es::linear(in[0], in[1] * in[1].detach()); };
  CHECK(!es::gradcheck(wrong, inputs, {.raise_exception = false}));
  CHECK_REFUSED(es::gradcheck(wrong, inputs), "gradcheck", "input 1");
  const auto detached = [](const auto& in) { return in[0].detach(); };
  CHECK(!es::gradcheck(detached, inputs, {.raise_exception = false}));
  const auto tiny = [](const auto& in) { return 1e-6 * in[0] * in[0].detach(); };
  CHECK(!es::gradcheck(tiny, inputs, {.raise_exception = false}));
  const auto mean = [](const auto& in) { return es::mean(es::square(in[0])); };
  CHECK_REFUSED(es::gradcheck(mean, {samples.dense({5000}).tensor}), "gradcheck", "rounding");
}

TEST_CASE("a clone shares nothing with its original, and keeps its ties") {
  const es::nn::Linear tied(4, 4);
  es::nn::Sequential model{tied, es::nn::BatchNorm(4), tied, es::nn::SubMConv3d(4, 2, 3)};
  model.to(es::default_device());
  es::nn::Sequential copy = model.clone();
  const es::nn::StateDict before = model.state_dict();
  for (const auto& [name, value] : copy.state_dict()) CHECK(same_bits(value, before.at(name)));
  CHECK(copy.parameters().size() == model.parameters().size());

  Samples samples(5);
  es::eval(copy(samples.sparse(samples.cloud({9}), {4}).tensor));
  for (const es::nn::Parameter& parameter : copy.parameters()) es::nn::init::constant(parameter, 5);
  copy.eval();
  for (const auto& [name, value] : model.state_dict()) CHECK(same_bits(value, before.at(name)));
  CHECK(model[1].target<es::nn::BatchNorm>()->is_training());
}

TEST_CASE("a load that is not strict lists what it skipped") {
  es::nn::Sequential model{es::nn::Linear(2, 3), es::nn::Linear(3, 1)};
  const es::nn::StateDict before = model.state_dict(), given{{"0.weight", es::ones({3, 2})},
                                                             {"0.bias", es::ones({3})},
                                                             {"1.weight", es::ones({5, 3})},
                                                             {"head.bias", es::ones({5})}};
  CHECK_REFUSED(model.load_state_dict(given), "1.weight", "1.bias", "head.bias");
  const auto [missing, unexpected, mismatched] = model.load_state_dict(given, {.strict = false});
  using Names = std::vector<std::string>;
  CHECK((missing == Names{"1.bias"} && unexpected == Names{"head.bias"} &&
         mismatched == Names{"1.weight"}));
  CHECK(same_bits(model.state_dict().at("0.weight"), given.at("0.weight")));
  CHECK(same_bits(model.state_dict().at("1.weight"), before.at("1.weight")));
}
