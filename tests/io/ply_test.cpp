#include "espalier/io/ply.hpp"

#include <cstdint>
#include <limits>
#include <vector>

#include "io/folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

const std::string kXyz = "property float x\nproperty float y\nproperty float z\n";

std::string ply(const std::string& format, const std::string& elements, const std::string& body) {
  return "ply\nformat " + format + " 1.0\n" + elements + "end_header\n" + body;
}

std::string with_endings(const std::string& text, const std::string& ending) {
  std::string changed;
  for (const char c : text) changed += c == '\n' ? ending : std::string(1, c);
  return changed;
}

/// Every type, the axes out of order, and lists before, within and after the vertices.
const std::string kMixed =
    "comment end_header\nobj_info anything\n"
    "element camera 1\nproperty list uchar short tags\n"
    "element vertex 1\nproperty uchar red\nproperty double Z\nproperty list int float uv\n"
    "property float32 x\nproperty short y\nproperty char a\nproperty ushort b\nproperty uint c\n"
    "element face 1\nproperty list uchar int vertex_indices\n";

/// Its first byte is a line feed.
std::string mixed_body(Endian endian) {
  return packed(endian, std::uint8_t{10}) + std::string(20, '\0') +
         packed(endian, std::uint8_t{200}, 3.5, 1, 9.f, 1.25f, std::int16_t{-2}, std::int8_t{-4},
                std::uint16_t{60000}, 1u << 31, std::uint8_t{1}, 0);
}

struct PlyFile : Folder {
  es::PointCloud load(const std::string& bytes) const {
    return es::load_points(write("a.PLY", bytes));
  }
};

}  // namespace

TEST_CASE_METHOD(PlyFile, "PLY vertices are found in every format and layout", "[io]") {
  for (const std::string ending : {"\n", "\r\n", "\r"}) {
    const auto binary = [&](const char* format, Endian endian) {
      return with_endings(ply(format, kMixed, ""), ending) + mixed_body(endian);
    };
    const std::string ascii = "2 7 7\n200 3.5 1 9 1.25 -2 -4 60000 2147483648 \n\n1 0\n";
    for (const std::string& bytes : {with_endings(ply("ascii", kMixed, ascii), ending),
                                     binary("binary_little_endian", Endian::little),
                                     binary("binary_big_endian", Endian::big)}) {
      const es::PointCloud cloud = load(bytes);
      CHECK(cloud.points.to_vector<float>() == Floats{1.25f, -2, 3.5f, 200, -4, 60000, 0x1p31f});
      CHECK(cloud.columns == Names{"x", "y", "z", "red", "a", "b", "c"});
      CHECK(cloud.warnings == Names{"the list 'uv' was left out"});
    }
  }
  CHECK(load(ply("ascii", "element vertex 2\n" + kXyz, "1 2 3\nnan 0 0")).dropped == 1);
  CHECK(load(ply("ascii", "element vertex 0\n" + kXyz + "element none 9000000000000\n", ""))
            .points.shape() == es::Shape{0, 3});
}

TEST_CASE_METHOD(PlyFile, "a large binary PLY file keeps its order around dropped points", "[io]") {
  constexpr int kPoints = 10'000;
  const std::string elements =
      "element vertex " + std::to_string(kPoints) + "\nproperty uchar red\n" + kXyz;
  for (const Endian endian : {Endian::little, Endian::big}) {
    std::string body;
    Floats kept;
    for (int i = 0; i < kPoints; ++i) {
      const auto x = float(i), y = i % 4096 == 0 ? std::numeric_limits<float>::infinity() : x / 8;
      body += packed(endian, std::uint8_t(i), x, y, -x);
      if (i % 4096 != 0) kept.insert(kept.end(), {x, y, -x, float(i % 256)});
    }
    const es::PointCloud cloud = load(
        ply(endian == Endian::big ? "binary_big_endian" : "binary_little_endian", elements, body));
    CHECK(cloud.dropped == 3);
    CHECK(cloud.points.to_vector<float>() == kept);
  }
}

