#include "espalier/io/points.hpp"

#include <cmath>
#include <random>
#include <vector>

#include "io/folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

using namespace std::string_literals;

namespace {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

struct PointFile : Folder {
  es::PointCloud text(const std::string& bytes, const es::LoadPointsOptions& options = {}) const {
    return es::load_points(write("a.csv", bytes), options);
  }
  Floats values(const std::string& bytes, const es::LoadPointsOptions& options = {}) const {
    return text(bytes, options).points.to_vector<float>();
  }
  es::PointCloud bin(const std::string& bytes, const es::LoadPointsOptions& options = {}) const {
    return es::load_points(write("a.bin", bytes), options);
  }
};

std::string utf16(const std::u16string& text, Endian endian) {
  std::string bytes;
  for (const char16_t unit : text) bytes += packed(endian, unit);
  return bytes;
}

/// Points of a street in no order, then features between 0 and 1.
std::string scan(int rows, int columns, Endian endian = Endian::little) {
  std::mt19937 engine(1);
  std::string bytes;
  for (int i = 0; i < rows * columns; ++i) {
    const float unit = float(engine() >> 8) * 0x1p-24f;
    const int column = i % columns;
    bytes += packed(endian, column < 2 ? 80 * unit - 40 : column == 2 ? 3 * unit - 2 : unit);
  }
  return bytes;
}

}  // namespace

TEST_CASE_METHOD(PointFile, "text points are read however they were saved", "[io]") {
  const std::string spellings[]{
      "1.5 -2 3\n4 5.25 6\n",
      "1.5 -2 3\r\n4 5.25 6",
      "1.5 -2 3\r4 5.25 6\r\r",
      "\xef\xbb\xbf  1.5 \t -2   3 \n\n \n4\t5.25\t6\n",
      "1.5, -2, +3,\n4, 525e-2, 6,\n",
      "1.5\t-2\t3\n4\t\t5.25\t6\n",
      "1,5;-2;3\n;;\n4;5,25;6\n",
      "1,5 -2 3\n4 5,25 6\n",
      "1.5|−2|3\n4|5.25|6\n",
      "\"X\",\"Y\",\"Z\"\n\"1,5\",\"-2\",\"3\"\n\"4\",\"5,25\",\"6\"\n",
      "# scan 1 2 3\n1.5 -2 3 # first\n// between\n4 5.25 6\n",
      "2\n1.5 -2 3\n4 5.25 6\n",
      "1\n1.5 -2 3\n1\n4 5.25 6\n",
      "sep=;\nSurvey of 2024, part 3\nz;x;y\nm;m;m\n---;---;---\n3;1.5;-2\n6;4;5.25\n",
      "//Y,X,Z\n2\n-2,1.5,3\n5.25,4,6\n",
      "# z,y,x\n3 -2 1.5\n6 5.25 4\n",
      "# x y z of the north wall\n1.5 -2 3\n4 5.25 6\n",
      "pos_z [m] pos_x [m] pos_y [m]\n3 1.5 -2\n6 4 5.25\n",
      "x,y,z\n1.5,-2,3\nx,y,z\n4,5.25,6\n",
      "Points:0,Points:1,Points:2\n1.5,-2,3\n4,5.25,6\n",
      utf16(u"\ufeff1.5\t-2\t3\r\n4\t5.25\t6\r\n", Endian::little),
      utf16(u"\ufeff1.5,-2,3\n4,5.25,6", Endian::big),
      "0,1,2\n1.5,-2.0,3.0\n4.0,5.25,6.0\n",
      "Z1 (m);X1 (m);Y1 (m)\n3;1.5;-2\n6;4;5.25\n"};
  for (const std::string& bytes : spellings) {
    INFO(bytes);
    const es::PointCloud cloud = text(bytes);
    CHECK(cloud.points.to_vector<float>() == Floats{1.5f, -2, 3, 4, 5.25f, 6});
    CHECK(cloud.columns == Names{"x", "y", "z"});
    CHECK(cloud.warnings.empty());
  }
}

