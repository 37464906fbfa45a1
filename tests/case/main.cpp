// espalier-case CASE ANSWER [--device cpu|cuda]
// espalier-case --serve
//
// Runs the program in one conformance case. Exits with 2 if the library refuses it, and with 1 on
// any other failure. With --serve it runs many: each request is three lines of standard input (the
// case, the answer and the device), and each reply is one line (that status and a message).
#include <algorithm>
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

struct Outcome {
  int status = 0;
  std::string message;
};

Outcome attempt(const std::vector<std::string>& words) {
  try {
    run(words);
    return {};
  } catch (const es::Error& error) {
    return {kRefused, error.what()};
  } catch (const std::exception& error) {
    return {kFailed, std::string("espalier-case: ") + error.what()};
  }
}

void serve() {
  using std::cin, std::getline;
  for (std::string file, answer, device;
       getline(cin, file) && getline(cin, answer) && getline(cin, device);) {
    Outcome outcome = attempt({file, answer, "--device", device});
    // A fault on a GPU would fail every later case too, so it ends the server.
    es::synchronize(es::Device(device));
    std::ranges::replace(outcome.message, '\n', ' ');
    std::cout << outcome.status << ' ' << outcome.message << std::endl;
  }
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words == std::vector<std::string>{"--serve"}) {
    conformance::serve();
    return 0;
  }
  const auto [status, message] = conformance::attempt(words);
  if (status != 0) std::cerr << message << '\n';
  return status;
} catch (const std::exception& error) {
  std::cerr << "espalier-case: " << error.what() << '\n';
  return conformance::kFailed;
}
