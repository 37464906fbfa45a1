// Optimisers and their helpers, on gradients that are given outright.
#include "espalier/optim.hpp"
#include "oracle/training.hpp"
#include "support/child.hpp"
#include "support/testing.hpp"

namespace optim = es::optim;

namespace {

/// A GPU updates all the parameters in one launch.
int launches_for(int parameters) { return es::default_device().is_cuda() ? 1 : parameters; }

/// Parameters of several shapes, beside the oracle's values of them.
struct Learners {
  Samples samples{810};
  std::vector<es::nn::Parameter> params;
  std::vector<Array> plain, gradients;

  explicit Learners(es::DType dtype = es::float32) {
    for (const oracle::Sizes& shape : {oracle::Sizes{8, 3, 4}, {5, 7}, {}}) {
      const auto start = samples.dense(shape, dtype);
      params.emplace_back(start.tensor);
      plain.push_back(start.plain);
    }
  }

  void draw_gradients() {
    gradients.clear();
    for (std::size_t i = 0; i < params.size(); ++i) {
      const auto gradient = samples.dense(plain[i].shape, params[i].dtype());
      params[i].set_grad(gradient.tensor);
      gradients.push_back(gradient.plain);
    }
  }

  double norm() const {
    double squares = 0;
    for (const Array& gradient : gradients) squares += oracle::sum_all(gradient * gradient);
    return std::sqrt(squares);
  }

  template <class Rule>
  void follow(std::vector<Rule>& rules, double factor = 1) {
    for (std::size_t i = 0; i < plain.size(); ++i)
      plain[i] = rules[i].step(plain[i], gradients[i] * factor);
  }

  void check() const {
    for (std::size_t i = 0; i < plain.size(); ++i) CHECK(agrees(params[i].value(), plain[i]));
  }
};

std::vector<float> rates_of(const optim::Schedule& schedule, int steps) {
  optim::SGD optimizer({es::nn::Parameter(es::zeros({1}))}, {.lr = 8});
  std::vector<float> rates;
  for (optim::LRScheduler scheduler(optimizer, schedule); scheduler.last_epoch() < steps;
       scheduler.step()) {
    rates.push_back(optimizer.lr());
  }
  return rates;
}

}  // namespace

TEST_CASE("SGD follows each group's options") {
  Learners model;
  optim::SGD optimizer({model.params[0]}, {0.1f, 0.9f, 0.25f, 0.01f});
  optimizer.add_param_group({model.params[1]}, {.lr = 0.05f, .momentum = 0.5f, .nesterov = true});
  optimizer.add_param_group({model.params[2]}, {.lr = 0.2f, .weight_decay = 0.1f});
  std::vector<oracle::Sgd> rules{{0.1, 0.9, 0.25, 0.01}, {0.05, 0.5, 0, 0, true}, {0.2, 0, 0, 0.1}};
  for (int step = 0; step < 6; ++step) {
    model.draw_gradients();
    optimizer.step();
    model.follow(rules);
    rules[0].lr = optimizer.options(0).lr /= 2;
  }
  model.check();
}

TEST_CASE("AdamW is one kernel for all shapes, steps and options") {
  Learners model;
  optim::AdamW optimizer({model.params[0], model.params[1]}, {.lr = 0.1f});
  // Equal numbers must not merge into another kernel.
  optimizer.add_param_group({model.params[2]}, {0.5f, {0.5f, 0.5f}, 0.5f, 1});
  std::vector<oracle::AdamW> rules{{0.1}, {0.1}, {0.5, 0.5, 0.5, 0.5, 1}};
  for (int step = 0; step < 8; ++step) {
    model.draw_gradients();
    const es::Stats work = work_of([&] { optimizer.step(); });
    if (step > 0) CHECK((work.launches == launches_for(3) && work.compiles == 0));
    model.follow(rules);
  }
  model.check();

  optimizer.zero_grad();
  CHECK(work_of([&] { optimizer.step(); }).launches == 0);
}

