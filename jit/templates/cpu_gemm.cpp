#include "templates/cpu_gemm.hpp"

#include <utility>

#include "templates/reach.hpp"

namespace espalier::detail::templates {
namespace {

/// The rows that go through the chain together. They repay bringing its weights into L1.
constexpr i64 kHeldRows = 2 * kDenseRows;
/// The most weights of one kernel's chained GEMMs. They are read again for each `kHeldRows`, so
/// they should stay in L2.
constexpr i64 kMostChainedWeights = 1 << 18;

/// The pitch of the row `held`, which has the source and the accumulators of each chained GEMM.
i64 held_pitch(const KernelSpec& spec) {
  i64 floats = 0;
  for (const int step : spec.fusion.chained_gemms) {
    const DenseShape shape = shape_dense(spec, step);
    floats += shape.source_floats + shape.word_floats() + shape.acc_floats;
  }
  return spread_pitch(floats);
}

/// A struct for each chained GEMM, and the `Chain` of them. Later hooks read their sources and
/// accumulators from the row `held`.
std::string chain_members(const KernelSpec& spec, KernelContext& code) {
  if (spec.fusion.chained_gemms.empty()) return "  using ChainedGemms = NoChain;\n";
  std::string members;
  std::vector<std::string> names;
  i64 floats = 0;
  for (const int step : spec.fusion.chained_gemms) {
    const GatherGemm& gemm = *spec.program.node(step).as<GatherGemm>();
    const DenseShape shape = shape_dense(spec, step);
    const int source = spec.program.steps[step].operands[0];
    const i64 source_at = floats, words_at = source_at + shape.word_floats(),
              acc_at = words_at + shape.source_floats;
    floats = acc_at + shape.acc_floats;

    Hook prologue(code, Hook::Extent::row);
    prologue.stage(source, gemm.source_width);
    code.held.try_emplace(source, source_at);
    code.held.try_emplace(step, acc_at);
    names.push_back(format("ChainedGemm{}", names.size()));
    members +=
        format(R"(  struct {name} : {dense} {{
    static constexpr int kIn = {in}, kSourceAt = {source_at}, kWordsAt = {words_at}, kAccAt = {acc_at};
    ES_FN static const void* weight(const Args& a) {{ return {weight}; }}
    template <class Row, class Accumulators>
    ES_FN static void prologue(const Args& a, i64 r, const Row& row, Accumulators acc,
                               Accumulators held, float* staged) {{
{prologue}    }}
  }};
)",
               "name"_a = names.back(), "dense"_a = shape.type, "source_at"_a = source_at,
               "in"_a = gemm.source_width, "words_at"_a = words_at, "acc_at"_a = acc_at,
               "weight"_a = code.weight(step, shape.packing), "prologue"_a = prologue.text(6));
  }
  return members + format("  using ChainedGemms = Chain<{rows}, {pitch}, {gemms}>;\n",
                          "rows"_a = kHeldRows, "pitch"_a = held_pitch(spec),
                          "gemms"_a = fmt::join(names, ", "));
}

std::string prefetch_call(const std::string& tensor, i64 width) {
  return format("    prefetch_row<{}>({}, r);\n", width, tensor);
}

std::string prefetch_calls(KernelContext& code, const std::map<int, i64>& streams) {
  std::string calls;
  for (const auto& [step, width] : streams)
    calls += prefetch_call(code.arguments.use(args::input, step), width);
  return calls;
}

}  // namespace

i64 block_n_vectors(const Target& target, i64 width) {
  return largest_even_part(ceil_div(width, target.lanes), target.registers / 8);
}

i64 block_rows(const Target& target, i64 vectors) {
  // The registers hold a row of weights, one broadcast, and the accumulators.
  i64 rows = std::min((target.registers - vectors - 1) / vectors, kDenseRows / 2);
  while (kDenseRows % rows != 0) --rows;
  return rows;
}

i64 spread_pitch(i64 floats) {
  constexpr i64 kLineFloats = 16;
  return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
}

