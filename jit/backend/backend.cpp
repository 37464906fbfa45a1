#include "backend/backend.hpp"

#include "core/text.hpp"
#include "kernels/embedded.hpp"

namespace espalier::detail {

KernelPtr Backend::kernel(const KernelSource& source) {
  return kernels_.get(source.skeleton + source.text,
                      [&] { return load(assemble({source}), source.name); });
}

BufferPtr Backend::zeroed_counters(std::size_t count) {
  const std::vector<int> zeros(count);
  return upload(zeros.data(), count * sizeof(int));
}

void refuse_allocation(Device device, std::size_t bytes) {
  throw OutOfMemoryError(
      str("allocate: out of memory on ", device, ", asking for ", bytes, " bytes"));
}

std::string assemble(const std::vector<KernelSource>& sources) {
  std::vector<std::string> skeletons;
  std::string generated;
  for (const KernelSource& source : sources) {
    const std::string space = str("espalier::kernels::generated", skeletons.size());
    skeletons.push_back(source.skeleton);
    generated +=
        str("\nnamespace ", space, " {\n\n", source.text, "\n}  // namespace ", space, "\n");
  }
  return embedded_source(skeletons) + generated;
}

}  // namespace espalier::detail