TEST_CASE("gradients are clipped, and a step that is not finite is skipped") {
  Learners model;
  optim::AdamW optimizer(model.params, {.lr = 0.1f, .eps = 0.5f});
  std::vector<oracle::AdamW> rules(3, {.lr = 0.1, .eps = 0.5});
  for (const float limit : {2.f, 1000.f}) {
    model.draw_gradients();
    const optim::StepResult result = optimizer.step({.max_grad_norm = limit, .loss_scale = 4});
    CHECK(result.grad_norm.value_or(0) == Approx(model.norm() / 4));
    model.follow(rules, std::min(limit / model.norm(), 0.25));

    for (const double bad : {HUGE_VAL, std::nan("")}) {
      model.params[2].set_grad(upload(bad));
      CHECK(optimizer.step({.skip_non_finite = true}).skipped);
    }
  }
  model.check();

  model.draw_gradients();
  CHECK(optim::clip_grad_norm_(model.params, 3).item() == Approx(model.norm()));
  optim::clip_grad_value_(model.params, 0.25f);
  for (std::size_t i = 0; i < 3; ++i) {
    const auto clip = [&](double x) { return std::clamp(x * 3 / model.norm(), -0.25, 0.25); };
    CHECK(agrees(model.params[i].grad(), oracle::map(clip, model.gradients[i])));
  }
  model.params[1].set_grad(upload(Array::zeros({5, 7}) - 2));
  CHECK(optim::grad_norm({model.params[1]}, INFINITY).item() == 2);
  CHECK(optim::grad_norm({model.params[1]}, 1).item() == Approx(70));
}

TEST_CASE("master weights keep updates that float16 would lose") {
  Learners model;
  optim::SGD optimizer(model.params, {.lr = 1e-4f});
  optimizer.set_precision(es::float16);
  std::vector<oracle::Sgd> rules(3, {1e-4});
  for (int step = 0; step < 10; ++step) {
    if (step == 5) {
      // What is assigned from outside replaces the master copy too.
      model.plain[1] = Array::zeros({5, 7}) + 3;
      model.params[1].assign(upload(model.plain[1], es::float16));
    }
    model.draw_gradients();
    const es::Stats work = work_of([&] { optimizer.step(); });
    CHECK(work.launches == launches_for(3));
    model.follow(rules);
  }
  CHECK(agrees(model.params[0].value(), model.plain[0], nearly(es::float16)));
  optimizer.set_precision(es::float32);
  model.check();
}

TEST_CASE("the loss scale backs off from overflow, and rescues small gradients") {
  const es::nn::Parameter weight(upload(Array::zeros({3}), es::float16));
  optim::SGD optimizer({weight}, {.lr = 0x1p26f});
  optim::GradScaler scaler({.init_scale = 0x1p43f, .growth_interval = 2});
  std::vector<bool> skipped;
  for (int step = 0; step < 7; ++step) {
    optimizer.zero_grad();
    // The gradient, 2⁻²⁶, is less than any float16; times 2⁴², it is more than any.
    scaler.scale(weight.float32() * 0x1p-26f).backward(upload(Array::vector({1, 1, 1})));
    skipped.push_back(scaler.step(optimizer).skipped);
    scaler.update();
  }
  CHECK(skipped == std::vector{true, true, false, false, true, false, false});
  CHECK(scaler.get_scale() == 0x1p42f);
  CHECK(weight.to_vector<float>() == std::vector(3, -4.f));
  CHECK_REFUSED(scaler.update(), "must follow a step");
}

TEST_CASE("scaled gradients are clipped at their true level, or refused") {
  const es::nn::Parameter weight(upload(Array::zeros({2})));
  optim::SGD optimizer({weight}, {.lr = 1});
  optim::GradScaler scaler({.init_scale = 1024});
  const auto backward = [&](double first, double second) {
    optimizer.zero_grad();
    const es::Tensor loss = es::sum(weight * upload(Array::vector({first, second})));
    es::eval(scaler.scale(loss)).backward();
  };
  backward(3, -4);
  CHECK_REFUSED(optim::clip_grad_norm_({weight}, 1), "clip_grad_norm_", "GradScaler");
  CHECK_REFUSED(optimizer.step(), "SGD", "GradScaler", "loss_scale");
  CHECK(scaler.clip_grad_norm_({weight}, 2.5f).item() == 5);
  CHECK_REFUSED(optim::clip_grad_value_({weight}, 1), "clip_grad_value_", "GradScaler");
  scaler.clip_grad_value_({weight}, 1.75f);
  CHECK_FALSE(scaler.step(optimizer).skipped);
  CHECK(agrees(weight.value(), Array::vector({-1.5, 1.75})));

  // Neither clip may hide an overflow from the step.
  backward(1e37, 1);
  scaler.clip_grad_value_({weight}, 1);
  CHECK(scaler.step(optimizer).skipped);
  scaler.clip_grad_norm_({weight}, 1);
  CHECK(scaler.step(optimizer).skipped);

  backward(3, -4);
  weight.set_grad(weight.grad() / scaler.get_scale());
  CHECK(optim::clip_grad_norm_({weight}, 1).item() == 5);
}