TEST_CASE_METHOD(PlyFile, "a PLY file that is cut or lies is refused", "[io]") {
  const std::string whole = ply("binary_big_endian", kMixed, mixed_body(Endian::big));
  for (std::size_t length = 0; length < whole.size(); ++length) {
    CHECK_REFUSED(load(whole.substr(0, length)), "a.PLY");
  }

  const std::string one = "element vertex 1\n" + kXyz, list = "property list int int a\n";
  const std::string binary = "binary_little_endian", point = packed(Endian::little, 1.f, 2.f, 3.f);
  const std::pair<std::string, const char*> cases[]{
      {"solid cube", "is not a PLY file"},
      {ply("morse", one, ""), "line 2 has the unknown format 'morse'"},
      {ply("ascii", kXyz, ""), "line 3 has a property before any element"},
      {ply("ascii", "element vertex -1\n", ""), "line 3 has '-1'"},
      {ply("ascii", one + "property half w\n", ""), "line 7 has the unknown type 'half'"},
      {ply("ascii", "element point 0\n" + kXyz, ""), "no element 'vertex'"},
      {ply("ascii", "element vertex 0\nproperty int x\n", ""), "no property 'y'"},
      {ply("ascii", one + kXyz, ""), "more than one property 'x'"},
      {ply("ascii", one, "1 2\n"), "line 8 has fewer numbers"},
      {ply("ascii", one, "1 2 3 4\n"), "line 8 has more numbers"},
      {ply("ascii", one, "1 b 3\n"), "line 8 has 'b'"},
      {ply("ascii", one, "1 2 3\n4 5 6\n"), "line 9 comes after all"},
      {ply(binary, "element vertex 9000000000000\n" + kXyz, point), "has 1 of the 9000000000000"},
      {ply(binary, one, point + point), "12 bytes more"},
      {ply(binary, one + list, point + packed(Endian::little, -1)), "of length -1"},
      {ply(binary, one + list, point + packed(Endian::little, 1 << 30)), "is truncated"}};
  for (const auto& refused : cases) CHECK_REFUSED(load(refused.first), "a.PLY", refused.second);
}

TEST_CASE_METHOD(PlyFile, "points are saved with their names, colours and origin", "[io]") {
  const es::Tensor points =
      es::Tensor(Floats{0.125f, 2, 3, 255, 0.5f}, {1, 5}).to(es::default_device());
  es::save_ply(
      path("a.ply"),
      {.points = points, .columns = {"x", "y", "z", "red", "scan angle"}, .origin = {5e6, 0, 0}});
  const std::string saved =
      ply("binary_little_endian",
          "element vertex 1\nproperty double x\nproperty double y\nproperty double z\n"
          "property uchar red\nproperty float scan_angle\n",
          packed(Endian::little, 5e6 + 0.125, 2., 3., std::uint8_t{255}, 0.5f));
  CHECK(read("a.ply") == saved);

  const auto save = [&](const es::PointCloud& cloud) { es::save_ply(path("a.ply"), cloud); };
  CHECK_REFUSED(save({points, {"x", "y", "z"}}), "5 columns", "3 names");
  CHECK_REFUSED(save({points, {"x", "y", "z", "a", "a"}}), "two properties", "'a'");
  CHECK_REFUSED(save({es::Tensor(Floats{1, 2}, {1, 2})}), "[1, 2]");
  CHECK(read("a.ply") == saved);

  save({points, {"x", "y", "z", "red", "green"}});
  CHECK(bytes_of(es::load_points(path("a.ply")).points) == bytes_of(points));
  save({es::Tensor(Floats{}, {0, 4})});
  CHECK(es::load_points(path("a.ply")).columns == Names{"x", "y", "z", "column_3"});
}

TEST_CASE_METHOD(PlyFile, "voxels are saved as their centres, features and items", "[io]") {
  const es::Tensor coords(std::vector<int>{0, 0, 1, -2, 2, 3, 4, 5}, {2, 4});
  const es::SparseTensor x(es::Tensor(Floats{1, 2, 3, 4}, {2, 1, 2}).to(es::default_device()),
                           coords);
  es::save_ply(path("a.ply"), x);
  const es::PointCloud cloud = es::load_points(path("a.ply"));
  CHECK(cloud.columns == Names{"x", "y", "z", "column_3", "column_4", "item"});
  CHECK(cloud.points.to_vector<float>() ==
        Floats{0.5f, 1.5f, -1.5f, 1, 2, 0, 3.5f, 4.5f, 5.5f, 3, 4, 2});

  const es::SparseTensor labels(es::Tensor(std::vector<int>{16'777'217, -1}, {2, 1}), coords);
  es::save_ply(path("a.ply"), labels,
               {.voxel_size = {2, 4, 1}, .origin = {10, 0, 0}, .channels = {"label"}});
  CHECK(read("a.ply").ends_with(
      "property int label\nproperty int item\nend_header\n" +
      packed(Endian::little, 11., 6., -1.5, 16'777'217, 0, 17., 18., 5.5, -1, 2)));

  const auto save_id = [&](std::int64_t id) {
    es::save_ply(path("a.ply"), es::SparseTensor(es::Tensor(std::vector{id, id}, {2, 1}), coords));
  };
  save_id(1LL << 53);
  CHECK(read("a.ply").ends_with(packed(Endian::little, 0x1p53, 2)));
  CHECK_REFUSED(save_id((1LL << 53) + 1), "9007199254740993", "save_safetensors");
  CHECK_REFUSED(save_id(INT64_MAX), "would round");

  CHECK_REFUSED(es::save_ply(path("a.ply"), x, {.voxel_size = {0.1f, 0, 1}}), "must be positive");
  CHECK_REFUSED(es::save_ply(path("a.ply"), x, {.channels = {"a"}}), "2 channels", "1 names");
}
