#include "backend/backend.hpp"

#include <unordered_set>

#include "core/counters.hpp"
#include "core/text.hpp"
#include "kernels/embedded.hpp"

namespace espalier::detail::backend {
namespace {

std::string key_of(const templates::KernelSource& source) {
  return source.template_file + source.text;
}

}  // namespace

KernelPtr Backend::kernel(const templates::KernelSource& source) {
  return kernels_.get(key_of(source), [&] {
    ++counters.loads;
    return load(assemble({source}), source);
  });
}

Backend::Sources Backend::prepare(Sources sources) {
  std::unordered_set<std::string_view> seen;
  std::erase_if(sources, [&](const templates::KernelSource* source) {
    return !seen.insert(source->text).second || kernels_.has(key_of(*source));
  });
  compile_ahead(sources);
  return sources;
}

BufferPtr Backend::zeroed_counters(std::size_t count) {
  const std::vector<int> zeros(count);
  return upload(zeros.data(), count * sizeof(int));
}

void refuse_allocation(Device device, std::size_t bytes) {
  throw OutOfMemoryError(
      str("allocate: out of memory on ", device, ", asking for ", bytes, " bytes"));
}

std::string assemble(const std::vector<templates::KernelSource>& sources) {
  std::vector<std::string> template_files;
  std::string generated;
  for (const templates::KernelSource& source : sources) {
    const std::string scope = str("espalier::kernels::generated", template_files.size());
    template_files.push_back(source.template_file);
    generated +=
        str("\nnamespace ", scope, " {\n\n", source.text, "\n}  // namespace ", scope, "\n");
  }
  return embedded_source(template_files) + generated;
}

}  // namespace espalier::detail::backend
