// The fuzz targets, on their seeds and on files that once broke them.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "espalier/io/model_config.hpp"
#include "espalier/io/points.hpp"
#include "fuzz/targets.hpp"
#include "io/folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

using namespace std::string_literals;

namespace {

namespace fs = std::filesystem;

const fs::path kSeeds = fs::path(__FILE__).parent_path() / "seeds";

struct Seed {
  const char* summary;
  /// Whether the file shows that it is whole, so that each truncation must be refused.
  bool sealed = true;
};

constexpr const char* kTorchSummary =
    "count int64 []: 7; flags bool [2]: 1 0; half bfloat16 [1]: 1.5; row float32 [2]: 1 4; "
    "tiny float32 [1]: -1.75; weight float32 [3, 2]: 0 3 1 4 2 5; ";

constexpr const char* kVoxelSummary =
    "int32 [3, 3]: 0 0 0 0 0 1 2 0; a uint8 [3, 2]: 1 2 3 4 5 6; ";

const std::map<std::string, Seed> kExpected{
    {"safetensors/empty.safetensors", {"a float16 [0, 7]: ; "}},
    {"safetensors/mixed.safetensors",
     {"flags bool [2]: 1 0; half bfloat16 []: 1.5; none int32 [0, 4]: ; "
      "weight float32 [2, 2]: 1 2 3 4; "}},
    {"safetensors/unaligned.safetensors", {"a int32 [1]: -2; b uint8 []: 7; "}},
    {"state/training.safetensors", {"step 2, weight float16 [2]: 0.625 2.375"}},
    {"index/two_shards.json", {"a float32 []: 1; b float32 []: 2; c float32 []: 3; "}},
    {"config/model.json",
     {"{args: {bias: true, dtype: bfloat16, eps: 1e-06, kernel: (3, 1, 5), widths: [8, 16]}, "
      "name: Blöck}"}},
    {"npy/empty.npy", {"bool [0, 3]: "}},
    {"npy/fortran.npy", {"float32 [2, 3]: 1 2 3 4 5 6"}},
    {"npy/points.npy", {"float32 [2, 3]: 1 2 3 4 5 6"}},
    {"npy/second_version.npy", {"int32 [2]: 7 65000"}},
    {"npy/structured.npy", {"x y z i float32 [2, 4]: 1 2 3 9 4 5 6 8; dropped 0"}},
    {"npz/deflated.npz", {"x y z float32 [2, 3]: 1 2 3 4 5 6; dropped 0"}},
    {"torch/legacy.pt", {kTorchSummary}},
    {"torch/legacy_protocol_4.pt", {kTorchSummary}},
    {"torch/without_checksums.pt", {kTorchSummary}},
    {"pcd/ascii.pcd", {"x y z i float32 [2, 4]: 1 2 3 9 4 5 6 8; dropped 0", false}},
    {"pcd/binary.pcd", {"x y z i float32 [2, 4]: 1 2 3 9 4 5 6 8; dropped 0"}},
    {"pcd/compressed.pcd", {"x y z i float32 [32, 4]: 1 2 3 9 4 5 6 8; dropped 0"}},
    {"las/format_0.las",
     {"x y z intensity return_number number_of_returns classification classification_flags "
      "scan_angle user_data point_source_id float32 [2, 11]: 1 2 3 9 0 0 5 0; dropped 0"}},
    {"las/format_6.las",
     {"x y z intensity return_number number_of_returns classification classification_flags "
      "scan_angle user_data point_source_id gps_time echo float32 [2, 13]: 1 2 3 9 0 0 5 0; "
      "dropped 0"}},
    {"ply/ascii.ply", {"x y z red float32 [1, 4]: 1.5 2 3 200; dropped 1", false}},
    {"ply/big_endian.ply", {"x y z red float32 [2, 4]: 1.5 2 3 200 4 5 6 0; dropped 0"}},
    {"ply/saved.ply", {"x y z red float32 [2, 4]: 9 2 3 255 12 5 6 0; dropped 0"}},
    {"vxz/neighbor.vxz", {kVoxelSummary}},
    {"vxz/parent.vxz", {kVoxelSummary}},
    {"vxz/plain.vxz", {kVoxelSummary}},
    {"vxz/zstd.vxz", {kVoxelSummary}},
    {"bin/normals.bin",
     {"x y z column_3 column_4 column_5 float32 [5, 6]: 0.1 0.2 0.3 0.6 0 0.8 1.1 2.2; dropped 0",
      false}},
    {"bin/street.bin",
     {"x y z column_3 float32 [70, 4]: -23 32.75 -1.75 0.625 -25 23.25 -0.25 1; dropped 0", false}},
    {"text/commas.csv",
     {"x y z float32 [2, 3]: 500000.5 5400000 7 500002 5400002 8; dropped 0", false}},
    {"text/labelled.csv", {"x y z heat float32 [2, 4]: 1 2 3 nan 4 5 6 7; dropped 1", false}},
    {"text/plain.xyz",
     {"x y z column_3 float32 [2, 4]: 1.5 -2 3 0.25 4 0.5 6 1; dropped 0", false}},
    {"text/scans.pts", {"x y z column_3 float32 [3, 4]: 1 2 3 9 4 5 6 9; dropped 0", false}},
    {"text/utf16.txt", {"x y z é😀 float32 [1, 4]: 1 2 3 4; dropped 0", false}}};

}  // namespace

