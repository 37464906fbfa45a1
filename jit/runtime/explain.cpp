#include <unordered_set>

#include "core/text.hpp"
#include "espalier/core/shape.hpp"
#include "runtime/devices.hpp"
#include "runtime/execute.hpp"
#include "runtime/tuner.hpp"
#include "schedule/schedule.hpp"
#include "templates/emit.hpp"

namespace espalier::detail::runtime {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
  return str(count, " ", noun, count == 1 ? "" : "s");
}

std::string describe(const codegen::Reason& reason) {
  constexpr std::array kNames{"", "reads_other_rows", "does_not_fit", "cheaper_to_store",
                              "must_be_stored"};
  if (reason.kind == codegen::Reason::Kind::output) return "";
  return str("; ", kNames[static_cast<int>(reason.kind)], ": ", reason.detail);
}

std::string describe(const Program& program, const codegen::Fusion& fusion) {
  const std::vector<std::string_view> labels = codegen::labels_of(program, fusion);
  std::string text = str(labels.empty() ? "copy" : join(labels), "\n    reads ",
                         counted(fusion.loaded.size(), "tensor"), "\n");
  for (const auto& [step, width, reason] : fusion.results) {
    const Node& node = program.node(step);
    const Shape shape = width > 0 ? Shape{node.size / width, width} : Shape{node.size};
    text += str("    writes ", node.dtype, shape, node.label.empty() ? "" : " from ", node.label,
                describe(reason), "\n");
  }
  return text;
}

}  // namespace

std::string explain(std::span<const Request> requests, Device device) {
  return explain({requests, std::pmr::new_delete_resource()}, target_of(device), str(device));
}

std::string explain(const Program& program, const templates::Target& target,
                    std::string_view device) {
  const std::vector<codegen::Fusion> fusions = schedule::make_fusions(program, target);
  std::string text = str(counted(fusions.size(), "kernel"), " on ", device, "\n");
  for (std::size_t i = 0; i < fusions.size(); ++i) {
    text += str("  kernel ", i + 1, ": ", describe(program, fusions[i]));
    const templates::KernelSpec spec{program, fusions[i], target};
    if (const std::string remark = find_template(spec)->remark(spec); !remark.empty())
      text += str("    ", remark, "\n");
  }
  return text;
}

std::string source(std::span<const Request> requests, Device device) {
  const Program program(requests, std::pmr::new_delete_resource());
  const templates::Target target = target_of(device);
  std::vector<templates::KernelSource> sources;
  std::unordered_set<std::string> names;
  for (const codegen::Fusion& fusion : schedule::make_fusions(program, target)) {
    if (fusion.is_call(program)) continue;
    templates::KernelSource kernel =
        templates::emit(program, fusion, target, ForcedTiling::choice()).source;
    // Kernels with the same ops have the same name, which would collide in one source file.
    if (!names.insert(kernel.name).second) {
      const std::string renamed = str(kernel.name, "_", sources.size() + 1);
      kernel.text.replace(kernel.text.rfind(kernel.name), kernel.name.size(), renamed);
      kernel.name = renamed;
    }
    sources.push_back(std::move(kernel));
  }
  return backend::assemble(sources);
}

}  // namespace espalier::detail::runtime
