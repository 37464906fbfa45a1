#include "espalier/io/npy.hpp"

#include <cstdint>
#include <numeric>
#include <vector>

#include "espalier/io/points.hpp"
#include "io/folder.hpp"
#include "io/zipped.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace {

std::string npy(const std::string& dictionary, const std::string& data, char version = 1) {
  const std::string length = packed(Endian::little, std::uint32_t(dictionary.size()));
  return std::string("\x93NUMPY") + version + '\0' + length.substr(0, version == 1 ? 2 : 4) +
         dictionary + data;
}

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string structured(const std::string& fields, int rows) {
  return "{'descr': [" + fields + "], 'fortran_order': False, 'shape': (" + std::to_string(rows) +
         ",), }";
}

/// A matrix of uint8 that counts from 0.
std::string counting(int rows, int columns, bool fortran = false) {
  std::string bytes(std::size_t(rows) * columns, '\0');
  std::iota(bytes.begin(), bytes.end(), '\0');
  const std::string shape = '(' + std::to_string(rows) + ", " + std::to_string(columns) + ')';
  return npy(header("|u1", shape, fortran), bytes);
}

struct NpyFile : Folder {
  es::PointCloud points(const std::string& bytes, const es::LoadPointsOptions& options = {}) const {
    return es::load_points(write(bytes.starts_with("PK") ? "a.npz" : "a.npy", bytes), options);
  }
  es::Tensor load(const std::string& bytes) const { return es::load_npy(write("a.npy", bytes)); }
};

}  // namespace

TEST_CASE_METHOD(NpyFile, "npy keeps every dtype and shape bit for bit", "[io]") {
  const es::Device device = es::default_device();
  for (const es::DType dtype :
       {es::boolean, es::uint8, es::int8, es::int32, es::int64, es::float16, es::float32}) {
    std::vector<std::uint8_t> bytes(120);
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 3 * (255 - 7 * i);
    for (const es::Shape& shape :
         {es::Shape{}, es::Shape{0, 4}, es::Shape{7}, es::Shape{3, 1, 5}}) {
      const es::Tensor tensor = es::Tensor::from_bytes(bytes.data(), shape, dtype, device);
      es::save_npy(path("a.npy"), tensor);
      const es::Tensor loaded = es::load_npy(path("a.npy"), device);
      CHECK(loaded.device() == device);
      CHECK(loaded.dtype() == dtype);
      CHECK(loaded.shape() == shape);
      CHECK(bytes_of(loaded) == bytes_of(tensor));
    }
  }
}

TEST_CASE_METHOD(NpyFile, "npy is written as NumPy writes it, or not at all", "[io]") {
  es::save_npy(path("a.npy"), es::Tensor(std::vector<int>{1, -2}, {2}));
  std::string dictionary = header("<i4", "(2,)");
  dictionary.resize(117, ' ');
  const std::string expected = npy(dictionary + '\n', packed(Endian::little, 1, -2));
  CHECK(read("a.npy") == expected);

  CHECK_REFUSED(es::save_npy(path("a.npy"), es::Tensor::from_bytes("ab", {1}, es::bfloat16)),
                "bfloat16", "float32()");
  CHECK(read("a.npy") == expected);
}

TEST_CASE_METHOD(NpyFile, "npy elements are read in either byte order, and widened", "[io]") {
  for (const Endian endian : {Endian::little, Endian::big}) {
    const auto reads = [&](const std::string& code, auto stored, es::DType dtype, double value) {
      INFO(code);
      const es::Tensor tensor = load(
          npy(header((endian == Endian::big ? '>' : '<') + code, "()"), packed(endian, stored)));
      CHECK(tensor.dtype() == dtype);
      CHECK(tensor.to_vector<double>() == std::vector{value});
    };
    reads("i1", std::int8_t{-3}, es::int8, -3);
    reads("i2", std::int16_t{-300}, es::int32, -300);
    reads("u2", std::uint16_t{65000}, es::int32, 65000);
    reads("i4", -70000, es::int32, -70000);
    reads("u4", 4'000'000'001u, es::int64, 4'000'000'001);
    reads("i8", std::int64_t{-5'000'000'001}, es::int64, -5'000'000'001);
    reads("f2", std::uint16_t{0xc000}, es::float16, -2);
    reads("f4", 1.5f, es::float32, 1.5);
    reads("f8", 0.1, es::float32, 0.1f);
  }
}

TEST_CASE_METHOD(NpyFile, "npy is read in every version and order", "[io]") {
  for (const char version : {'\1', '\2', '\3'}) {
    CHECK(bytes_of(load(npy(header("|u1", "(2, 3, 2)", true), "agciekbhdjfl", version))) ==
          "abcdefghijkl");
  }
  CHECK(load(npy(header("<f8", "(0, 3)", true), "")).shape() == es::Shape{0, 3});
  CHECK(load(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "ab")).shape() ==
        es::Shape{1, 2});
}

