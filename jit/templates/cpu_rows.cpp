// Row kernels on the CPU: kernels/cpu/row_kernels.hpp. A thread takes a chunk of whole rows.
#include "templates/rows.hpp"

namespace espalier::detail::templates {
namespace {

using codegen::Statistics;

class CpuRows final : public RowsTemplate {
  /// Enough work that handing it to a thread costs nothing, and little enough to balance.
  static constexpr i64 kChunkElements = 32768;
  /// A guess at the source rows that a reduction reads for each of its own.
  static constexpr i64 kUsualEntries = 16, kUsualOpenWidth = 2048;

  static bool has_open_pass(const KernelSpec& spec) {
    return std::ranges::any_of(pass_widths(spec),
                               [&](i64 width) { return spec.fusion.is_open(width); });
  }

  /// Whether a flat statement only combines stored booleans, so that its lanes can be bytes.
  static bool is_logic(const KernelSpec& spec) {
    const auto is_boolean = [&](int step) {
      return step >= 0 && spec.program.node(step).dtype == boolean;
    };
    return !spec.fusion.computed.empty() && std::ranges::all_of(spec.fusion.loaded, is_boolean) &&
           std::ranges::all_of(spec.fusion.computed, [&](int step) {
             const Map* map = spec.program.node(step).as<Map>();
             if (map == nullptr || map->op->is_custom || !is_boolean(step)) return false;
             const auto& operands = spec.program.steps[step].operands;
             return (map->op->typing == Typing::logical || map->op->typing == Typing::bitwise) &&
                    std::all_of(operands.begin(), operands.begin() + map->op->arity, is_boolean);
           });
  }

  /// Whether a flat statement should be an `InterleavedFlat`.
  static bool interleaves(const KernelSpec& spec) {
    int cost = 0;
    for (const int step : spec.fusion.computed) {
      if (const Map* map = spec.program.node(step).as<Map>()) cost += map->op->cost;
    }
    return codegen::repays_interleaving(cost) && !is_logic(spec);
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const int lanes = spec.target.lanes;
    if (is_flat(spec)) {
      const int elements = is_logic(spec) ? lanes * int(sizeof(float)) : lanes;
      return {{{kChunkElements}, parameters(kChunkElements, elements)}};
    }
    const i64 entries = spec.fusion.anchor >= 0 ? kUsualEntries : 1;
    const i64 width = has_open_pass(spec) ? kUsualOpenWidth : widest_pass(spec);
    i64 rows = std::max<i64>(kChunkElements / (round_up(width, lanes) * entries), 1);
    if (rows > lanes) rows = rows / lanes * lanes;
    return {{{rows}, parameters(rows)}};
  }

  /// The statement that measures one statistic for a batch of rows.
  static std::string measure_statement(KernelContext& code, Statistics& statistics, int step) {
    Hook hook(code, Hook::Extent::row);
    hook.read_measured(statistics);
    hook.return_statistic(step);
    const bool folds = code.program.node(step).as<Reduce>() != nullptr;
    return format("    measured.{name} = {head} ES_INLINE {{\n{body}    }}{tail};\n",
                  "name"_a = statistics.name(step),
                  "head"_a = folds ? "measure_rows(first, last, [&](i64 r, int nth)" : "[&]()",
                  "body"_a = hook.text(6), "tail"_a = folds ? ")" : "()");
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    constexpr const char* kFile = "cpu/row_kernels.hpp";
    if (is_flat(spec) && !interleaves(spec)) return write_flat(code, kFile);
    if (is_flat(spec)) {
      Hook hook(code, Hook::Extent::run);
      hook.store_results("next();");
      return {"InterleavedFlat", kFile,
              hook_member("class Run, class Next", "run(const Args& a, i64 r, Run c, Next next)",
                          hook.text())};
    }
    Statistics statistics(spec.program, spec.fusion);
    Hook epilogue(code, Hook::Extent::row);
    epilogue.read_measured(statistics);
    epilogue.store_results();
    // Each statistic may ask for earlier ones, and for values that those must keep. So the last is
    // written first.
    std::string vectors, measure;
    const auto type_of = [&](int step) {
      return type_name(register_type(spec.program.node(step).dtype));
    };
    for (int step = int(spec.program.steps.size()); step-- > 0;) {
      if (std::ranges::count(statistics.wanted(), step) == 0) continue;
      vectors += format(" Vec<{}> {};", type_of(step), statistics.name(step));
      measure.insert(0, measure_statement(code, statistics, step));
    }
    for (const auto& rows : statistics.kept())
      vectors += format(" Kept<{}, {}> {}[kLanes];", type_of(rows.step), rows.width, rows.name);
    return {"Rows", kFile,
            format(R"(  struct Measured {{{vectors} }};
  template <class Row>
  ES_FN static void measure(const Args& a, i64 first, i64 last, const Row& row, Measured& measured) {{
{measure}  }}
  template <class Row>
  ES_FN static void epilogue(const Args& a, i64 r, const Row& row, const Measured& measured, int nth) {{
{epilogue}  }}
)",
                   "vectors"_a = vectors, "measure"_a = measure, "epilogue"_a = epilogue.text())};
  }
};

}  // namespace

const KernelTemplate& cpu_rows() { return *new CpuRows; }

}  // namespace espalier::detail::templates
