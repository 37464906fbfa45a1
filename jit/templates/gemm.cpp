#include "templates/gemm.hpp"

#include "templates/reach.hpp"

namespace espalier::detail::templates {
namespace {

constexpr ArgumentKind kSourceZero{"zero", "i64", [](Launch&, const Node& node, const Binding&) {
                                     return i64{node.as<GatherGemm>()->source_zero};
                                   }};

}  // namespace

OperandUse GemmTemplate::operand(const KernelSpec& spec, int index) const {
  if (index == 1) return {.must_be_stored = "a weight is packed before it is used"};
  const GatherGemm& gemm = *spec.anchor<GatherGemm>();
  return {.width = gemm.source_width,
          .other_rows = gemm.rows != nullptr,
          .widest_row = widest_source_,
          .reads = gemm.taps()};
}

ResultUse GemmTemplate::result(const KernelSpec& spec) const {
  return {.width = spec.anchor<GatherGemm>()->width, .widest_row = widest_result_};
}

Chained GemmTemplate::chain(const Chain& chain) const {
  const Reduce* fold = chain.producer.anchor<Reduce>();
  const GatherGemm* gemm = chain.consumer.anchor<GatherGemm>();
  if (fold == nullptr || !fold->rows->short_rows || gemm == nullptr || !chain.exclusive ||
      !matches(chain.consumer)) {
    return {};
  }
  // The epilogue would have to fold a row again in order to read it.
  if (const Reach reach = reach_of(chain); !reach.feeds_own_rows() || reach.in_epilogue) return {};
  if (gemm->source_width > widest_source_ || gemm->width > widest_result_) {
    return {
        {},
        format("a GEMM of {} to {} channels is too wide to compute it, as the limit is {} to {}",
               gemm->source_width, gemm->width, widest_source_, widest_result_)};
  }
  Fusion both = chain.both;
  both.anchor = chain.consumer.fusion.anchor;
  return {both};
}

bool GemmTemplate::takes_open_extents(const KernelSpec& spec) const {
  const GatherGemm& gemm = *spec.anchor<GatherGemm>();
  return gemm.dense() && !gemm.semi_structured && spec.fusion.chained_gemms.empty() &&
         is_floating(spec.program.node(spec.fusion.anchor).dtype);
}

DType product_type(const Target& target, DType dtype) {
  const bool on_gpu = dtype == float16 || (dtype == bfloat16 && target.architecture >= 80);
  return (target.cuda ? on_gpu : target.bfloat16_pairs && dtype == bfloat16) ? dtype : float32;
}

DType operand_type(const Program& program, int step, const Target& target) {
  const Node& gemm = program.node(step);
  const auto& operands = program.steps[step].operands;
  const DType source = program.node(operands[0]).dtype, weight = program.node(operands[1]).dtype;
  if (!is_floating(source)) return source;
  const GatherGemm& how = *gemm.as<GatherGemm>();
  if (source != weight || how.depthwise()) return float32;
  if (!target.cuda && (how.groups > 1 || how.semi_structured)) return float32;
  return product_type(target, source);
}

i64 count_bands(const GatherGemm& gemm, i64 least_in, i64 least_out, i64 step) {
  for (i64 bands = std::min(gemm.groups, gemm.width / least_out); bands > 1; --bands) {
    const i64 in = gemm.source_width / bands, out = gemm.width / bands;
    if (gemm.groups % bands == 0 && in >= least_in && in % step == 0 && out % step == 0)
      return bands;
  }
  return 1;
}

std::string gemm_members(const KernelSpec& spec, const Packing& packing, KernelContext& code,
                         i64 copy_bytes) {
  const GatherGemm& gemm = *spec.anchor<GatherGemm>();
  const int step = spec.fusion.anchor, source = spec.operand(0);
  const bool direct = spec.fusion.loads(source) &&
                      spec.program.node(source).dtype == packing.dtype &&
                      gemm.source_width * size_of(packing.dtype) % copy_bytes == 0;
  const bool gathers = gemm.rows != nullptr, ordered = gathers && gemm.rows->ordered;
  const bool segments = gathers && gemm.rows->kind == Relation::Kind::segments;
  const bool shifted = gemm.source_zero != 0;
  Arguments& arguments = code.arguments;
  const std::string in = code.extent(gemm.source_width), out = code.extent(gemm.width);
  const std::vector operands{code.weight(step, packing),
                             arguments.use_if(gathers && !gemm.on_grid(), args::sources, step),
                             arguments.use_if(ordered, args::order, step),
                             arguments.use_if(direct, args::input, source),
                             arguments.use_if(segments, args::offsets, step),
                             arguments.use_if(segments && ordered, args::picks, step),
                             arguments.use_if(segments, args::pitch, step, "0"),
                             arguments.use_if(gemm.on_grid(), args::grid, step, "{}")};
  return format(
      R"(  static constexpr int kIn = {in}, kOut = {out}, kTaps = {taps}, kBands = {bands}, kSpan = {span};
  static constexpr bool kGathers = {gathers}, kGrid = {grid}, kOrdered = {ordered}, kDirect = {direct}, kShifted = {shifted};
  ES_FN static int in(const Args& a) {{ return {in_text}; }}
  ES_FN static int out(const Args& a) {{ return {out_text}; }}
  ES_FN static Operands operands(const Args& a) {{ return {{{operands}}}; }}
  ES_FN static int zero(const Args& a) {{ return {zero}; }}
)",
      "in"_a = code.constant(gemm.source_width), "out"_a = code.constant(gemm.width),
      "in_text"_a = in, "out_text"_a = out, "taps"_a = gemm.taps(), "bands"_a = packing.bands,
      "span"_a = segments ? gemm.rows->span : 0, "gathers"_a = gathers, "grid"_a = gemm.on_grid(),
      "ordered"_a = ordered, "direct"_a = direct, "shifted"_a = shifted,
      "operands"_a = fmt::join(operands, ", "),
      "zero"_a = arguments.use_if(shifted, kSourceZero, step, "0"));
}

}  // namespace espalier::detail::templates