TEST_CASE("a state holds every option that decides the run") {
  Learners model;
  optim::SGD first(model.params, {.lr = 0.1f, .momentum = 0.5f, .nesterov = true});
  optim::SGD resumed(model.params);
  std::vector<oracle::Sgd> rules(3, {0.1, 0.5, 0, 0, true});
  for (optim::SGD* optimizer : {&first, &resumed}) {
    model.draw_gradients();
    optimizer->step();
    model.follow(rules);
    if (optimizer == &first) resumed.load_state_dict(first.state_dict());
  }
  model.check();

  optim::GradScaler scaler;
  scaler.load_state_dict(
      optim::GradScaler({.init_scale = 2, .growth_factor = 3, .growth_interval = 1}).state_dict());
  first.zero_grad();
  scaler.step(first);
  scaler.update();
  CHECK(scaler.get_scale() == 6);

  const es::nn::Parameter& weight = model.params[2];
  optim::WeightAverage average({weight});
  average.load_state_dict(optim::WeightAverage({weight}, 0.75f).state_dict());
  for (const double value : {0, 8}) {
    weight.assign(upload(value));
    average.update_parameters();
  }
  average.copy_to_parameters();
  CHECK(weight.value().item() == 2);
}

TEST_CASE("schedules give PyTorch's rates", "[host]") {
  using Rates = std::vector<float>;
  CHECK(rates_of(optim::step_lr(2, 0.5), 5) == Rates{8, 8, 4, 4, 2});
  CHECK(rates_of(optim::multi_step_lr({1, 3, 3}, 0.5), 5) == Rates{8, 4, 4, 1, 1});
  CHECK(rates_of(optim::exponential_lr(0.5), 3) == Rates{8, 4, 2});
  CHECK(rates_of(optim::polynomial_lr(4, 2), 6) == Rates{8, 4.5, 2, 0.5, 0, 0});
  CHECK(rates_of(optim::linear_lr(0.25, 1, 3), 5) == Rates{2, 4, 6, 8, 8});
  const auto warm_start =
      optim::sequential_lr({optim::linear_lr(0.5, 1, 2), optim::cosine_annealing_lr(3, 4)}, {2});
  CHECK(rates_of(warm_start, 6) == Rates{4, 6, 8, 7, 5, 4});
  CHECK_REFUSED(optim::step_lr(0), "step_lr", "positive");
  CHECK_REFUSED(optim::multi_step_lr({3, 1}), "ascend", "[3, 1]");
  CHECK_REFUSED(optim::sequential_lr({warm_start}, {2}), "1 for 1");
  CHECK_REFUSED(rates_of(optim::linear_lr(-1, 1, 2), 1), "lr", "-8");
}

TEST_CASE("averages are lent to the model") {
  Learners model;
  const es::nn::Parameter& weight = model.params[1];
  optim::WeightAverage moving({weight}, 0.75f), equal({weight});
  for (const double offset : {0, 4, 8}) {
    weight.assign(upload(model.plain[1] + offset));
    moving.update_parameters();
    equal.update_parameters();
  }
  {
    const auto averaged = moving.applied();
    CHECK(agrees(weight.value(), model.plain[1] + 2.75));
  }
  CHECK(agrees(weight.value(), model.plain[1] + 8));
  equal.copy_to_parameters();
  CHECK(agrees(weight.value(), model.plain[1] + 4));
}

