#include "templates/rows.hpp"

#include "templates/reach.hpp"

namespace espalier::detail::templates {

bool RowsTemplate::matches(const KernelSpec& spec) const {
  return spec.fusion.anchor < 0 || (spec.anchor<Reduce>() && spec.anchor<Reduce>()->rows);
}

OperandUse RowsTemplate::operand(const KernelSpec& spec, int) const {
  const Reduce& fold = *spec.anchor<Reduce>();
  return {.width = fold.source_width,
          .other_rows = true,
          .is_serial = fold.source_width == 1 && fold.rows->few_rows};
}

ResultUse RowsTemplate::result(const KernelSpec& spec) const {
  return {.width = spec.anchor<Reduce>()->source_width, .has_siblings = true};
}

Chained RowsTemplate::chain(const Chain& chain) const {
  const Fusion &pool = chain.producer.fusion, &spread = chain.consumer.fusion;
  if (!chain.producer.anchor<Reduce>() || !pool.pooled.empty() || !chain.exclusive ||
      spread.anchor >= 0 || spread.flat()) {
    return {};
  }
  const Reach reach = reach_of(chain);
  if (reach.elsewhere || reach.in_epilogue) return {};
  Fusion both = chain.both;
  both.pooled = pool.results;
  return {both};
}

KernelText RowsTemplate::write_flat(KernelContext& code, std::string file) {
  return {"Flat", std::move(file),
          hook_member("class Run", "run(const Args& a, i64 r, Run c)",
                      results_body(code, Hook::Extent::run))};
}

std::vector<i64> RowsTemplate::pass_widths(const KernelSpec& spec) {
  std::vector<i64> widths{1};
  for (const auto& result : spec.fusion.results) widths.push_back(result.width);
  for (const int step : spec.fusion.computed) {
    if (const auto* reduce = spec.program.node(step).as<Reduce>())
      widths.push_back(reduce->source_width);
  }
  return widths;
}

}  // namespace espalier::detail::templates
