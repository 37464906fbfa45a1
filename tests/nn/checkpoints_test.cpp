// What a module saves, and which checkpoints fit it.
#include <atomic>
#include <mutex>
#include <numeric>
#include <thread>

#include "espalier/nn.hpp"
#include "io/folder.hpp"
#include "support/testing.hpp"

namespace {

namespace nn = es::nn;
using Floats = std::vector<float>;

/// Its second member is left out of its parts.
template <class Member>
struct Forgetful : nn::ModuleBase<Forgetful<Member>> {
  BOOST_HANA_DEFINE_STRUCT(Forgetful, (nn::Linear, first));
  Member second;

  template <class... Arguments>
  explicit Forgetful(std::in_place_t, Arguments... arguments)
      : first(2, 2), second(std::move(arguments)...) {}
};

template <class Member>
Forgetful<Member> forgetting(Member member) {
  return Forgetful<Member>(std::in_place, std::move(member));
}

/// It inherits the parts of `Linear`, to which it cannot add.
struct Gained : nn::Linear {
  using nn::Linear::Linear;
  nn::Parameter gain{es::ones({5})};
};

es::Tensor counting(const es::Shape& shape) {
  Floats values(shape.numel());
  std::iota(values.begin(), values.end(), 0.f);
  return {values, shape};
}

}  // namespace

TEST_CASE_METHOD(Folder, "a module that would not save one of its tensors is refused", "[host]") {
  const nn::Linear layer(3, 4);
  auto net = forgetting(layer);
  CHECK_REFUSED(net.state_dict(), "[4, 3]", "BOOST_HANA_DEFINE_STRUCT");
  CHECK_REFUSED(net.parameters(), "[4, 3]");
  CHECK_REFUSED(net.to(es::float16), "[4, 3]");
  CHECK_REFUSED(net.save(path("a")), "[4, 3]");
  CHECK_FALSE(std::filesystem::exists(path("a")));

  const auto scaled = [gain = nn::Parameter(es::ones({5}))](const es::Lazy<es::SparseTensor>& x) {
    return x * gain;
  };
  CHECK_REFUSED(forgetting(nn::Parameter(es::ones({5}))).parameters(), "[5]");
  CHECK_REFUSED(forgetting(nn::Buffer(es::ones({5}))).parameters(), "[5]");
  CHECK_REFUSED(forgetting(std::optional(layer)).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(std::array{layer, layer}).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(std::vector{layer}).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(std::vector(5, layer)).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(std::vector{nn::Parameter(es::ones({5}))}).parameters(), "[5]");
  CHECK_REFUSED(forgetting(std::vector<nn::Module>{nn::ReLU(), layer}).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(nn::Sequential{layer}).parameters(), "[4, 3]");
  CHECK_REFUSED(forgetting(nn::Sequential{scaled}).parameters(), "[5]");
  CHECK_REFUSED((nn::Sequential{layer, scaled}).parameters(), "part '1'", "[5]");
  CHECK_REFUSED((nn::ModuleListOf<decltype(net)>{net}).parameters(), "part '0'", "[4, 3]");
  CHECK_REFUSED((nn::Sequential{Gained(2, 2)}).parameters(), "part '0'", "[5]");
}

TEST_CASE("members that hold no tensor of their own need not be parts", "[host]") {
  const nn::Linear teacher(3, 4);
  CHECK(forgetting(std::string("name")).parameters().size() == 2);
  CHECK(forgetting(nn::Parameter()).parameters().size() == 2);
  CHECK(forgetting(std::optional<nn::Linear>()).parameters().size() == 2);
  CHECK(forgetting(std::vector<std::unique_ptr<int>>()).parameters().size() == 2);
  CHECK(forgetting(&teacher).parameters().size() == 2);
  const std::array teachers{teacher, teacher, teacher};
  CHECK(forgetting(std::array{&teachers[0], &teachers[1], &teachers[2]}).parameters().size() == 2);
  CHECK(forgetting(std::make_shared<nn::Linear>(3, 4)).parameters().size() == 2);
  CHECK(forgetting(std::vector(3, nn::ReLU())).parameters().size() == 2);
  CHECK(Forgetful<std::mutex>(std::in_place).parameters().size() == 2);
  CHECK_FALSE(forgetting(nn::Dropout()).eval().second.is_training());

  auto alias = forgetting(teacher);
  alias.second = alias.first;
  std::atomic<int> listed = 0;
  const auto list = [&] {
    for (int i = 0; i < 100; ++i) listed += int(decltype(alias)(alias).parameters().size());
  };
  std::thread other(list);
  list();
  other.join();
  CHECK(listed == 400);
}

