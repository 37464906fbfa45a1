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

/// The first tiling is the usual one. Every class keeps its weight layout, so that a weight is
/// packed once.
PerRowClass<int> choose_by_class(const std::vector<Tiling>& tilings) {
  PerRowClass<int> choices{};
  for (int size = 0; size < kRowClasses; ++size) {
    double least = kWorthChanging * tilings.front().costs[size];
    for (int i = 1; i < std::ssize(tilings); ++i) {
      if (tilings[i].costs[size] >= least || tilings[i].packing != tilings.front().packing)
        continue;
      least = tilings[i].costs[size];
      choices[size] = i;
    }
  }
  return choices;
}

}  // namespace

EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target,
                   std::optional<int> choice, bool batched) {
  const KernelSpec spec{program, fusion, target};
  const KernelTemplate& family = *find_template(spec);
  KernelContext code{program, fusion, style_of(target)};
  std::vector<Tiling> tilings = family.tilings(spec, code);
  std::ranges::stable_sort(tilings, {}, [](const Tiling& each) { return each.costs.back(); });
  const PerRowClass<int> by_class = choose_by_class(tilings);
  const int chosen = !choice                         ? by_class[row_class(program, fusion)]
                     : *choice < std::ssize(tilings) ? *choice
                                                     : 0;
  const Tiling& tiling = tilings.at(chosen);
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
          chosen,
          by_class,
          family.batches()};
}

}  // namespace espalier::detail::templates