TEST_CASE("a run that is saved and loaded goes on with the same bits") {
  struct Run {
    es::nn::Linear model = es::nn::Linear(4, 8).to(es::default_device());
    optim::AdamW optimizer{model.parameters(), {.lr = 0.01f}};
    optim::LRScheduler scheduler{optimizer, optim::cosine_annealing_lr(9)};
    optim::GradScaler scaler{{.init_scale = 2, .growth_interval = 2}};
    optim::WeightAverage average{model.parameters(), 0.5f};
    es::Generator generator;
    optim::TrainingState state{{"model", model},        {"optimizer", optimizer},
                               {"schedule", scheduler}, {"scaler", scaler},
                               {"average", average},    {"random", generator}};

    Run() { optimizer.set_precision(es::float16); }

    void train() {
      for (int step = 0; step < 3; ++step) {
        Samples samples(generator.next_key());
        model.weight.set_grad(samples.dense({8, 4}, es::float16).tensor);
        scaler.step(optimizer);
        scaler.update();
        scheduler.step();
        average.update_parameters();
      }
    }
  };
  const Scratch scratch;
  Run first, second;
  first.train();
  first.state.save(scratch / "early");
  second.state.load(scratch / "early");
  first.train();
  second.train();
  first.state.save(scratch / "first");
  second.state.save(scratch / "second");
  const es::Safetensors a = es::load_safetensors(scratch / "first"),
                        b = es::load_safetensors(scratch / "second");
  CHECK(a.tensors.contains("optimizer.state.0.exp_avg_sq"));
  for (const auto& [name, tensor] : a.tensors) {
    INFO(name);
    CHECK(same_bits(tensor, b.at(name)));
  }

  es::Safetensors damaged = es::load_safetensors(scratch / "early");
  damaged.tensors.erase("average.averages.1");
  es::save_safetensors(scratch / "damaged", damaged);
  CHECK_REFUSED(second.state.load(scratch / "damaged"), "'average'", "missing: averages.1");
  CHECK(second.scheduler.last_epoch() == 6);
  CHECK(same_bits(second.model.weight.value(), first.model.weight.value()));

  optim::SGD other(first.model.parameters());
  CHECK_REFUSED(other.load_state_dict(first.optimizer.state_dict()),
                "missing: param_groups.0.momentum", "extra: state.0.exp_avg");
}

TEST_CASE("optimisers leave frozen parameters alone, and refuse bad options", "[host]") {
  const es::nn::Linear layer(2, 2);
  layer.bias.requires_grad_(false);
  optim::AdamW optimizer(layer.parameters());
  CHECK((layer.weight.requires_grad() && !layer.bias.requires_grad()));

  CHECK_REFUSED(optimizer.add_param_group({layer.weight}, {}), "AdamW", "given before");
  CHECK_REFUSED(optimizer.options(1), "no group 1");
  CHECK_REFUSED(optim::SGD(std::vector<es::nn::Parameter>()), "SGD", "at least one");
  CHECK_REFUSED(optim::SGD({es::nn::Parameter()}), "parameter 0 is undefined");
  CHECK_REFUSED(optim::AdamW({layer.weight}, {.betas = {0.9f, 1}}), "betas.1", "below 1");
  CHECK_REFUSED(optimizer.step({.loss_scale = 0}), "loss_scale");
  CHECK_REFUSED(optim::GradScaler({.backoff_factor = 2}), "backoff_factor");
  CHECK_REFUSED(optim::WeightAverage({layer.weight}, 1.5f), "decay", "1.5");
  optimizer.options().lr = NAN;
  CHECK_REFUSED(optimizer.step(), "lr", "nan");
}

TEST_CASE("a GPU clips and updates many parameters in a few launches", "[.][cuda]") {
  const auto train = [](es::Device device) {
    Samples samples(77);
    std::vector<es::nn::Parameter> params;
    params.reserve(100);
    for (int i = 0; i < 100; ++i)
      params.emplace_back(samples.dense({1 + i * i % 97, 32}).tensor.to(device));
    es::optim::AdamW optimizer(params);
    std::int64_t launches = 0;
    for (int step = 0; step < 2; ++step) {
      for (const auto& parameter : params)
        parameter.set_grad(samples.dense({parameter.shape()[0], 32}).tensor.to(device));
      const std::int64_t before = es::stats().launches;
      es::optim::clip_grad_norm_(params, 1);
      optimizer.step();
      launches = es::stats().launches - before;
    }
    return std::pair(params, launches);
  };
  const auto [got, launches] = train(es::default_device());
  CHECK(launches <= 10);
  // The CPU launches each statement by itself, and other tests hold it to the oracle.
  const std::vector<es::nn::Parameter> want = train(es::Device()).first;
  for (std::size_t i = 0; i < got.size(); ++i)
    CHECK(agrees(got[i].value(), download(want[i].value())));
}