TEST_CASE_METHOD(PointFile, "what text points leave out, round or assume is reported", "[io]") {
  const es::PointCloud cloud = text(
      "id,label,x,y,z,time\n"
      "7,\"wall, \"\"north\"\"\",1,2,3,300000001\n"
      "8,floor,nan,2,3,0\n"
      "9,floor,1,,3,0\n"
      "10,floor,1,2,-inf,0\n"
      "11,door,4,5,6,NA\n",
      {.device = es::default_device()});
  CHECK(cloud.points.device() == es::default_device());
  CHECK(cloud.columns == Names{"x", "y", "z", "id", "time"});
  CHECK(cloud.dropped == 3);
  Floats read = cloud.points.to_vector<float>();
  CHECK(std::isnan(read.back()));
  read.pop_back();
  CHECK(read == Floats{1, 2, 3, 7, 3e8f, 4, 5, 6, 11});
  CHECK(cloud.warnings == Names{"column 'label' does not hold numbers, and was left out",
                                "float32 changed column 'time' by up to 1"});

  CHECK(text("C 1 2 3 4\n").columns == Names{"x", "y", "z", "column_3"});
  CHECK(text(utf16(u"\ufeffx y z é€😀\n1 2 3 4", Endian::big)).columns.back() == "é€😀");
  CHECK(
      mentions(text("a_x,a_y,a_z\n1,2,3\n").warnings.at(0), {"'a_x,a_y,a_z' does not name them"}));
  CHECK(text("1.200;25.000;3\n7.000;5.000;6\n").warnings.empty());
  CHECK(text("id,x,y,z\nA,NA,NA,NA\nB,1,,\nC,1,2,3\nD,4,5,6\n").dropped == 2);
  CHECK(text("nan nan nan\n").points.shape() == es::Shape{0, 3});
}

TEST_CASE_METHOD(PointFile, "text that cannot be read is refused by its line", "[io]") {
  const std::pair<std::string, const char*> cases[]{
      {"", "is empty"},
      {"x,y,z\n", "holds no points"},
      {"1 2\n3 4\n", "no line has three numbers"},
      {"1 2 3\r\n\r\n4 5\r\n", "line 3 has 2 fields where a point has 3"},
      {"1 2 3\n4 5 6\n7 8 9 0\n", "line 3 has 4 fields"},
      {"1 2\n3 4 5\n", "line 1 has 2 fields"},
      {"1,2,3,\"two\nlines\"\n", "line 2 has an unpaired quote"},
      {"1,two,3\n4,5,6\n", "line 1 has 'two' where a number belongs, in column 'y'"},
      {"1,2,3\n#REF!,5,6\n", "line 2 has '#REF!'"},
      {"1,2,3\n4,5,6\nTotal,7,9\n", "line 3 has 'Total'"},
      {"1.5;2;3\n1,234;5;6\n", "line 2 mixes the decimal marks"},
      {"x,y,z\n1,5,2,5,3,5\n", "line 1 names 3 columns, but the points have 6"},
      {"x,y,intensity\n1,2,3\n", "line 1 does not name each of x, y and z"},
      {"9000000000000\n1 2 3\n", "is truncated: it declares 9000000000000 points where it has 1"},
      {"1\n1 2 3\n4 5 6\n", "wrong count"},
      {"1 2 3\n4 5\0\0"s, "line 2 has a zero byte"},
      {"\xff\xfe\0\0"s, "UTF-32"},
      {"\xff\xfez", "UTF-16"},
      {utf16(u"\ufeff1 2 3 \xd800 4", Endian::big), "damaged UTF-16, at byte 14"},
      {utf16(u"1 2 3", Endian::little), "without a byte-order mark"}};
  for (const auto& refused : cases) CHECK_REFUSED(text(refused.first), "a.csv", refused.second);
}

TEST_CASE_METHOD(PointFile, "the position is found among a sensor's columns", "[io]") {
  const std::string ouster =
      "# frame num: 0\n# TIMESTAMP (ns), RANGE (mm), X2 (m), Y2 (m), Z2 (m), X1 (m), Y1 (m), Z1 "
      "(m)\n"
      "8,5000,4.5,5.5,6.5,1.5,2.5,3.5\n";
  CHECK(values(ouster) == Floats{1.5f, 2.5f, 3.5f, 8, 5000, 4.5f, 5.5f, 6.5f});
  CHECK(values("laser,azimuth,Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2\n7,8,1,2,3\n") ==
        Floats{1, 2, 3, 7, 8});
  CHECK(values("lon,lat,x,y,z\n7,8,1,2,3\n") == Floats{1, 2, 3, 7, 8});
  CHECK(values("lidar_z,lidar_x,lidar_y,ring\n3,1,2,7\n") == Floats{1, 2, 3, 7});
  CHECK(values(",0,1,2\n7,1.5,2.5,3.5\n") == Floats{1.5f, 2.5f, 3.5f, 7});
  CHECK(values("0 1 2\n3 4 5\n") == Floats{0, 1, 2, 3, 4, 5});
  CHECK(values("1,234;0,500;2\n") == Floats{1.234f, 0.5f, 2});
}

