// Finding the driver, NVRTC and a profiler, and what is said when one of them is unfit.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cache/files.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvtx.hpp"
#include "support/child.hpp"
#include "support/testing.hpp"

namespace fs = std::filesystem;

TEST_CASE("child: CUDA is not usable", "[.][child]") {
  CHECK(es::default_device().is_cpu());
  const es::Tensor x(std::vector{2.F}, {1});
  CHECK_REFUSED(x.cuda(), es::cuda_unavailable_reason());
  CHECK_REFUSED(es::CudaGraph(es::Device::cuda(), [] {}), es::cuda_unavailable_reason());
  CHECK(agrees(x + 1, Array::vector({3})));
  tell_parent("reason", es::cuda_unavailable_reason());
}

TEST_CASE("whatever is missing or too old is named, and the CPU is chosen", "[.][standin]") {
  const Scratch scratch;
  int notices = 0;
  const auto reason = [&](const char* setting, const std::string& value) {
    // With a warm cache no NVRTC would be needed.
    const Child child =
        run_child("child: CUDA is not usable", {{"ESPALIER_DEVICE", ""},
                                                {"ESPALIER_CACHE", scratch / "cache"},
                                                {"CUDA_VISIBLE_DEVICES", "0"},
                                                {setting, value}});
    CHECK(child.verdict());
    const std::string notice = "GPU cannot be used (" + child.told("reason");
    for (auto at = child.output.find(notice); at != std::string::npos;
         at = child.output.find(notice, at + 1)) {
      ++notices;
    }
    return child.told("reason");
  };
  CHECK(mentions(reason("ESPALIER_STANDIN_ARCH", "70"), {"sm_75", "cuda:0 is sm_70"}));
  CHECK(mentions(reason("ESPALIER_STANDIN_VERSION", "11080"), {"NVRTC", "driver is for CUDA 11"}));
  CHECK(mentions(reason("ESPALIER_NVRTC", scratch / "none.so"), {"ESPALIER_NVRTC", "none.so"}));
  CHECK(notices == 3);

  // Where there is no GPU, the CPU needs no excuse.
  CHECK(mentions(reason("ESPALIER_STANDIN_DEVICES", "0"), {"CUDA_ERROR_NO_DEVICE"}));
  // An empty file hides any driver that this machine has.
  std::ofstream(scratch / "libcuda.so.1").flush();
  CHECK(mentions(reason("LD_LIBRARY_PATH", scratch / ""), {"no NVIDIA driver"}));
  CHECK(notices == 3);
}

TEST_CASE("child: a statement for the driver", "[.][child]") {
  REQUIRE(es::default_device().is_cuda());
  const es::Tensor x = upload(Array::vector({-1, 2}));
  CHECK(agrees(es::relu(x) + 1, Array::vector({1, 3})));
  CHECK(agrees(es::relu(x) + 2, Array::vector({2, 4})));
}

TEST_CASE("a GPU that NVRTC does not know runs the newest PTX", "[.][standin]") {
  const Scratch scratch;
  CHECK(run_child("child: a statement for the driver",
                  {{"ESPALIER_STANDIN_ARCH", "990"}, {"ESPALIER_CACHE", scratch / "cache"}})
            .verdict());
}

TEST_CASE("child: NVRTC's builtins", "[.][child]") {
  CHECK(agrees(upload(Array::vector({2})) + 1, Array::vector({3})));
  std::ifstream mapped("/proc/self/maps");
  for (std::string line; std::getline(mapped, line);) {
    if (line.find("libnvrtc-builtins") != std::string::npos) CHECK_THAT(line, says("/moved/"));
  }
}