TEST_CASE("a tied weight may be stored under any one of its names", "[host]") {
  const nn::Linear layer(2, 2, {.bias = false});
  nn::Sequential net{layer, layer};
  const es::Tensor weight = counting({2, 2}), other(Floats{0, 1, 2, 4}, {2, 2});
  net.load_state_dict({{"1.weight", other}});
  CHECK(same_bits(layer.weight.value(), other));
  net.load_state_dict({{"0.weight", weight}, {"1.weight", counting({2, 2})}});
  CHECK_REFUSED(net.load_state_dict({{"0.weight", other}, {"1.weight", weight}}),
                "conflicting: 1.weight differs from 0.weight");
  CHECK_REFUSED(net.load_state_dict({}), "missing: 0.weight");
  CHECK(same_bits(layer.weight.value(), weight));
}

TEST_CASE("a checkpoint may lack a batch norm's counter, and nothing else", "[host]") {
  const nn::BatchNorm norm(2);
  norm.num_batches_tracked.assign(es::Tensor(std::vector<std::int64_t>{7}, es::Shape{}));
  nn::Sequential net{norm};
  nn::StateDict state = net.state_dict();
  state.erase("0.num_batches_tracked");
  state["0.bias"] = counting({2});
  net.load_state_dict(state);
  CHECK(norm.bias.to_vector<float>() == Floats{0, 1});
  CHECK(norm.num_batches_tracked.item<int>() == 7);
  state.erase("0.running_var");
  CHECK_REFUSED(net.load_state_dict(state), "missing: 0.running_var");
}

TEST_CASE_METHOD(Folder, "the prefixes of PyTorch's wrappers are removed", "[host]") {
  nn::Linear layer(2, 1, {.bias = false});
  for (const char* name : {"module.weight", "_orig_mod.weight", "_orig_mod.module.weight"}) {
    es::save_safetensors(path("a"), {{{name, counting({1, 2})}}});
    layer.load(path("a"));
    CHECK(layer.weight.to_vector<float>() == Floats{0, 1});
  }
}

TEST_CASE_METHOD(Folder, "each convolution is imported with its own options", "[host]") {
  using es::WeightLayout;
  const auto values = [](const auto& layer) { return layer.weight.template to_vector<float>(); };
  const nn::SparseConv3d plain(2, 3, 1, {.bias = false}),
      strided(2, 3, 1, {.stride = 2, .bias = false});
  const nn::Linear linear(2, 3, {.bias = false});
  nn::Sequential net{plain, nn::Sequential{strided}, linear};
  const es::Tensor tap = counting({3, 1, 1, 1, 2});
  es::save_safetensors(path("a"),
                       {{{"0.weight", tap}, {"1.0.weight", tap}, {"2.weight", counting({3, 2})}}});
  net.load(path("a"), WeightLayout::spconv2);
  CHECK(values(plain) == Floats{0, 3, 1, 4, 2, 5});
  CHECK(values(strided) == Floats{0, 1, 2, 3, 4, 5});
  CHECK(values(linear) == Floats{0, 1, 2, 3, 4, 5});
  CHECK_REFUSED(net.load(path("a"), WeightLayout::minkowski), "'0.weight'", "MinkowskiEngine");
  net.save(path("own"));
  CHECK_REFUSED(net.load(path("own"), WeightLayout::spconv2), "saved by Espalier");

  nn::SparseConv3d listed(1, 1, {3, 1, 3});
  es::save_safetensors(path("a"), {{{"kernel", counting({9, 1, 1})}, {"bias", counting({1, 1})}}});
  listed.load(path("a"), WeightLayout::minkowski);
  CHECK(values(listed) == Floats{0, 3, 6, 1, 4, 7, 2, 5, 8});
  listed.load(path("a"), WeightLayout::minkowski, es::AxisOrder::zyx);
  CHECK(values(listed) == Floats{0, 1, 2, 3, 4, 5, 6, 7, 8});

  nn::SparseConvTranspose3d up(4, 4, 1, {.stride = 2, .groups = 2, .bias = false});
  es::save_safetensors(path("a"), {{{"weight", counting({4, 2, 1, 1, 1})}}});
  up.load(path("a"), WeightLayout::torch_conv);
  CHECK(values(up) == Floats{0, 2, 1, 3, 4, 6, 5, 7});
}
