#include "templates/emit.hpp"

#include <cctype>

#include "core/text.hpp"

namespace espalier::detail::templates {
namespace {

/// For profilers: the first few distinct ops.
std::string name_of(const Program& program, const Fusion& fusion) {
  std::vector<std::string_view> distinct{"es"};
  for (const std::string_view label : labels_of(program, fusion)) {
    if (distinct.size() <= 6 && std::ranges::count(distinct, label) == 0) distinct.push_back(label);
  }
  std::string name = join(distinct, "_");
  std::erase_if(name, [](unsigned char letter) { return !std::isalnum(letter) && letter != '_'; });
  return name;
}

}  // namespace

EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target, int choice,
                   bool batched) {
  const KernelSpec spec{program, fusion, target};
  const KernelTemplate& family = *find_template(spec);
  KernelContext code{program, fusion, style_of(target)};
  std::vector<Tiling> tilings = family.tilings(spec, code);
  std::ranges::stable_sort(tilings, {}, &Tiling::cost);
  const Tiling& tiling = tilings.at(choice);
  const KernelText text = family.write(spec, tiling, code);

  const std::string name = name_of(program, fusion);
  const int cluster = tiling.shape.cluster;
  const std::string entry = batched             ? "ES_BATCH_KERNEL("
                            : cluster > 1       ? format("ES_CLUSTER_KERNEL({}, ", cluster)
                            : tiling.shape.sole ? "ES_SOLE_KERNEL("
                                                : "ES_KERNEL(";
  const std::string generated =
      format(R"({ops}
{types}{arguments}
{preamble}struct Statement {{
  using KernelArgs = Args;
{members}}};

{entry}{name}, {kernel}<Statement, {parameters}>)
)",
             "types"_a = text.types, "ops"_a = code.op_definitions(),
             "arguments"_a = code.arguments.definition(), "preamble"_a = text.preamble,
             "members"_a = text.members, "entry"_a = entry, "name"_a = name,
             "kernel"_a = text.template_name, "parameters"_a = tiling.parameters);
  return {{name, "kernels/" + text.file, generated, text.architecture_specific},
          tiling,
          code.arguments.bindings(),
          code.arguments.bytes(),
          code.packings,
          int(tilings.size()),
          family.batches()};
}

}  // namespace espalier::detail::templates
