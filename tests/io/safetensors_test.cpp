#include "espalier/io/safetensors.hpp"

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "espalier/core/error.hpp"
#include "io/folder.hpp"
#include "support/catch.hpp"

namespace es = espalier;
namespace fs = std::filesystem;
using namespace std::string_literals;

namespace {

struct SafetensorsFile : Folder {
  es::Safetensors load(const std::string& bytes) const {
    return es::load_safetensors(write("a.safetensors", bytes));
  }
  std::string saved() const { return read("a.safetensors"); }

  fs::path file = path("a.safetensors"), folder = file.parent_path();
};

std::string framed(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":)" + offsets + R"(,"dtype":")" + dtype +
         R"(","shape":)" + shape + '}';
}

}  // namespace

TEST_CASE_METHOD(SafetensorsFile, "safetensors keep every dtype and shape bit for bit", "[io]") {
  const es::Device device = es::default_device();
  es::Safetensors content{.metadata = {{"note", "größe \"7\"\n"}, {"empty", ""}}};
  content.metadata["brackets"] = '"' + std::string(40, '[');
  for (const es::DType dtype : {es::boolean, es::uint8, es::int8, es::int32, es::int64, es::float16,
                                es::bfloat16, es::float32}) {
    std::vector<std::uint8_t> bytes(120);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = static_cast<std::uint8_t>(dtype == es::boolean ? i % 3 % 2 : 255 - 7 * i);
    }
    for (const es::Shape& shape : {es::Shape{}, es::Shape{0, 4}, es::Shape{3, 1, 5}}) {
      content.tensors[to_string(dtype) + to_string(shape)] =
          es::Tensor::from_bytes(bytes.data(), shape, dtype, device);
    }
  }

  es::save_safetensors(file, content);
  const es::Safetensors loaded = es::load_safetensors(file, device);

  CHECK(loaded.metadata == content.metadata);
  CHECK(loaded.tensors.size() == 24);
  for (const auto& [name, tensor] : content.tensors) {
    INFO(name);
    CHECK(loaded.at(name).device() == device);
    CHECK(loaded.at(name).dtype() == tensor.dtype());
    CHECK(loaded.at(name).shape() == tensor.shape());
    CHECK(bytes_of(loaded.at(name)) == bytes_of(tensor));
  }
}

TEST_CASE_METHOD(SafetensorsFile, "safetensors are read as the format defines them", "[io]") {
  const es::Safetensors loaded = load(
      framed('{' + entry("a", "BF16", "[1]", "[3,5]") + ',' + entry("b", "F16", "[]", "[1,3]") +
                 ',' + entry("c", "U8", "[1,1]", "[0,1]") + R"(,"__metadata__":{"k":"v"}} )",
             "\x07\x00\xc0\xc0\x3f"s));
  CHECK(loaded.at("a").to_vector<float>() == std::vector<float>{1.5f});
  CHECK(loaded.at("b").to_vector<float>() == std::vector<float>{-2.f});
  CHECK(loaded.at("c").to_vector<int>() == std::vector<int>{7});
  CHECK(loaded.metadata.at("k") == "v");
  CHECK_THROWS_WITH(loaded.at("d"), says("no tensor is named 'd' among [a, b, c]"));
  CHECK(load(framed("{}")).tensors.empty());
}

TEST_CASE_METHOD(SafetensorsFile, "safetensors are written with every tensor aligned", "[io]") {
  es::save_safetensors(file, {{{"a", es::Tensor(std::vector<std::uint8_t>{9}, {1})},
                               {"bb", es::Tensor(std::vector<std::int32_t>{258}, {1})}}});
  std::string header =
      '{' + entry("a", "U8", "[1]", "[4,5]") + ',' + entry("bb", "I32", "[1]", "[0,4]") + '}';
  REQUIRE(header.size() % 8 != 0);
  header.resize((header.size() + 7) / 8 * 8, ' ');
  CHECK(saved() == framed(header, "\x02\x01\x00\x00\x09"s));
}

TEST_CASE_METHOD(SafetensorsFile, "a safetensors file cut anywhere is refused", "[io]") {
  const std::string whole = framed('{' + entry("a", "I32", "[2]", "[0,8]") + '}', "12345678");
  CHECK(load(whole).at("a").numel() == 2);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    CHECK_THROWS_WITH(load(whole.substr(0, length)), says("is truncated"));
  }
}

