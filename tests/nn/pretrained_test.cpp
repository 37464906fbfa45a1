// Folders of weights in Hugging Face's layout. tests/package runs one in a program of its own.
#include <cmath>
#include <filesystem>

#include "espalier/nn.hpp"
#include "io/folder.hpp"
#include "support/testing.hpp"

namespace {

namespace fs = std::filesystem;

struct Head : es::nn::ModuleBase<Head> {
  BOOST_HANA_DEFINE_STRUCT(Head, (es::nn::Linear, out));

  explicit Head(const es::ModelConfig& config)
      : out(config.get<int>("channels"), config["head"].get("classes", 1)) {}
};

struct Pretrained : Folder {
  es::Tensor weight{std::vector{1.f, 2.f, 3.f, 4.f, 5.f, 6.f}, {2, 3}};
  es::Tensor bias{std::vector{7.f, 8.f}, {2}};

  Pretrained() {
    write("config.json", R"({"model_type": "head", "channels": 3, "head": {"classes": 2}})");
    es::save_safetensors(path("1.safetensors"), {{{"out.weight", weight}}, {{"format", "pt"}}});
    es::save_safetensors(path("2.safetensors"), {{{"out.bias", bias}}});
  }

  void index(const std::string& map) const {
    write("model.safetensors.index.json",
          R"({"metadata": {"total_size": 32}, "weight_map": )" + map + "}");
  }
  Head load() const { return es::nn::from_pretrained<Head>(path(""), es::default_device()); }

  void check(const Head& head) const {
    CHECK_FALSE(head.is_training());
    CHECK(head.out.weight.device() == es::default_device());
    CHECK(bytes_of(head.out.weight.value()) == bytes_of(weight));
    CHECK(bytes_of(head.out.bias.value()) == bytes_of(bias));
  }
};

}  // namespace

TEST_CASE_METHOD(Pretrained, "a model comes from one file or from shards", "[io]") {
  index(R"({"out.weight": "1.safetensors", "out.bias": "2.safetensors"})");
  check(load());
  CHECK(es::map_checkpoint(path("model.safetensors.index.json")).metadata.at("format") == "pt");

  // The hub's own cache holds links to its files.
  fs::remove(path("model.safetensors.index.json"));
  es::save_safetensors(path("blob"), {{{"out.weight", weight}, {"out.bias", bias}}});
  fs::create_symlink("blob", path("model.safetensors"));
  check(load());
  fs::rename(path("model.safetensors"), path("diffusion_pytorch_model.safetensors"));
  check(load());

  const Head half = es::nn::from_pretrained<Head>(path(""), {}, es::float16);
  CHECK(half.out.bias.dtype() == es::float16);
  CHECK(bytes_of(half.out.bias.value()) == packed(Endian::little, short{0x4700}, short{0x4800}));
}

TEST_CASE_METHOD(Pretrained, "a folder that is incomplete or inconsistent is refused", "[io]") {
  CHECK_REFUSED(load(), "neither model.safetensors nor pytorch_model.bin");

  const auto with_bias_in = [&](const std::string& file) {
    index(R"({"out.weight": "1.safetensors", "out.bias": )" + file + "}");
    return load();
  };
  CHECK_REFUSED(with_bias_in(R"("3.safetensors")"), "3.safetensors", "cannot be read");
  CHECK_REFUSED(with_bias_in(R"("1.safetensors")"), "out.bias", "has no such tensor");
  CHECK_REFUSED(with_bias_in(R"("../2.safetensors")"), "out.bias", "beside the index");
  CHECK_REFUSED(with_bias_in("2"), "weight_map.out.bias", "must be a string");
  CHECK_REFUSED(with_bias_in("[["), "index.json", "is not JSON");
  es::save_safetensors(path("2.safetensors"), {{{"out.bias", bias}, {"out.weight", weight}}});
  CHECK_REFUSED(with_bias_in(R"("2.safetensors")"), "does not place 'out.weight' in '2.");
  index("[]");
  CHECK_REFUSED(load(), "weight_map", "must be an object");
  index(R"({"out.weight": "1.safetensors"})");
  CHECK_REFUSED(load(), "missing: out.bias");

  write("config.json", R"({"channels": 3.5, "head": {}})");
  CHECK_REFUSED(load(), "config.json'.channels", "whole number");
  write("config.json", std::string(100'000, '[') + std::string(100'000, ']'));
  CHECK_REFUSED(load(), "config.json", "nested more than 64 deep");
  fs::remove(path("config.json"));
  CHECK_REFUSED(load(), "config.json", "cannot be read");
}

TEST_CASE("a config may have the numbers that Python writes beyond JSON's", "[host]") {
  const auto config = es::ModelConfig::parse(
      R"({"range": [-Infinity, Infinity], "best": NaN, "NaN": "a \" Infinity"})");
  CHECK(config["range"].list()[0].as<double>() == -HUGE_VAL);
  CHECK(config["range"].list()[1].as<float>() == HUGE_VALF);
  CHECK(std::isnan(config.get<float>("best")));
  CHECK(config.get<std::string>("NaN") == "a \" Infinity");
  CHECK_REFUSED(config.get<int>("best"), "whole number");
  CHECK_REFUSED(config["range"].list()[1].as<int>(), "whole number");
  for (const char* text : {"{NaN: 1}", "[NaNa]", "[1Infinity]", "[-NaN]"}) {
    CHECK_REFUSED(es::ModelConfig::parse(text), "is not JSON");
  }
}
