// The pickles here are written opcode by opcode. tests/fuzz/seeds/torch has some of PyTorch's own.
#include "espalier/io/torch.hpp"

#include <filesystem>

#include "espalier/io/safetensors.hpp"
#include "io/codecs.hpp"
#include "io/zipped.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

using namespace std::string_literals;

namespace {

using Sizes = std::vector<std::int64_t>;

std::string text(const std::string& words) {
  return 'X' + packed(Endian::little, std::uint32_t(words.size())) + words;
}

std::string number(std::int64_t value) { return "\x8a\x08" + packed(Endian::little, value); }

std::string numbers(const Sizes& values) {
  std::string tuple = "(";
  for (const std::int64_t value : values) tuple += number(value);
  return tuple + 't';
}

std::string call(const std::string& module, const std::string& name, const std::string& arguments) {
  return 'c' + module + '\n' + name + "\n(" + arguments + "tR";
}

/// A view of the only storage.
std::string view(std::int64_t offset, const Sizes& sizes, const Sizes& strides,
                 const std::string& type = "Byte") {
  const std::string storage = '(' + text("storage") + "ctorch\n" + type + "Storage\n" + text("0") +
                              text("cuda:0") + "K\1tQ";
  return call("torch._utils", "_rebuild_tensor_v2",
              storage + number(offset) + numbers(sizes) + numbers(strides) + "\x89}");
}

std::string dict(const Members& entries, const std::string& empty = "}") {
  std::string opcodes = empty + '(';
  for (const auto& [key, value] : entries) opcodes += text(key) + value;
  return opcodes + 'u';
}

std::string ordered_dict(const Members& entries) {
  return dict(entries, call("collections", "OrderedDict", ""));
}

std::string archive(const std::string& opcodes,
                    const std::string& storage = "\0\1\2\3\4\5\6\7\10\11"s) {
  return zipped({{"model/data.pkl", "\x80\2" + opcodes + '.'}, {"model/data/0", storage}});
}

struct TorchFile : Folder {
  std::map<std::string, es::Tensor> load(const std::string& bytes,
                                         const std::optional<std::string>& key = {}) const {
    return es::load_torch(write("a.pt", bytes), key);
  }

  es::Tensor tensor(const std::string& opcodes) const {
    return load(archive(dict({{"a", opcodes}}))).at("a");
  }
};

}  // namespace

