// The hooks that most templates have, as members of `struct Statement`.
#pragma once

#include "codegen/hook.hpp"
#include "templates/kernel_template.hpp"

namespace espalier::detail::templates {

/// A static member function template: `template <head> void signature { body }`.
std::string hook_member(std::string_view head, std::string_view signature, std::string_view body);

/// The body of a hook that computes and stores the kernel's results.
std::string results_body(KernelContext& code, Hook::Extent extent);

/// `prologue`, which computes a row of `step`, of `width` elements, and hands it to the kernel.
std::string prologue_member(KernelContext& code, int step, i64 width, Hook::Extent extent);

/// `epilogue`, which takes a row of accumulators and stores the results.
std::string epilogue_member(KernelContext& code, Hook::Extent extent);

/// What an epilogue sees, in a launch of this shape.
inline Hook::Extent extent_of(const LaunchShape& shape) {
  return shape.column_blocks > 1 ? Hook::Extent::window : Hook::Extent::row;
}

/// Whether the epilogue of a GEMM, or of a reduction across rows, needs all of a row's accumulators
/// together.
bool needs_whole_rows(const KernelSpec& spec);

/// Whether `step`, with all that is computed before it, is so little code that a thread can run it
/// for several rows at once.
bool is_light(const KernelSpec& spec, int step);

/// A list of template arguments.
template <class... Ts>
std::string parameters(const Ts&... values) {
  return format("{}", fmt::join(std::vector{fmt::to_string(values)...}, ", "));
}

}  // namespace espalier::detail::templates
