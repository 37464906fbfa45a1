#include <dlfcn.h>

#include "core/library.hpp"
#include "espalier/io/points.hpp"
#include "io/folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;

template <class... Values>
void put(std::string& bytes, std::size_t at, Values... values) {
  const std::string part = packed(Endian::little, values...);
  bytes.replace(at, part.size(), part);
}

bool has_time(int format) { return format != 0 && format != 2; }
bool has_color(int format) { return format == 2 || format == 3 || format >= 7; }

/// Point `i`, which ends in two extra bytes.
std::string las_record(int format, int i) {
  std::string record = packed(Endian::little, i, -i, i % 5, u16(i));
  record +=
      format < 6
          ? packed(Endian::little, u8{2 | 3 << 3}, u8{9 | 4 << 5}, char{-6}, u8{7}, u16{8})
          : packed(Endian::little, u8{2 | 3 << 4}, u8{4}, u8{200}, u8{7}, short{-1000}, u16{8});
  if (has_time(format)) record += packed(Endian::little, i / 2.);
  if (has_color(format)) record += packed(Endian::little, u16{256}, u16(i), u16{65535});
  if (format == 8) record += packed(Endian::little, u16{11});
  return record + packed(Endian::little, short(i % 100));
}

std::string variable_record(const std::string& user, int id, const std::string& body) {
  std::string head(54, '\0');
  put(head.replace(2, user.size(), user), 18, u16(id), u16(body.size()));
  return head + body;
}

/// Version 1.2, or 1.4 for the formats from 6 on.
std::string las(int format, int points, const std::string& projection = "") {
  std::string extra(192, '\0');
  put(extra.replace(4, 4, "echo"), 2, u8{4}, u8{8});
  put(extra, 112, 0.5);
  const std::string records =
      variable_record("LASF_Spec", 4, extra) + variable_record("LASF_Projection", 2112, projection);

  const bool wide = format >= 6;
  std::string bytes = "LASF" + std::string(wide ? 371 : 223, '\0');
  put(bytes, 24, u8{1}, u8(wide ? 4 : 2));
  put(bytes, 94, u16(bytes.size()), u32(bytes.size() + records.size()), u32{2}, u8(format),
      u16(las_record(format, 0).size()), u32(wide ? 0 : points));
  put(bytes, 131, 0.25, 0.125, 0.5, 431000., 5412000., 300.);
  if (wide) put(bytes, 247, std::uint64_t(points));
  bytes += records;
  for (int i = 0; i < points; ++i) bytes += las_record(format, i);
  return bytes;
}

void compress(const std::string& from, const std::string& to, int points) {
  const es::detail::Library library("test", {"liblaszip.so.8"}, "LASzip is missing");
  const auto run = [&]<class... Arguments>(const std::string& name, Arguments... arguments) {
    int (*function)(Arguments...) = library[("laszip_" + name).c_str()];
    if (function(arguments...) != 0) FAIL(name << " failed");
  };
  void *reader = nullptr, *writer = nullptr, *header = nullptr, *point = nullptr;
  int compressed = 0;
  run("create", &reader);
  run("create", &writer);
  run("open_reader", reader, from.c_str(), &compressed);
  run("get_header_pointer", reader, &header);
  run("get_point_pointer", reader, &point);
  run("set_header", writer, header);
  run("set_chunk_size", writer, 100u);
  run("open_writer", writer, to.c_str(), 1);
  for (int i = 0; i < points; ++i) {
    run("read_point", reader);
    run("set_point", writer, point);
    run("write_point", writer);
  }
  run("close_writer", writer);
  run("close_reader", reader);
  run("destroy", writer);
  run("destroy", reader);
}

struct LasFile : Folder {
  es::PointCloud load(const std::string& bytes) const {
    return es::load_points(write("a.las", bytes), {.origin = {431000, 5412000, 300}});
  }
};

}  // namespace

TEST_CASE_METHOD(LasFile, "LAS is read in each usual point format", "[host]") {
  for (const int format : {0, 1, 2, 3, 6, 7, 8}) {
    INFO(format);
    std::map<std::string, float> expected{{"x", 0.75f},
                                          {"y", -0.375f},
                                          {"z", 1.5f},
                                          {"intensity", 3},
                                          {"return_number", 2},
                                          {"number_of_returns", 3},
                                          {"classification", format < 6 ? 9 : 200},
                                          {"classification_flags", 4},
                                          {"scan_angle", -6},
                                          {"user_data", 7},
                                          {"point_source_id", 8},
                                          {"echo", 1.5f}};
    if (has_time(format)) expected["gps_time"] = 1.5f;
    if (has_color(format)) expected.insert({{"red", 256}, {"green", 3}, {"blue", 65535}});
    if (format == 8) expected["nir"] = 11;

    const es::PointCloud cloud = load(las(format, 4));
    const std::vector<float> values = cloud.points.to_vector<float>();
    std::map<std::string, float> last;
    for (const std::string& name : cloud.columns) {
      last.emplace(name, values.at(3 * cloud.columns.size() + last.size()));
    }
    CHECK(last == expected);
    CHECK(cloud.warnings.empty());
  }
}

TEST_CASE_METHOD(LasFile, "LAZ gives the points of the LAS file that it was made from", "[host]") {
  if (dlopen("liblaszip.so.8", RTLD_NOW) == nullptr) {
    WARN("SKIPPED: LASzip is not installed");
    CHECK_REFUSED(load(las(0, 1).replace(104, 1, "\x80")), "liblaszip", "conda-forge");
    return;
  }
  for (const int format : {0, 1, 2, 3, 6, 7, 8}) {
    INFO(format);
    const es::PointCloud plain = load(las(format, 450));
    compress(path("a.las"), path("a.laz"), 450);
    const std::string bytes = read("a.laz");
    const es::PointCloud cloud = es::load_points(path("a.laz"), {.origin = plain.origin});
    CHECK(cloud.columns == plain.columns);
    CHECK((bytes_of(cloud.points) == bytes_of(plain.points)));
    CHECK_REFUSED(load(bytes.substr(0, bytes.size() - 100)), "a.las", "save it again");
    // The table of chunks starts with its version and their count.
    std::string lying = bytes;
    put(lying, bytes.rfind(packed(Endian::little, 0, 5)) + 4, 0xff000005);
    CHECK_REFUSED(load(lying), "4278190085 chunks");
  }
}

TEST_CASE_METHOD(LasFile, "a LAS file that is cut, lies or has degrees is refused", "[host]") {
  const std::string whole = las(1, 4);
  const auto changed = [&](std::size_t at, auto value) {
    std::string bytes = whole;
    put(bytes, at, value);
    return bytes;
  };
  const std::pair<std::string, const char*> cases[]{
      {"ply\n", "not a LAS file"},
      {whole.substr(0, 300), "truncated"},
      {whole.substr(0, whole.size() - 1), "declares 4 points where it has 3"},
      {changed(107, u32{2}), "declares 2 points where it has 4"},
      {changed(24, u8{2}), "version 2.2"},
      {changed(104, u8{11}), "point format 11"},
      {changed(105, u16{20}), "too few for point format 1"},
      {changed(139, 0.), "scale or the offset of y"},
      {las(6, 1, R"(GEOGCS["WGS 84"])"), "degrees"}};
  for (const auto& refused : cases) CHECK_REFUSED(load(refused.first), "a.las", refused.second);
  CHECK(load(las(6, 1, R"(PROJCS["UTM", GEOGCS["WGS 84"]])")).points.shape()[0] == 1);
  CHECK_REFUSED(es::load_points(write("a.las", whole)), ".recenter");
}