TEST_CASE_METHOD(PointFile, "text that leaves a doubt is refused until an option settles it",
                 "[io]") {
  const auto settles = [&](const std::string& bytes, const char* option,
                           const es::LoadPointsOptions& given, const Floats& first) {
    INFO(bytes);
    CHECK_REFUSED(text(bytes), option);
    CHECK_REFUSED(text(bytes, {.recenter = true}), option);
    Floats read = values(bytes, given);
    read.resize(first.size());
    CHECK(read == first);
  };
  settles("1,234;987;12\n", ".decimal_mark", {.decimal_mark = '.'}, {1234, 987, 12});
  settles("1,234\t2\t3\n", ".decimal_mark", {.decimal_mark = ','}, {1.234f, 2, 3});
  settles("1.200;25;3\n7;5.000;6\n", ".decimal_mark", {.decimal_mark = ','}, {1200, 25, 3});
  settles("1.234;987;12\n2.050;640;100\n", ".decimal_mark", {.decimal_mark = ','}, {1234, 987, 12});
  settles("1.234,5;2;3\n", ".decimal_mark", {.decimal_mark = ','}, {1234.5f, 2, 3});
  settles("0,1,2\n3,4,5\n", ".header", {.header = true}, {3, 4, 5});
  settles("0,1,2\n3,4,5\n", ".header", {.header = false}, {0, 1, 2, 3});

  for (const char* names : {"lon,lat,alt", "gps_lon,gps_lat,gps_h", "x (°),y (°),z", "r,theta,phi",
                            "x (m),y (m),z (ft)", "x [meters],y [meters],z [feet]",
                            "LatDeg,LonDeg,AltM", "range,az,el"}) {
    CHECK_REFUSED(text(names + "\n1,2,3\n"s), ".position");
  }
  settles("lat,lon,alt\n2,1,3\n", "angles", {.position = {"lon", "lat", "alt"}}, {1, 2, 3});
  settles("t,u,v,w\n7,1,2,3\n", ".position", {.position = {"u", "v", "w"}}, {1, 2, 3, 7});
  settles("n_x,n_y,n_z,at_x,at_y,at_z\n7,8,9,1,2,3\n", ".position",
          {.position = {"at_x", "at_y", "at_z"}}, {1, 2, 3, 7});
  std::string counted, wide;
  for (int i = 0; i < 8; ++i) counted += std::to_string(i) + " 1.5 2.5 3.5\n";
  settles(counted, ".position", {.position = {"column_1", "column_2", "column_3"}},
          {1.5f, 2.5f, 3.5f, 0});
  for (int i = 0; i < 3; ++i) wide += "1 2 3 4 5 6 7 8\n";
  settles(wide, ".transposed", {.transposed = false}, {1, 2, 3, 4});

  CHECK_REFUSED(text("x,y,z\n1,2,3", {.position = {"x", "y", "h"}}), "no column 'h'", "x, y, z");
  CHECK_REFUSED(text("1,2,3", {.position = {"x", "x", "z"}}), "three different columns");
  CHECK_REFUSED(text("1,2,3", {.decimal_mark = ';'}), "'.' or ','");
  CHECK_REFUSED(text("1,5;2;3", {.decimal_mark = '.'}), "line 1", "'1,5'");
}

