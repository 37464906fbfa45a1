#include <cmath>

#include "espalier/io/points.hpp"
#include "io/folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace {

using u16 = std::uint16_t;
using u32 = std::uint32_t;

std::string pcd(const std::string& data, const std::string& body) {
  return "# .PCD v0.7\nVERSION 0.7\nFIELDS ring z _ x y rgb uv\nSIZE 2 8 1 4 4 4 1\n"
         "TYPE U F U F I F I\nCOUNT 1 1 2 1 1 1 2\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 0 0 0 1 0 0 0\n"
         "POINTS 2\nDATA " +
         data + '\n' + body;
}

/// In LZF's runs of literal bytes.
std::string compressed(const std::string& bytes) {
  std::string runs;
  for (const char byte : bytes) runs += {'\0', byte};
  return packed(Endian::little, u32(runs.size()), u32(bytes.size())) + runs;
}

constexpr u32 kColor = 0xff010203;
const std::string kLines = "7 3 0 0 1.5 -2 4278256131 8 9\n7 nan 0 0 1 2 0 0 0\n";
const std::string kRecords = packed(Endian::little, u16{7}, 3., u16{}, 1.5f, -2, kColor, '\10',
                                    '\11', u16{7}, double{NAN}, u16{}, 1.f, 2, 0, u16{});
const std::string kArrays = packed(Endian::little, u16{7}, u16{7}, 3., double{NAN}, 1.5f, 1.f, -2,
                                   2, kColor, 0, '\10', '\11', u16{});

struct PcdFile : Folder {
  es::PointCloud load(const std::string& bytes) const {
    return es::load_points(write("a.pcd", bytes));
  }
};

}  // namespace

TEST_CASE_METHOD(PcdFile, "PCD is read in each of its encodings", "[host]") {
  const std::string page(100, '\0');
  for (const std::string& bytes :
       {pcd("ascii", kLines), pcd("ascii", replaced(kLines, "4278256131", "9.2557164e-41")),
        pcd("binary", kRecords), pcd("binary", kRecords + page),
        pcd("binary_compressed", compressed(kArrays) + page)}) {
    INFO(bytes);
    const es::PointCloud cloud = load(bytes);
    CHECK(cloud.columns ==
          std::vector<std::string>{"x", "y", "z", "ring", "red", "green", "blue", "uv_0", "uv_1"});
    CHECK(cloud.points.to_vector<float>() == std::vector<float>{1.5f, -2, 3, 7, 1, 2, 3, 8, 9});
    CHECK(cloud.dropped == 1);
  }
}

TEST_CASE_METHOD(PcdFile, "a PCD file that is cut or lies is refused", "[host]") {
  const std::string ascii = pcd("ascii", kLines), squeezed = compressed(kArrays);
  const std::pair<std::string, const char*> cases[]{
      {ascii.substr(0, 23), "no DATA line"},
      {"1 2 3\n", "line 1 is no line of a PCD header"},
      {replaced(ascii, "POINTS 2", "POINTS 3"), "WIDTH and HEIGHT make 2"},
      {replaced(ascii, "SIZE 2 8", "SIZE 8"), "one SIZE, TYPE and COUNT"},
      {replaced(ascii, "SIZE 2", "SIZE 3"), "unknown type"},
      {replaced(ascii, "ring z", "ring w"), ".position"},
      {replaced(ascii, " 8 9", " 8"), "line 12 has fewer numbers"},
      {replaced(ascii, "1.5", "one"), "line 12 has 'one'"},
      {ascii + kLines, "declares 2 points where it has 4"},
      {pcd("zstd", ""), "'zstd'"},
      {pcd("binary", kRecords.substr(1)), "truncated"},
      {pcd("binary", kRecords + kRecords), "a count is wrong"},
      {pcd("binary_compressed", squeezed.substr(0, 20)), "truncated"},
      {pcd("binary_compressed", compressed(kArrays + '-')), "declares 49 bytes"},
      {pcd("binary_compressed", std::string(squeezed).replace(8, 1, "\xff")), "damaged"}};
  for (const auto& refused : cases) CHECK_REFUSED(load(refused.first), "a.pcd", refused.second);
}