TEST_CASE("NVRTC's builtins are those beside it, though a link loads it", "[.][standin]") {
  std::vector<std::string> files =
      es::detail::cuda::toolkit_files({"libnvrtc.so.13", "libnvrtc.so.12"});
  if (const char* chosen = std::getenv("ESPALIER_NVRTC")) files = {chosen};
  Dl_info nvrtc{};
  REQUIRE(dladdr(es::detail::Library("test", files, "no NVRTC")["nvrtcVersion"].address, &nvrtc) !=
          0);

  const Scratch scratch;
  const fs::path moved = scratch / "moved";
  fs::create_directory(moved);
  fs::copy_file(nvrtc.dli_fname, moved / "nvrtc.so");
  for (const auto& entry : fs::directory_iterator(fs::canonical(nvrtc.dli_fname).parent_path())) {
    const fs::path& file = entry.path();
    if (file.filename().string().starts_with("libnvrtc-builtins.so."))
      fs::copy_file(file, moved / file.filename());
  }
  fs::create_symlink(moved / "nvrtc.so", scratch / "link.so");
  CHECK(run_child("child: NVRTC's builtins",
                  {{"ESPALIER_NVRTC", scratch / "link.so"}, {"ESPALIER_CACHE", scratch / "cache"}})
            .verdict());
}

TEST_CASE("a profiler that attaches sees each launch in a range named for its ops",
          "[.][standin]") {
  const Child child =
      run_child("child: a statement for the driver", {{"NVTX_INJECTION64_PATH", "libcuda.so.1"}});
  CHECK(child.verdict());
  try {
    const es::detail::Library nvtx = es::detail::cuda::nvtx_library();
    es::detail::cuda::driver().library["InitializeInjectionNvtx2"];
  } catch (const es::Error& missing) {
    WARN(missing.what());
    return;
  }
  CHECK_THAT(child.output, says("NVTX range 0: es_relu_add\nNVTX range 0: es_relu_add\n"));
}

TEST_CASE("child: NVRTC in a wheel", "[.][child]") {
  for (const char* major : {"12", "13"}) {
    const std::vector<std::string> files =
        es::detail::cuda::wheel_files(std::string("libnvrtc.so.") + major);
    REQUIRE_FALSE(files.empty());
    tell_parent(major, files.front());
  }
}

TEST_CASE("NVRTC is found in pip's wheels", "[host]") {
  const Scratch scratch;
  const fs::path packages = scratch / "env/lib/python3.12/site-packages";
  const fs::path older = packages / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12";
  const fs::path newer = packages / "nvidia/cu13/lib/libnvrtc.so.13";
  for (const fs::path& file : {older, newer}) {
    fs::create_directories(file.parent_path());
    std::ofstream(file).flush();
  }
  // Only this Python knows where its packages are, as under pyenv.
  fs::create_directory(scratch / "bin");
  std::ofstream(scratch / "bin/python3") << "#!/bin/sh\necho; echo " << packages << '\n';
  fs::permissions(scratch / "bin/python3", fs::perms::owner_all);

  const auto [variable, value] = GENERATE(table<std::string, std::string>(
      {{"VIRTUAL_ENV", "env"}, {"CONDA_PREFIX", "env"}, {"PATH", "bin"}}));
  Environment changes{{"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}};
  changes[variable] = scratch / value;
  const Child child = run_child("child: NVRTC in a wheel", changes);
  CHECK(child.told("12") == older);
  CHECK(child.told("13") == newer);
}

TEST_CASE("line numbers are compiled in on request, and lead to the cached source", "[.][cuda]") {
  const Scratch scratch;
  for (const char* setting : {"0", "1"}) {
    REQUIRE(run_child("child: a statement for the driver",
                      {{"ESPALIER_LINEINFO", setting}, {"ESPALIER_CACHE", scratch / "cache"}})
                .verdict());
  }
  int kernels = 0, with_lines = 0;
  for (fs::path file : fs::directory_iterator(scratch / "cache")) {
    if (file.extension() != ".ptx") continue;
    const std::string ptx = es::detail::cache::read_file(file).value();
    ++kernels;
    if (ptx.find(".loc\t") == std::string::npos) continue;
    ++with_lines;
    CHECK_THAT(ptx, says(file.replace_extension(".cu")));
    CHECK(fs::exists(file));
  }
  CHECK(kernels == 2);
  CHECK(with_lines == 1);
}