TEST_CASE_METHOD(PointFile, "positions that float32 would damage need an origin", "[io]") {
  const std::string survey = "500000 5400000.125 7\n500002 5400002.375 8\n500004 5400003.625 9\n";
  CHECK_REFUSED(text(survey), "has y near 5400002", "0.125", "recenter");
  CHECK_REFUSED(text(survey + "0 0 0\n"), "recenter");
  CHECK_REFUSED(text("8.541234 47.371234 400\n8.541334 47.371334 420\n"), "recenter");

  const es::PointCloud given = text(survey, {.origin = {{5e5, 54e5, 0}}});
  CHECK(given.points.to_vector<float>() == Floats{0, 0.125f, 7, 2, 2.375f, 8, 4, 3.625f, 9});
  CHECK(given.warnings.empty());
  const es::PointCloud chosen = text(survey, {.recenter = true});
  CHECK(chosen.origin == std::array<double, 3>{500002, 5400002, 8});
  CHECK(chosen.points.to_vector<float>() == Floats{-2, -1.875f, -1, 0, 0.375f, 0, 2, 1.625f, 1});

  CHECK(text(survey, {.origin = {{0, 0, 0}}}).warnings.size() == 1);
  CHECK(text("-90000.01 0 0\n0.01 0 0\n90000.01 0 0\n").warnings.size() == 1);
  CHECK(text("100.1 200.1 0.1\n101.1 201.1 0.1\n").warnings.empty());
  CHECK_REFUSED(text(survey, {.origin = {{NAN, 0, 0}}}), "finite");
}

TEST_CASE_METHOD(PointFile, "the columns of a .bin file are inferred from its numbers", "[io]") {
  for (const int columns : {3, 4, 5, 6, 7, 8, 12, 35}) {
    for (const Endian endian : {Endian::little, Endian::big}) {
      INFO(columns);
      const es::PointCloud cloud = bin(scan(840, columns, endian));
      CHECK(cloud.points.shape() == es::Shape{840, columns});
      CHECK((bytes_of(cloud.points) == scan(840, columns)));
    }
  }
  const es::PointCloud holed = bin(scan(99, 4) + packed(Endian::little, NAN, NAN, NAN, 0.f));
  CHECK(holed.points.shape() == es::Shape{99, 4});
  CHECK(holed.dropped == 1);
  std::string with_normals;
  for (int i = 0; i < 100; ++i) {
    const float s = std::sin(float(i)), c = std::cos(float(i));
    with_normals += packed(Endian::little, 0.9f * s, 0.9f * c, 0.f, s, c, 0.f);
  }
  CHECK(bin(with_normals).points.shape() == es::Shape{100, 6});
  CHECK(bin(scan(1, 5)).points.shape() == es::Shape{1, 5});
}

TEST_CASE_METHOD(PointFile, "a .bin file that leaves a doubt is refused", "[io]") {
  const std::string noise = scan(6000, 1);
  CHECK_REFUSED(bin(noise), "a.bin", "give the option .columns");
  CHECK(bin(noise, {.columns = 5}).points.shape() == es::Shape{1200, 5});
  CHECK_REFUSED(bin(scan(12, 3)), ".columns");
  CHECK_REFUSED(bin(""), ".columns");
  CHECK(bin("", {.columns = 4}).points.shape() == es::Shape{0, 4});

  std::string lattice, doubles;
  for (int i = 0; i < 64; ++i) {
    for (const int shift : {4, 2, 0}) lattice += packed(Endian::little, float(i >> shift & 3));
    doubles += packed(Endian::little, std::sin(i), std::cos(i), std::sqrt(i));
  }
  CHECK_REFUSED(bin(lattice), ".columns");
  const std::string points = scan(300, 3);
  std::string two_returns;
  for (std::size_t at = 0; at < points.size(); at += 12) {
    two_returns += points.substr(at, 12) + points.substr(at, 12);
  }
  CHECK_REFUSED(bin(two_returns), ".columns");
  CHECK_REFUSED(bin(doubles), "float64");
  CHECK_REFUSED(bin(scan(100, 4).substr(0, 1500)), "is truncated", "4 columns");
  CHECK_REFUSED(bin(scan(100, 4), {.columns = 7}), "7 columns given");
  CHECK_REFUSED(bin(noise, {.columns = 2}), "3 or more");
}

TEST_CASE_METHOD(PointFile, "points are read by their suffix, in any case", "[io]") {
  for (const char* name : {"a.XYZ", "a.Csv", "a.tsv", "a.txt", "a.pts", "a.asc"}) {
    CHECK(es::load_points(write(name, "1 2 3")).points.numel() == 3);
  }
  CHECK(es::load_points(write("a.pcd.BIN", scan(1, 4))).points.numel() == 4);
  CHECK_REFUSED(es::load_points(write("a.e57", "ASTM")), "a.e57", "none of the suffixes");
  CHECK_REFUSED(es::load_points(path("absent.xyz")), "absent.xyz", "No such file");
}