DenseShape shape_dense(const KernelSpec& spec, int step) {
  // With so many inputs, a tile's part of the source and two blocks of the weight fit in L2.
  constexpr i64 kMaxBlockK = 256, kLongSum = 16384;
  const Target& target = spec.target;
  const GatherGemm& gemm = *spec.program.node(step).as<GatherGemm>();
  const bool open_in = spec.fusion.is_open(gemm.source_width),
             open_out = spec.fusion.is_open(gemm.width);
  const i64 vectors = open_out ? target.registers / 8 : block_n_vectors(target, gemm.width),
            block_n = vectors * target.lanes;
  const i64 rows = block_rows(target, vectors);
  const DType operands = operand_type(spec.program, step, target);
  const i64 inputs = operands == float32 ? 1 : 2, words = ceil_div(gemm.source_width, inputs);
  const i64 block_k = round_up(largest_even_part(words, kMaxBlockK), gemm.semi_structured ? 4 : 1);
  const DType weight = spec.program.node(spec.program.steps[step].operands[1]).dtype;
  const bool streams = !gemm.semi_structured && (open_in || open_out || weight_streams(gemm));
  return {
      format("Dense<{}>",
             parameters(open_in ? 0 : words, open_out ? 0 : gemm.width, rows, vectors,
                        open_in ? 0 : block_k, streams, gemm.source_width > kLongSum,
                        gemm.semi_structured ? type_name(weight) : "void", float_terms(operands))),
      {.block_n = block_n,
       .padded_k = words * inputs,
       .dtype = operands,
       .compressed = gemm.semi_structured,
       .paired = inputs > 1},
      round_up(gemm.source_width, target.lanes),
      round_up(gemm.width, block_n),
      block_k,
      inputs};
}

Chained CpuGemmTemplate::chain(const Chain& chain) const {
  if (!matches(chain.producer)) return GemmTemplate::chain(chain);
  const Program& program = chain.consumer.program;
  const int next = chain.consumer.fusion.anchor;
  if (!chain.consumer.anchor<GatherGemm>() || !is_floating(program.node(next).dtype) ||
      !reach_of(chain).feeds_own_rows()) {
    return {};
  }
  const auto is_open = [&](int step) {
    const GatherGemm& gemm = *program.node(step).as<GatherGemm>();
    return chain.consumer.fusion.is_open(gemm.width) ||
           chain.consumer.fusion.is_open(gemm.source_width);
  };
  if (is_open(next) || is_open(chain.producer.fusion.anchor)) return {};
  Fusion both = chain.both;
  both.chained_gemms.push_back(next);
  i64 weights = 0;
  for (const int step : both.chained_gemms) {
    const GatherGemm& gemm = *program.node(step).as<GatherGemm>();
    weights += gemm.source_width * gemm.width;
  }
  if (weights <= kMostChainedWeights) return {both};
  return {{},
          format("chained GEMMs would have {} weights, and {} stay in the cache", weights,
                 kMostChainedWeights)};
}

std::size_t CpuGemmTemplate::chain_bytes(const KernelSpec& spec) {
  return spec.fusion.chained_gemms.empty() ? 0 : 4 * kHeldRows * held_pitch(spec);
}

std::string CpuGemmTemplate::members(const KernelSpec& spec, const Tiling& tiling,
                                     KernelContext& code, Hook::Extent extent) {
  std::string text = gemm_members(spec, tiling.packing, code, tiling.packing.paired ? 4 : 1);
  text += prologue_member(code, spec.operand(0), spec.anchor<GatherGemm>()->source_width,
                          Hook::Extent::row);
  const auto sources = std::exchange(code.streams, {});
  text += chain_members(spec, code);
  text += epilogue_member(code, extent);
  if (!spec.fusion.open.empty()) return text;
  std::string results;
  for (const auto& result : spec.fusion.results) {
    if (code.may_bypass_cache(result))
      results += format("    if ({} == 0)\n  ", code.arguments.use(args::bypass, result.step));
    results += prefetch_call(code.arguments.use(args::output, result.step), result.width);
  }
  return text + format(R"(  ES_FN static void expect_source(const Args& a, i64 r) {{
{sources}  }}
  ES_FN static void expect(const Args& a, i64 r) {{
{operands}{results}  }}
)",
                       "sources"_a = prefetch_calls(code, sources),
                       "operands"_a = prefetch_calls(code, code.streams), "results"_a = results);
}

}  // namespace espalier::detail::templates
