#include "autograd/reductions.hpp"

#include "autograd/gathers.hpp"
#include "coords/transposes.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "ops/fold.hpp"

namespace espalier::detail {
namespace {

/// Views a Reduce as a flat list of terms. Each term reads one source and goes into one result.
class FoldTerms {
 public:
  explicit FoldTerms(const FoldStage& stage) : stage_(stage), width_(stage.node->source_width) {
    const ir::RelationPtr& relation = stage.node->rows;
    const i64 rows = stage.size / width_;
    if (!relation) {
      entries_.count = stage.size;
    } else if (relation->kind == ir::Relation::Kind::csr) {
      entries_ = entries_of(*relation, rows, stage.source_size / width_);
    } else {
      entries_ = {rows * relation->taps, ir::affine_relation(relation->affine),
                  ir::affine_relation({{{rows, 1}, {relation->taps, 0}}})};
    }
  }

  Value from_sources(const Value& x) const {
    return take_rows(x, entries_.sources, entries_.count, width_);
  }
  Value from_results(const Value& x) const {
    return entries_.rows ? take_rows(x, entries_.rows, entries_.count, width_)
                         : along_rows(x, entries_.count, width_);
  }
  Value to_sources(const Value& terms) const {
    if (terms->size == 0) return nullptr;
    return transpose_rows(terms, entries_.sources, stage_.source_size / width_, width_);
  }

 private:
  FoldStage stage_;
  i64 width_;
  Entries entries_{};
};

/// Reduces `x` through the same stages, but with `op`.
Value refolded(Value x, std::span<const FoldStage> stages, const ScalarOp& op, double start) {
  for (const auto& [node, size, source_size] : stages) {
    x = ir::reduce(std::move(x), node->rows ? size / node->source_width : size,
                   {node->rows, node->source_width, &op, start});
  }
  return x;
}

/// Broadcasts the last stage's results back to the first stage's results that went into them.
Value at_first_stage(Value x, std::span<const FoldStage> stages) {
  for (std::size_t i = stages.size() - 1; i > 0; --i) x = sum_gradient(stages[i], x);
  return x;
}

/// Sums a value per term into a value per result of `stage`. It cannot use the stage's own
/// relation, which indexes sources: several terms may read one source.
Value sum_of_terms(const Value& terms, const FoldStage& stage) {
  const ir::Reduce& node = *stage.node;
  if (!node.rows) return folded(terms, stage.size, nullptr, node.source_width, Reduction::sum);
  const i64 rows = stage.size / node.source_width, taps = node.rows->taps;
  ir::RelationPtr own;
  if (node.rows->kind == ir::Relation::Kind::csr) {
    own = ir::csr_relation(node.rows->tables().offsets, nullptr);
  } else {
    own = ir::affine_relation({{{rows * taps, 1}}}, taps);
  }
  return folded(terms, rows, own, node.source_width, Reduction::sum);
}

// The gradient of a maximum or minimum goes to the terms that equal it. So materialise the source
// and find the extreme again from that. A recomputed value could differ in its last bit, and then
// no term would equal the extreme.
Value extreme_gradient(std::span<const FoldStage> stages, Value source, const Value& gradient) {
  if (source->as<ir::Input>() == nullptr) {
    source = ir::map(
        scalar_ops::copy,
        {.compute = float32, .dtype = source->dtype, .size = source->size, .stored = true}, source);
  }
  const FoldStage& first = stages.front();
  const FoldTerms terms(first);
  const Value extreme = refolded(source, stages, *first.node->op, first.node->start);
  const Value each = terms.from_sources(source);
  const i64 size = each->size;
  const Value exists = terms.from_sources(constant(1, float32, source->size));
  const Value attains =
      apply(scalar_ops::mul, size, exists,
            apply(kAttains, size, each, terms.from_results(at_first_stage(extreme, stages))));
  const Value ties = refolded(sum_of_terms(attains, first), stages.subspan(1), scalar_ops::add, 0);
  const Value share = apply(scalar_ops::div, gradient->size, gradient, ties);
  return terms.to_sources(apply(scalar_ops::where, size, attains,
                                terms.from_results(at_first_stage(share, stages)), 0.0));
}

// Each term's derivative is the product of the other terms. Zeros are replaced by ones and counted
// separately, to avoid dividing by zero.
Value product_gradient(std::span<const FoldStage> stages, const Value& source,
                       const Value& gradient) {
  const FoldTerms terms(stages.front());
  const auto spread = [&](const Value& x) { return terms.from_results(at_first_stage(x, stages)); };
  const Value is_zero = apply(scalar_ops::equal, source->size, source, 0.0);
  const Value nonzero = apply(scalar_ops::add, source->size, source, is_zero);
  const Value all = spread(apply(scalar_ops::mul, gradient->size, gradient,
                                 refolded(nonzero, stages, scalar_ops::mul, 1)));
  const Value alone = apply(scalar_ops::equal, all->size, terms.from_sources(is_zero),
                            spread(refolded(is_zero, stages, scalar_ops::add, 0)));
  const Value others = apply(scalar_ops::div, all->size, all, terms.from_sources(nonzero));
  return terms.to_sources(apply(scalar_ops::where, all->size, alone, others, 0.0));
}

}  // namespace

Value sum_gradient(const FoldStage& stage, const Value& gradient) {
  const FoldTerms terms(stage);
  return terms.to_sources(terms.from_results(gradient));
}

Value fold_gradient(std::span<const FoldStage> stages, const Value& source, const Value& gradient) {
  const bool multiplies = stages.front().node->op->id == scalar_ops::mul.id;
  return multiplies ? product_gradient(stages, source, gradient)
                    : extreme_gradient(stages, source, gradient);
}

}  // namespace espalier::detail
