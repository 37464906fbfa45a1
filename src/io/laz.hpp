// Decompressing the points of a LAZ file with LASzip.
#pragma once

#include <memory>
#include <string>

#include "io/las_header.hpp"

namespace espalier::detail {

class LazReader {
 public:
  LazReader(const InputFile& file, const LasHeader& header);

  /// Returns the next point's record as a LAS file stores it, except for its waveform. The pointer
  /// is valid until the next call.
  const char* next();

 private:
  struct Api;
  struct Point;
  struct Close {
    const Api* api;
    void operator()(void* reader) const;
  };

  static const Api& load_api(const InputFile& file);
  void check(int status) const;

  const InputFile& file_;
  LasFormat format_;
  const Api& api_;
  std::unique_ptr<void, Close> reader_;
  const Point* point_ = nullptr;
  std::string record_;
};

}  // namespace espalier::detail