TEST_CASE_METHOD(NpyFile, "an npy file that is cut, lies or is foreign is refused", "[io]") {
  const std::string whole = npy(header("<i4", "(2,)"), "12345678");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    CHECK_REFUSED(load(whole.substr(0, length)), "a.npy", "is truncated");
  }
  const std::pair<std::string, const char*> cases[]{
      {whole + "9", "1 bytes after"},
      {npy(header("<f4", "(1000000000000,)"), ""), "is truncated"},
      {npy(header("<f4", "(4294967296, 4294967296)"), ""), "too large"},
      {npy(header("<f4", "(1,1,1,1,1,1,1,1,1)"), "1234"), "9 axes"},
      {npy(header("<f4", "(-1,)"), ""), "malformed at '-1"},
      {npy(header("<u8", "()"), ""), "uint64"},
      {npy(header("<c8", "()"), ""), "complex"},
      {npy(header("|O", "()"), ""), "object"},
      {npy(header("", "()"), ""), "unsupported dtype"},
      {npy(structured("('x', '<f4')", 1), "1234"), "structured"},
      {npy("{'descr': '<f4'}", ""), "without one of"},
      {npy("{'descr", ""), "malformed"},
      {npy("{}", "", 4), "version 4"},
      {npy(std::string(2 << 20, ' '), "", 2), "the limit is"},
      {"PK\3\4 and so on", ".npz"},
      {"1 2 3 4 5 6", "not a .npy file"}};
  for (const auto& refused : cases) CHECK_REFUSED(load(refused.first), "a.npy", refused.second);
}

TEST_CASE_METHOD(NpyFile, "points in npy keep their float64 digits beside an origin", "[io]") {
  const std::string data = packed(Endian::little, 5e6 + 0.125, 2., 3., 4.);
  const es::PointCloud cloud = es::load_points(write("a.npy", npy(header("<f8", "(1, 4)"), data)),
                                               {.origin = {{5e6, 0, 0}}});
  CHECK(cloud.points.to_vector<float>() == std::vector<float>{0.125f, 2, 3, 4});
  CHECK_REFUSED(es::load_points(write("a.npy", npy(header("<f8", "(2, 2)"), data))), "[2, 2]");
  CHECK_REFUSED(es::load_points(write("a.npy", npy(header("<f8", "(0, 9999999999)"), ""))),
                "limit");
}

TEST_CASE_METHOD(NpyFile, "the fields of a structured array are found by name", "[io]") {
  const std::string fields =
      "('ring', '|u1'), ('', '|V1'), ('Z', '>f8'), ('tag', '|S2'), ('X', '<i2'), ('Y', '<f4'), "
      "('uv', '|i1', (2,))";
  const std::string record = "\7-" + packed(Endian::big, 3.) + "ab" +
                             packed(Endian::little, short{-1}, 2.f, char{8}, char{9});
  const es::PointCloud cloud = points(npy(structured(fields, 2), record + record));
  CHECK(cloud.columns == std::vector<std::string>{"x", "y", "z", "ring", "uv_0", "uv_1"});
  CHECK(cloud.points.to_vector<int>() == std::vector{-1, 2, 3, 7, 8, 9, -1, 2, 3, 7, 8, 9});
  CHECK(mentions(cloud.warnings.at(0), {"'tag'", "left out"}));

  CHECK_REFUSED(points(npy(structured(fields, 3), record + record)), "2 of its 3");
  CHECK_REFUSED(points(npy(structured("('x', 'u1'), ('y', 'u1'), ('i', 'u1')", 1), "abc")),
                "'x, y, i'", ".position");
  CHECK_REFUSED(points(npy(structured("('lon', 'u1'), ('lat', 'u1'), ('z', 'u1')", 1), "abc")),
                "angles");
  CHECK_REFUSED(points(npy(structured("('x', 'u1'), ('o', '|O')", 1), "abc")), "objects");
}

TEST_CASE_METHOD(NpyFile, "a matrix whose points may be its columns needs an option", "[io]") {
  for (const int rows : {3, 4, 6}) CHECK_REFUSED(points(counting(rows, 20)), ".transposed");
  CHECK_REFUSED(points(counting(8, 500)), ".transposed");
  CHECK(points(counting(3, 3)).points.shape() == es::Shape{3, 3});
  CHECK(points(counting(10, 50)).points.shape() == es::Shape{10, 50});
  CHECK(points(counting(3, 20), {.transposed = false}).points.shape() == es::Shape{3, 20});
  CHECK(points(counting(3, 2), {.transposed = true}).points.to_vector<int>() ==
        std::vector{0, 2, 4, 1, 3, 5});
  CHECK(points(counting(3, 2, true), {.transposed = true}).points.to_vector<int>() ==
        std::vector{0, 1, 2, 3, 4, 5});
}

TEST_CASE_METHOD(NpyFile, "an npz file gives the only array that can be points", "[io]") {
  Members members{{"labels.npy", npy(header("|u1", "(2,)"), "ab")},
                  {"notes.npy", npy(header("|O", "()"), "a pickle")},
                  {"uv.npy", counting(2, 2)}};
  CHECK_REFUSED(points(zipped(members)), "has no array", "'labels' [2]", "'uv' [2, 2]");

  CHECK_REFUSED(points(zipped({{"pose.npy", counting(4, 4)}, {"xy.npy", counting(20, 2)}})),
                "'pose'", ".array");

  members["cloud.npy"] = counting(2, 3);
  const std::string whole = zipped(members);
  CHECK(points(whole).points.to_vector<int>() == std::vector{0, 1, 2, 3, 4, 5});
  CHECK_REFUSED(points(whole.substr(0, whole.size() - 5)), "a.npz", "truncated");
  CHECK_REFUSED(points(replaced(whole, "\3\4\5", "\3\4\6")), "'cloud.npy'", "CRC");

  members["normals.npy"] = counting(2, 4);
  CHECK_REFUSED(points(zipped(members)), "'cloud' [2, 3], 'normals' [2, 4]", ".array");
  CHECK(points(zipped(members), {.array = "normals"}).points.shape() == es::Shape{2, 4});
  CHECK_REFUSED(points(zipped(members), {.array = "xyz"}), "has no array 'xyz'");
}
