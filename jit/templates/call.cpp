// A Call (ir/call.hpp). It has no kernel text, so this only tells the scheduler what it needs.
#include "core/text.hpp"
#include "templates/kernel_template.hpp"

namespace espalier::detail::templates {
namespace {

class CallTemplate final : public KernelTemplate {
  bool matches(const KernelSpec& spec) const override { return spec.anchor<Call>(); }

  OperandUse operand(const KernelSpec&, int) const override {
    return {.must_be_stored = "its reader is not a fused kernel"};
  }

  ResultUse result(const KernelSpec&) const override {
    return {.must_be_stored = "it is not a fused kernel"};
  }

  std::vector<Tiling> tilings(const KernelSpec&, KernelContext&) const override { return {}; }

  KernelText write(const KernelSpec&, const Tiling&, KernelContext&) const override {
    fail("emit", "a Call has no kernel text");
  }
};

}  // namespace

const KernelTemplate& call_template() { return *new CallTemplate; }

}  // namespace espalier::detail::templates