TEST_CASE_METHOD(TorchFile, "a PyTorch tensor is a strided view of its storage", "[host]") {
  const auto values = [&](const std::string& opcodes) { return tensor(opcodes).to_vector<int>(); };
  CHECK(values(view(2, {2, 3}, {3, 1})) == std::vector{2, 3, 4, 5, 6, 7});
  CHECK(values(view(2, {2, 3}, {1, 2})) == std::vector{2, 4, 6, 3, 5, 7});
  CHECK(values(view(1, {2, 2}, {0, 8})) == std::vector{1, 9, 1, 9});
  CHECK(values(view(9, {}, {})) == std::vector{9});
  CHECK(values(call("torch._utils", "_rebuild_parameter", view(3, {1}, {99}) + "\x88}")) ==
        std::vector{3});
  CHECK(tensor(view(99, {0, 3}, {3, 1})).shape() == es::Shape{0, 3});

  const auto reads = [&](const char* type, auto stored, es::DType dtype, double value) {
    INFO(type);
    const std::string storage = packed(Endian::little, decltype(stored){}, stored);
    const es::Tensor read = load(archive(dict({{"a", view(1, {}, {}, type)}}), storage)).at("a");
    CHECK(read.dtype() == dtype);
    CHECK(read.to_vector<double>() == std::vector{value});
  };
  reads("Float", 1.5f, es::float32, 1.5);
  reads("Double", 0.1, es::float32, 0.1f);
  reads("Half", std::uint16_t{0xc100}, es::float16, -2.5);
  reads("BFloat16", std::uint16_t{0xc020}, es::bfloat16, -2.5);
  reads("Short", std::int16_t{-300}, es::int32, -300);
  reads("Long", std::int64_t{5'000'000'001}, es::int64, 5'000'000'001);
}

TEST_CASE_METHOD(TorchFile, "the state dict is found among a checkpoint's entries", "[host]") {
  const Members first{{"w", view(1, {}, {})}}, second{{"w", view(2, {}, {})}};
  const auto chosen = [&](const Members& entries, const std::optional<std::string>& key = {}) {
    return load(archive(dict(entries)), key).at("w").to_vector<int>().at(0);
  };
  const std::string loss = view(0, {}, {}), trace = path("trace");
  CHECK(chosen({{"state_dict", dict(first)},
                {"ema", ordered_dict(second)},
                {"loss", loss},
                {"hook", call("os", "mkdir", text(trace))}}) == 1);
  CHECK_FALSE(std::filesystem::exists(trace));
  CHECK(chosen({{"model", dict(first)}, {"ema", dict({{"state_dict", dict(second)}})}}) == 1);
  CHECK(chosen({{"model", dict({{"state_dict", dict(first)}})}, {"loss", loss}}) == 1);
  CHECK(chosen({{"weights", ordered_dict(first)}, {"loss", loss}}) == 1);
  for (const char* key : {"model", "weights"}) {
    CHECK_REFUSED(
        chosen({{key, dict({{"state_dict", dict(first)}})}, {"ema", ordered_dict(second)}}),
        "several dicts", "'ema'");
  }

  const Members rivals{{"student", dict(first)}, {"teacher", dict({{"trunk", dict(second)}})}};
  CHECK_REFUSED(chosen(rivals), "'student', 'teacher.trunk'", "load_torch(path, key)");
  CHECK(chosen(rivals, "teacher.trunk") == 2);
  CHECK_REFUSED(chosen(rivals, "ema"), "under 'ema', only under 'student'");
  CHECK_REFUSED(chosen({{"epoch", number(3)}}), "no dict of tensors", "state_dict()");
}

TEST_CASE_METHOD(TorchFile, "a PyTorch file serves wherever a checkpoint does", "[host]") {
  const std::string bytes = archive(dict({{"w", view(4, {}, {})}}));
  const auto value = [](const std::string& where) {
    return es::map_checkpoint(where).at("w").to_vector<int>().at(0);
  };
  CHECK(value(write("epoch_3.pth.tar", bytes)) == 4);
  write("pytorch_model.bin", bytes);
  CHECK(value(path("")) == 4);
  CHECK(value(write("a.index.json", R"({"weight_map": {"w": "pytorch_model.bin"}})")) == 4);
}

TEST_CASE_METHOD(TorchFile, "a PyTorch file that is damaged or unbounded is refused", "[host]") {
  const std::pair<std::string, const char*> tensors[]{
      {view(5, {6}, {1}), "beyond its storage"},
      {view(10, {}, {}), "beyond its storage"},
      {view(0, {3}, {INT64_MAX}), "beyond its storage"},
      {view(5, {2}, {-1}), "damaged"},
      {view(0, {2, 2}, {1}), "damaged"},
      {view(0, {1LL << 40}, {0}), "would take more than"},
      {view(0, {1LL << 40, 1LL << 40}, {0, 0}), "too large"},
      {view(0, Sizes(9, 1), Sizes(9, 1)), "9 axes"},
      {view(0, {3}, {1}, "Bool"), "neither 0 nor 1"},
      {view(0, {1}, {1}, "ComplexFloat"), "'ComplexFloatStorage'"},
      {call("torch._utils", "_rebuild_sparse_tensor", ""), "to_dense()"}};
  for (const auto& refused : tensors) CHECK_REFUSED(tensor(refused.first), "'a'", refused.second);

  const std::string whole = archive(dict({{"a", view(0, {1}, {1})}}));
  const std::pair<std::string, const char*> files[]{
      {whole.substr(0, whole.size() - 1), "truncated"},
      {replaced(whole, "\7\10\11", "\7\10\12"), "CRC"},
      {archive(dict({{"a", replaced(view(0, {}, {}), text("0"), text("1"))}})), "lacks the member"},
      {archive(std::string(1001, '(')), "nested more than 1000 deep"},
      {archive(std::string(5'000'001, 'N')), "more than 5000000 values"},
      {archive("X\xff\xff\xff\x7f"), "truncated"},
      {archive("Nr\xff\xff\xff\x7f"), "memo"},
      {archive("h\1"), "memo has no entry"},
      {archive("R"), "lacks its operands"},
      {archive("}q\0"s + text("model") + "h\0s"s), "no dict of tensors"},
      {zipped({{"a.npy", ""}}), "without data.pkl"},
      {"version https", "not written by torch.save"}};
  for (const auto& refused : files) CHECK_REFUSED(load(refused.first), "a.pt", refused.second);
}

TEST_CASE_METHOD(TorchFile, "a library that a format needs is named if it is missing", "[host]") {
  const es::detail::InputFile file("load_torch", write("a.pt", ""));
  CHECK_REFUSED(es::detail::load_codec(file, {"libabsent.so.1"}, "install absent"),
                "load_torch: ", "a.pt' needs libabsent.so.1", "install absent");
}
