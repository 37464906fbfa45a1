// espalier-case CASE ANSWER [--device cpu|cuda]
//
// Runs the program in one conformance case. Exits with 2 if the library refuses it, and with 1 on
// any other failure.
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "case/program.hpp"

namespace conformance {
namespace {

constexpr int kFailed = 1;
constexpr int kRefused = 2;

void run(const std::vector<std::string>& words) {
  const bool names_device = words.size() == 4 && words[2] == "--device";
  if (words.size() != 2 && !names_device) {
    throw BadCase("usage: espalier-case CASE ANSWER [--device cpu|cuda]");
  }
  const es::Device device = names_device ? es::Device(words[3]) : es::default_device();
  const es::Safetensors file = es::load_safetensors(words[0]);
  if (!file.metadata.contains("program")) throw BadCase(words[0] + " holds no program");
  const Json program = Json::parse(file.metadata.at("program"));
  const Environment inputs = read_inputs(file, program, device);

  // The first pass builds the maps and packs the weights; the second is the one that counts.
  answer(program, inputs);
  const std::int64_t before = es::stats().launches;
  es::Safetensors second = answer(program, inputs);
  second.metadata["launches"] = std::to_string(es::stats().launches - before);
  es::save_safetensors(words[1], second);
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) {
  try {
    conformance::run({argv + 1, argv + argc});
    return 0;
  } catch (const espalier::Error& error) {
    std::cerr << error.what() << '\n';
    return conformance::kRefused;
  } catch (const std::exception& error) {
    std::cerr << "espalier-case: " << error.what() << '\n';
    return conformance::kFailed;
  }
}