TEST_CASE("each seed is read rightly, and safely wherever it is cut", "[host][checkout]") {
  const Folder folder;
  std::size_t seeds = 0;
  for (const fuzz::Target& target : fuzz::targets()) {
    for (const fs::path& file : fs::directory_iterator(kSeeds / target.name)) {
      INFO(file);
      const Seed seed = kExpected.at(file.lexically_relative(kSeeds));
      std::ostringstream stream;
      stream << std::ifstream(file, std::ios::binary).rdbuf();
      std::string bytes = stream.str();
      CHECK(target.run(folder.path("."), bytes) == seed.summary);
      while (!bytes.empty()) {
        bytes.pop_back();
        INFO("cut to " << bytes.size());
        const std::string outcome = target.run(folder.path("."), bytes);
        if (seed.sealed) CHECK(mentions(outcome, {"refused: "}));
      }
      ++seeds;
    }
  }
  CHECK(seeds == kExpected.size());
}

TEST_CASE("files that once broke a reader are read or refused", "[host]") {
  const Folder folder;
  const auto gives = [&](const char* target, const std::string& bytes, const char* words) {
    return mentions(fuzz::target_named(target).run(folder.path("."), bytes), {words});
  };
  // Around its median, the first point became infinite.
  CHECK(gives("text", "-3e38 0 0\n3e38 0 0\n3e38 0 0\n", "[3, 3]: -3e+38 0 0 3e+38"));
  CHECK_REFUSED(es::load_points(folder.path("input.csv"), {.recenter = true}), "x is too far");
  // It was saved as a PLY file that could not be loaded.
  CHECK(gives("ply",
              "ply\nformat ascii\nelement vertex 1\nproperty int X\nproperty int x\n"
              "property int y\nproperty int z\nend_header\n4 1 2 3",
              "x y z X float32 [1, 4]: 1 2 3 4"));
  // The path ended at the zero, and so named a file that the index did not.
  CHECK(gives("index", R"({"weight_map": {"c": "2.safetensors\u0000x"}})", "?x' is no path"));
  CHECK(gives("config", "{}\0 and more"s, "has a zero byte at offset 2"));
  CHECK_REFUSED(es::ModelConfig::parse("1e39").as<float>(), "too large for float32");
  // Messages had the whole of a long name or string.
  CHECK(gives("config", '"' + std::string(5000, 'a'), "missing closing quote"));
  const std::string header = "{\"" + std::string(5000, 'a') + "\":{}}";
  CHECK(gives("safetensors", packed(Endian::little, std::uint64_t{header.size()}) + header,
              "aaa' without dtype"));
  // A header's length that took in the first element shifted all the others.
  CHECK(gives("npy", "\x93NUMPY\1\0\x34\0{'descr':'u1','fortran_order':False,'shape':(2,)} \nabc"s,
              "malformed at 'a'"));
}
