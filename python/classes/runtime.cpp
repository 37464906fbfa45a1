// Errors, devices, settings, counters and profiles.
#include <nanobind/stl/vector.h>

#include "bridge/torch.hpp"
#include "bridge/unlocked.hpp"
#include "classes/parts.hpp"
#include "espalier/core/config.hpp"
#include "espalier/core/memory.hpp"
#include "espalier/core/profile.hpp"
#include "espalier/core/stats.hpp"
#include "espalier/core/version.hpp"

namespace espalier::detail::python {
namespace {

void bind_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.doc() = "What the library raises. The message names the op, the rule and the values.";
  nb::exception<OutOfMemoryError>(module, "OutOfMemoryError", error).doc() =
      "A device, or the host, has no memory left. The operands are unchanged.";
  nb::exception<CompileError>(module, "CompileError", error).doc() =
      "A kernel could not be compiled.";
}

void bind_profile(nb::module_& module) {
  using Unlock = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Profile>(module, "Profile",
                      "Records the kernel launches of all threads, until `stop`.")
      .def(nb::init<>(), Unlock())
      .def("stop", &Profile::stop, Unlock(), "Ends the recording.")
      .def("table", &Profile::table, Unlock(), "One line for each kernel, the most costly first.")
      .def(
          "export_chrome_trace",
          [](const Profile& profile, nb::handle path) {
            const auto name =
                nb::cast<std::string>(nb::module_::import_("os").attr("fspath")(path));
            const nb::gil_scoped_release unlocked;
            profile.export_chrome_trace(name);
          },
          nb::arg("path"), "Writes JSON for Perfetto or chrome://tracing.")
      .def(
          "__enter__", [](nb::handle self) { return nb::borrow(self); },
          nb::sig("def __enter__(self) -> Profile"))
      .def("__exit__", [](Profile& profile, const nb::args&) { profile.stop(); });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  module.def("_library_seconds", &Unlocked::seconds);
  module.attr("__version__") =
      str(ESPALIER_VERSION_MAJOR, ".", ESPALIER_VERSION_MINOR, ".", ESPALIER_VERSION_PATCH);
  bind_errors(module);
  bind_profile(module);

  nb::class_<Stats>(module, "Stats", "Totals since the process began. Subtract two readings.")
      .def_ro("launches", &Stats::launches,
              "Kernels run, with those that build maps and pack weights.")
      .def_ro("compiles", &Stats::compiles, "Kernels found neither in memory nor on disk.")
      .def_ro("map_builds", &Stats::map_builds, "Broadcast, convolution and pooling maps built.")
      .def("__repr__", [](const Stats& now) {
        return str("Stats(launches=", now.launches, ", compiles=", now.compiles,
                   ", map_builds=", now.map_builds, ")");
      });
  module.def("stats", &stats, "Counts the work that the library has done.");

  nb::class_<Generator>(module, "Generator", "A stream of random keys, apart from PyTorch's.")
      .def(nb::init<u64>(), nb::arg("seed") = 0)
      .def("manual_seed", &Generator::manual_seed, nb::arg("seed"), "Restarts the stream.")
      .def("state", &Generator::state,
           "Passing this to `manual_seed` resumes the stream from here.")
      .def("__reduce__", [](nb::handle self) {
        return nb::make_tuple(self.type(), nb::make_tuple(self.attr("state")()));
      });
  module.def(
      "manual_seed",
      [](u64 seed) {
        manual_seed(seed);
        if (Torch::loaded() != nullptr) nb::module_::import_("torch").attr("manual_seed")(seed);
      },
      nb::arg("seed"),
      "Seeds the random ops. If PyTorch is imported they follow its generator, so this seeds "
      "that.");

  define("cuda_is_available", "Whether a driver, a GPU and NVRTC are all present.",
         [] { return cuda_is_available(); }, {});
  define("cuda_unavailable_reason", "Why `cuda_is_available()` is false; empty if it is true.",
         [] { return cuda_unavailable_reason(); }, {});
  define("cuda_device_count", "The number of GPUs.", [] { return cuda_device_count(); }, {});
  define("device_name", "The hardware behind a device, such as 'CPU (avx2, 8 threads)'.",
         [](Device device) { return device_name(device); }, {{"device", nb::none()}});
  define("synchronize", "Waits for the work that is queued on a device.",
         [](Device device) { synchronize(device); }, {"device"});
  define("cpu_empty_cache", "Returns the cached memory of freed tensors to the system.",
         [] { cpu_empty_cache(); }, {});
  define("set_conv_algorithm", "Takes 'automatic', 'implicit_gemm' or 'gather_scatter'.",
         [](const std::string& name) { config::set_conv_algorithm(name); }, {"name"});
  define("set_allow_tf32",
         "Lets a GPU round float32 products to TF32. PyTorch's flag for matmul does too.",
         [](bool on) { config::set_allow_tf32(on); }, {"on"});
  define("set_tuning", "Whether the tile shape of a GPU's GEMM is chosen by timing several.",
         [](bool on) { config::set_tuning(on); }, {"on"});
  module.def("_listed_ops", [] {
    nb::list names;
    for (const OpEntry& entry : op_list()) names.append(std::string(entry.name));
    return names;
  });
  module.def("_set_gpu", &gpu::set_host);
}

}  // namespace espalier::detail::python
