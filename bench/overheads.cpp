#include "overheads.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "statements.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

template <class Work>
double seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "espalier-bench-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { fs::remove_all(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + '\'';
}

/// What a shell command prints. Throws if it fails.
std::string output_of(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot start " + command);
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  if (pclose(pipe) != 0) throw std::runtime_error("this failed: " + command);
  return output;
}

bool installed(const std::string& program) {
  return !output_of("command -v " + shell_word(program) + " || true").empty();
}

void warm_statement(benchmark::State& state) {
  std::vector<int> coords;
  for (int row = 0; row < 8; ++row) coords.insert(coords.end(), {0, 0, 0, row});
  Operands random(es::Tensor(coords, {8, 4}), es::float32);
  const es::SparseTensor x = random.sparse(16), y = random.sparse(16);
  const es::Tensor gain = random.dense({16}), bias = random.dense({16});

  const auto twelve_ops = [&]() -> es::SparseTensor {
    return es::relu(x * gain + bias) * 0.5f + es::silu(y - x) / (y * y + 1.f) - 2.f * x;
  };
  twelve_ops();
  for ([[maybe_unused]] const auto iteration : state) twelve_ops();
}

/// `settings` are assignments to environment variables, in the shell's words.
void first_kernel(benchmark::State& state, const std::string& settings) {
  for ([[maybe_unused]] const auto iteration : state) {
    const TemporaryFolder cache;
    state.SetIterationTime(std::stod(
        output_of(settings + " ESPALIER_CACHE=" + shell_word(cache.path()) + ' ' +
                  shell_word(fs::read_symlink("/proc/self/exe")) + ' ' + kFirstKernelFlag)));
  }
}

auto first_cpu_kernel(const std::string& compiler) {
  return [=](benchmark::State& state) {
    if (!installed(compiler)) return state.SkipWithError((compiler + " is not installed").c_str());
    first_kernel(state, "ESPALIER_DEVICE=cpu ESPALIER_CXX=" + compiler);
  };
}

void first_cuda_kernel(benchmark::State& state) {
  std::string settings = "ESPALIER_DEVICE=cuda";
  if (!es::cuda_is_available()) {
    if (!fs::exists(STANDIN_FOLDER "/libcuda.so.1")) {
      return state.SkipWithError("there is neither a GPU nor the stand-in driver");
    }
    settings +=
        " LD_LIBRARY_PATH=" + shell_word(STANDIN_FOLDER) + "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}";
    state.SetLabel("on the stand-in driver");
  }
  first_kernel(state, settings);
}

void compile_user_file(benchmark::State& state) {
  if (!installed(USER_COMPILER) || !fs::exists(USER_FILE)) {
    return state.SkipWithError("it needs the sources and the compiler of this build");
  }
  const TemporaryFolder folder;
  const std::string command = shell_word(USER_COMPILER) + " -std=c++20 -O2 -I" +
                              shell_word(ESPALIER_INCLUDE) + " -I" + shell_word(HANA_INCLUDE) +
                              " -c " + shell_word(USER_FILE) + " -o " +
                              shell_word(folder.path() + "/user.o");
  for ([[maybe_unused]] const auto iteration : state) {
    state.SetIterationTime(seconds([&] { output_of(command); }));
  }
}

}  // namespace

const std::vector<Overhead>& overheads() {
  static const std::vector<Overhead> all{
      {"warm_statement", "building and running 12 ops on 8 rows, on the CPU", warm_statement,
       false},
      {"first_kernel_gcc", "a new process's first kernel, cache empty", first_cpu_kernel("g++")},
      {"first_kernel_clang", "likewise with clang++", first_cpu_kernel("clang++")},
      {"first_kernel_nvrtc", "likewise with NVRTC", first_cuda_kernel},
      {"compile_user_file", "espalier.hpp and ten statements at -O2", compile_user_file},
  };
  return all;
}

void print_first_kernel_time() {
  // Dense operands, since checking coordinates on a GPU would compile other kernels first.
  const es::Device device = es::default_device();
  const auto ones = [&](const es::Shape& shape) {
    return es::Tensor(std::vector<float>(shape.numel(), 1.f), shape).to(device);
  };
  const es::Tensor x = ones({8, 128}), scale = ones({128}), shift = ones({128}), gate = ones({128});
  if (es::stats().compiles != 0) throw std::runtime_error("a kernel was compiled too early");

  const double elapsed = seconds([&] {
    es::eval(x + gate * es::silu(es::layer_norm(x) * (1.f + scale) + shift));
    es::synchronize(device);
  });
  if (es::stats().compiles == 0) throw std::runtime_error("the kernel cache was not empty");
  std::printf("%.6f\n", elapsed);
}

}  // namespace bench