TEST_CASE_METHOD(SafetensorsFile, "a safetensors header that lies is refused", "[io]") {
  const auto refused = [&](const std::string& members, const std::string& cause) {
    INFO(members);
    const std::string bytes = framed('{' + members + '}', "1234");
    CHECK_THROWS_AS(load(bytes), es::Error);
    CHECK_THROWS_WITH(load(bytes), says(cause) && says(file));
  };
  refused("nonsense", "has a header that is not JSON");
  refused("}\0{"s, "zero byte at offset 2");
  refused(R"("a":3)", "without dtype");
  refused(R"("a":{"dtype":3})", "dtype is no string");
  refused(R"("a":{"dtype":"U8","shape":[4]})", "without data_offsets");
  refused(R"("__metadata__":[])", "metadata that is not a JSON object");
  refused(R"("__metadata__":{"k":1})", "metadata 'k'");
  refused(entry("a", "F4", "[8]", "[0,4]"), "unsupported dtype F4");
  refused(entry("a", "U8", "[-4]", "[0,4]"), "shape is not a list of non-negative");
  refused(entry("a", "U8", "[4.5]", "[0,4]"), "shape is not a list of non-negative");
  refused(entry("a", "U8", "[4]", "[0,18446744073709551615]"), "data_offsets is not a list");
  refused(entry("a", "U8", "[1,1,1,1,1,1,1,1,4]", "[0,4]"), "9 axes");
  refused(entry("a", "F32", "[4294967296,4294967296]", "[0,0]"), "too large");
  refused(entry("a", "U8", "[0,1152921504606846976]", "[0,0]"), "too large");
  refused(R"("a":)" + std::string(64, '['), "nested more than 64 deep");
  refused(entry("a", "F32", "[2]", "[0,4]"), "takes 8 bytes");
  refused(entry("a", "U8", "[4]", "[4,0]"), "data_offsets are [4, 0]");
  refused(entry("a", "U8", "[4]", "[4]"), "data_offsets are [4]");
  refused(entry("a", "U8", "[1000000000000]", "[0,1000000000000]"), "is truncated");
  refused(entry("a", "U8", "[3]", "[1,4]"), "a gap");
  refused(entry("a", "U8", "[3]", "[0,3]"), "1 bytes after its tensors");
  refused(entry("a", "U8", "[3]", "[0,3]") + ',' + entry("b", "U8", "[2]", "[2,4]"), "an overlap");
  refused(entry("a", "BOOL", "[4]", "[0,4]"), "neither 0 nor 1");

  CHECK_THROWS_WITH(load(framed("[]")), says("not a JSON object"));
  CHECK_THROWS_WITH(load("version https:"), says("not a safetensors file") && says("Git LFS"));
  CHECK_THROWS_WITH(load("PK\3\4 and so on"), says("zip archive"));
}

TEST_CASE_METHOD(SafetensorsFile, "paths that safetensors cannot use are named", "[io]") {
  CHECK_THROWS_WITH(es::load_safetensors(file), says("cannot be read: No such file"));
  CHECK_THROWS_WITH(es::load_safetensors(folder), says("not a regular file"));
  CHECK_THROWS_WITH(es::save_safetensors(file / "b", {}), says("cannot be written: No such file"));
  CHECK_THROWS_WITH(es::save_safetensors(folder, {}), says("not a regular file"));
}

TEST_CASE_METHOD(SafetensorsFile, "saving safetensors replaces a file whole or not at all",
                 "[io]") {
  const es::Tensor one(std::vector<float>{1.f}, {1});
  es::save_safetensors(file, {{{"old", one}}});
  const std::string before = saved();

  CHECK_THROWS_WITH(es::save_safetensors(file, {{{"__metadata__", one}}}), says("reserves"));
  CHECK_THROWS_WITH(es::save_safetensors(file, {{{"\xff", one}}}), says("UTF-8"));
  CHECK_THROWS_WITH(es::save_safetensors(file, {{{"a", {}}}}), says("'a', which is undefined"));
  CHECK(saved() == before);

  std::ifstream reader(file, std::ios::binary);
  es::save_safetensors(file, {{{"new", one}}});
  CHECK(std::string(std::istreambuf_iterator<char>(reader), {}) == before);
  CHECK(es::load_safetensors(file).tensors.contains("new"));
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
}

TEST_CASE_METHOD(SafetensorsFile, "dtypes that Espalier lacks are converted", "[io]") {
  const auto reads = [&](const std::string& code, const std::string& bytes, es::DType dtype,
                         const std::vector<double>& values) {
    INFO(code);
    const std::string header = entry("a", code, '[' + std::to_string(values.size()) + ']',
                                     "[0," + std::to_string(bytes.size()) + ']');
    write("a.safetensors", framed('{' + header + '}', bytes));
    for (const es::Safetensors& content :
         {es::load_safetensors(file, es::default_device()), es::map_safetensors(file)}) {
      CHECK(content.at("a").dtype() == dtype);
      CHECK(content.at("a").to_vector<double>() == values);
    }
  };
  reads("F64", packed(Endian::little, 0.1, -2.5), es::float32, {0.1f, -2.5});
  reads("I16", "\0\x80\xff\x7f"s, es::int32, {-32768, 32767});
  reads("U16", "\xff\xff", es::int32, {65535});
  reads("U32", "\xff\xff\xff\xff", es::int64, {4294967295});
  reads("U64", packed(Endian::little, std::uint64_t{1} << 62), es::int64, {0x1p62});
  reads("F8_E4M3", "\1\xbe\x7e", es::float32, {0x1p-9, -1.75, 448});
  reads("F8_E5M2", "\1\xbf\x7b", es::float32, {0x1p-16, -1.75, 57344});
  reads("F8_E8M0", "\0\x7f\xfe"s, es::float32, {0x1p-127, 1, 0x1p127});
  CHECK_THROWS_WITH(reads("U64", std::string(8, '\xff'), es::int64, {0}),
                    says("int64 cannot hold"));
}
