#include "io/laz.hpp"

#include "core/memo.hpp"
#include "io/codecs.hpp"

namespace espalier::detail {

/// `laszip_point` of LASzip 3, with its bit fields as whole bytes.
struct LazReader::Point {
  std::int32_t position[3];
  std::uint16_t intensity;
  std::uint8_t returns, classification;
  std::int8_t scan_angle;
  std::uint8_t user_data;
  std::uint16_t source;
  std::int16_t extended_scan_angle;
  /// From the lowest bit: the point type (2), the scanner channel (2), classification flags (4).
  std::uint8_t extended_flags;
  std::uint8_t extended_classification, extended_returns, unused[7];
  double gps_time;
  std::uint16_t color[3], infrared;
  std::uint8_t waveform[29];
  std::int32_t extra_count;
  const char* extra_bytes;
};

struct LazReader::Api {
  Library library;
  int (*create)(void** reader) = library["laszip_create"];
  int (*destroy)(void* reader) = library["laszip_destroy"];
  int (*open)(void* reader, const char* path, int* compressed) = library["laszip_open_reader"];
  int (*close)(void* reader) = library["laszip_close_reader"];
  int (*point)(void* reader, const Point** point) = library["laszip_get_point_pointer"];
  int (*read)(void* reader) = library["laszip_read_point"];
  int (*error)(void* reader, const char** text) = library["laszip_get_error"];
};

const LazReader::Api& LazReader::load_api(const InputFile& file) {
  return never_destroyed([&] {
    return new Api{load_codec(file, {"liblaszip.so.8"},
                              "install LASzip 3 (laszip on conda-forge, or liblaszip8 where Debian "
                              "or Ubuntu has it)")};
  });
}

void LazReader::Close::operator()(void* reader) const {
  api->close(reader);
  api->destroy(reader);
}

LazReader::LazReader(const InputFile& file, const LasHeader& header)
    : file_(file),
      format_(header.format),
      api_(load_api(file)),
      reader_(nullptr, {&api_}),
      record_(header.record_bytes, '\0') {
  void* reader = nullptr;
  if (api_.create(&reader) != 0) throw std::bad_alloc();
  reader_.reset(reader);
  int compressed = 0;
  check(api_.open(reader, file.path().c_str(), &compressed));
  check(api_.point(reader, &point_));
  if (format_.bytes + point_->extra_count != record_.size()) {
    file.refuse("is damaged: its LAS and LAZ headers disagree on the size of a point");
  }
}

void LazReader::check(int status) const {
  if (status == 0) return;
  const char* reason = "";
  api_.error(reader_.get(), &reason);
  file_.refuse("cannot be decompressed, so copy or save it again; LASzip says: ", reason);
}

const char* LazReader::next() {
  check(api_.read(reader_.get()));
  const Point& point = *point_;
  const auto put = [&](std::size_t at, const auto& value) {
    std::memcpy(&record_[at], &value, sizeof value);
  };
  // In formats 0 to 5, the first 20 bytes of a record have the same layout as the struct.
  std::memcpy(record_.data(), &point, 20);
  if (format_.extended) {
    put(14, point.extended_returns);
    put(15, std::uint8_t(point.extended_flags >> 4));
    put(16, point.extended_classification);
    put(18, point.extended_scan_angle);
    put(20, point.source);
  }
  if (format_.gps_time != 0) put(format_.gps_time, point.gps_time);
  if (format_.color != 0) put(format_.color, point.color);
  if (format_.infrared != 0) put(format_.infrared, point.infrared);
  std::copy_n(point.extra_bytes, point.extra_count, &record_[format_.bytes]);
  return record_.data();
}

}  // namespace espalier::detail
