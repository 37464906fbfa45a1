// Row kernels on the CPU: kernels/cpu/rows.hpp. A thread takes a chunk of whole rows.
#include "templates/rows.hpp"

namespace espalier::detail::templates {
namespace {

class CpuRows final : public RowsTemplate {
  /// Enough work that handing it to a thread costs nothing, and little enough to balance.
  static constexpr i64 kChunkElements = 32768;
  /// A guess at the source rows that a reduction reads for each of its own.
  static constexpr i64 kUsualEntries = 16, kUsualOpenWidth = 2048;

  static bool has_open_pass(const KernelSpec& spec) {
    return std::ranges::any_of(pass_widths(spec),
                               [&](i64 width) { return spec.fusion.is_open(width); });
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const int lanes = spec.target.lanes;
    if (is_flat(spec)) return {{{kChunkElements}, parameters(kChunkElements, lanes)}};
    const i64 entries = spec.fusion.anchor >= 0 ? kUsualEntries : 1;
    const i64 width = has_open_pass(spec) ? kUsualOpenWidth : widest_pass(spec);
    const i64 rows = std::max<i64>(kChunkElements / (round_up(width, lanes) * entries), 1);
    return {{{rows}, parameters(rows)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    if (is_flat(spec)) return write_flat(code, "cpu/rows.hpp");
    // The kernel measures the statistics of several rows first, so that their chains overlap.
    std::vector<int> statistics;
    Hook epilogue(code, Hook::Extent::row), measure(code, Hook::Extent::row);
    epilogue.read_measured(statistics);
    epilogue.store_results();
    measure.measure(statistics);
    return {"Rows", spec.fusion.open.empty() ? "cpu/rows.hpp" : "cpu/open_rows.hpp",
            format(R"(  static constexpr int kMeasured = {count};
  template <class Row>
  ES_FN static void measure(const Args& a, i64 r, const Row& row, float* measured) {{
{measure}  }}
  template <class Row>
  ES_FN static void epilogue(const Args& a, i64 r, const Row& row, const float* measured) {{
{epilogue}  }}
)",
                   "count"_a = statistics.size(), "measure"_a = measure.text(),
                   "epilogue"_a = epilogue.text())};
  }
};

}  // namespace

const KernelTemplate& cpu_rows() { return *new CpuRows; }

}  // namespace espalier::detail::templates
