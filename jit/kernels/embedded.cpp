#include "kernels/embedded.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

// The literals know their lengths: counting their characters would pass clang's limit of steps.
using namespace std::string_view_literals;

struct File {
  std::string_view name, text;
};

constexpr File kFiles[] = {
#include "embedded_files.inc"
};

void expand(std::string_view name, std::set<std::string_view>& seen, std::string& out) {
  if (!seen.insert(name).second) return;
  const File* file = std::ranges::find(kFiles, name, &File::name);
  if (file == std::end(kFiles)) fail("kernel", "the library has no file ", name);

  constexpr std::string_view kInclude = "#include \"";
  for (std::string_view rest = file->text; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (line.starts_with(kInclude)) {
      expand(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()), seen, out);
    } else if (!line.starts_with("#pragma once")) {
      out += line;
    }
  }
}

}  // namespace

std::string embedded_source(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  std::string text;
  for (const std::string& name : names) expand(name, seen, text);
  return text;
}

}  // namespace espalier::detail
