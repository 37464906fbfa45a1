#include "schedule/chain.hpp"

#include <set>

namespace espalier::detail::schedule {
namespace {

/// Kernels are known by their places in the running order. A chained pair takes one of its two
/// places, and leaves the other empty.
class Chainer {
 public:
  Chainer(const Program& program, const Target& target, std::vector<Fusion>& fusions)
      : program_(program), target_(target), fusions_(fusions), steps_(program.steps.size()) {
    for (const Output& output : program.outputs) steps_[output.step].is_output = true;
    for (int place = 0; place < std::ssize(fusions); ++place) enter(place);
  }

  void run() {
    for (int consumer = 0; consumer < std::ssize(fusions_); ++consumer) {
      std::set<int, std::greater<>> producers;
      for (const int step : fusions_[consumer].loaded) producers.insert(steps_[step].writer);
      for (const int producer : producers) {
        if (producer >= 0 && try_chain(producer, consumer)) break;
      }
    }
    std::erase_if(fusions_, [](const Fusion& fusion) { return fusion.results.empty(); });
  }

 private:
  struct StoredStep {
    int writer = -1;
    std::set<int> readers;
    bool is_output = false;
  };

  bool try_chain(int producer, int consumer) {
    const Fusion &first = fusions_[producer], &second = fusions_[consumer];
    if (first.anchor < 0 || repeats_a_weight(first, second)) return false;
    const Fusion both = joined(producer, consumer);
    const int place = place_for(both, producer, consumer);
    if (place < 0 || std::ssize(both.computed) + std::ssize(both.loaded) > kMaxKernelSize)
      return false;

    const Chain chain{{program_, first, target_},
                      {program_, second, target_},
                      both,
                      both.results.size() == second.results.size()};
    for (const KernelTemplate* family : templates_for(target_)) {
      Chained offer = family->chain(chain);
      if (!offer.refusal.empty()) explain_refusal(producer, consumer, offer.refusal);
      if (!offer.fusion) continue;
      remove(producer);
      remove(consumer);
      fusions_[place] = *std::move(offer.fusion);
      enter(place);
      return true;
    }
    return false;
  }

  /// A weight that comes again starts a loop's next turn. Chaining turns would make another kernel
  /// for each number of them.
  bool repeats_a_weight(const Fusion& first, const Fusion& second) const {
    const auto weight_of = [&](int step) {
      return step >= 0 && program_.node(step).as<GatherGemm>() ? program_.steps[step].operands[1]
                                                               : -1;
    };
    const int weight = weight_of(second.anchor);
    const auto has_it = [&](int step) { return weight_of(step) == weight; };
    return weight >= 0 &&
           (has_it(first.anchor) || std::ranges::any_of(first.chained_gemms, has_it));
  }

  Fusion joined(int producer, int consumer) const {
    const Fusion &first = fusions_[producer], &second = fusions_[consumer];
    Fusion both{
        .results = second.results, .anchor = first.anchor, .chained_gemms = first.chained_gemms};
    for (const Fusion::Result& result : first.results) {
      const StoredStep& stored = steps_[result.step];
      if (stored.is_output || stored.readers.size() > stored.readers.count(consumer))
        both.results.push_back(result);
    }
    list_steps(program_, both, [&](int step) {
      return first.result(step) == nullptr && (first.loads(step) || second.loads(step));
    });
    return both;
  }

  /// The place of either kernel at which `both` could run, or -1.
  int place_for(const Fusion& both, int producer, int consumer) const {
    const auto is_read_earlier = [&](const Fusion::Result& result) {
      const std::set<int>& readers = steps_[result.step].readers;
      return !readers.empty() && *readers.begin() < consumer;
    };
    const auto is_written_later = [&](int step) { return steps_[step].writer > producer; };
    if (std::ranges::none_of(both.loaded, is_written_later)) return producer;
    return std::ranges::none_of(both.results, is_read_earlier) ? consumer : -1;
  }

  void explain_refusal(int producer, int consumer, const std::string& refusal) {
    for (Fusion::Result& result : fusions_[producer].results) {
      if (result.reason.kind == Reason::Kind::does_not_fit && fusions_[consumer].loads(result.step))
        result.reason.detail = refusal;
    }
  }

  void enter(int place) {
    for (const Fusion::Result& result : fusions_[place].results) steps_[result.step].writer = place;
    for (const int step : fusions_[place].loaded) steps_[step].readers.insert(place);
  }

  void remove(int place) {
    for (const int step : fusions_[place].loaded) steps_[step].readers.erase(place);
    fusions_[place] = {};
  }

  const Program& program_;
  const Target& target_;
  std::vector<Fusion>& fusions_;
  std::vector<StoredStep> steps_;
};

}  // namespace

void chain_kernels(const Program& program, const Target& target, std::vector<Fusion>& fusions) {
  if (fusions.size() > 1) Chainer(program, target, fusions).run();
}

}  // namespace espalier::detail::schedule
