// A profile's two reports: a text table and a Chrome trace.
#include "espalier/core/profile.hpp"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>
#include <utility>

#include "core/text.hpp"

namespace espalier {
namespace {

struct ProfileLine {
  std::string name;
  Device device;
  std::size_t calls = 0, bytes = 0;
  double seconds = 0;
};

std::vector<ProfileLine> lines_by_cost(const std::vector<KernelEvent>& events) {
  std::map<std::pair<int, std::string>, std::size_t> places;
  std::vector<ProfileLine> lines;
  for (const KernelEvent& event : events) {
    const auto [place, fresh] =
        places.try_emplace({event.device.index(), event.name}, lines.size());
    if (fresh) lines.push_back({event.name, event.device});
    ProfileLine& line = lines[place->second];
    ++line.calls;
    line.bytes += event.bytes;
    line.seconds += event.duration;
  }
  std::ranges::stable_sort(lines, std::greater(), &ProfileLine::seconds);
  return lines;
}

/// The host's locale may write numbers with commas.
void use_plain_numbers(std::ostream& out) {
  out.imbue(std::locale::classic());
  out << std::fixed << std::setprecision(3);
}

}  // namespace

std::string Profile::table() const {
  std::vector<ProfileLine> lines = lines_by_cost(events());
  ProfileLine total{"total", {}};
  for (const ProfileLine& line : lines) {
    total.calls += line.calls;
    total.seconds += line.seconds;
  }
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Otherwise bad_alloc would truncate the table.
  use_plain_numbers(out);
  const auto cell = [&](int width, int decimals, double value, bool known = true) {
    out << std::setw(width) << std::setprecision(decimals);
    known ? out << value : out << '-';
  };
  const auto print = [&](const ProfileLine& line, const std::string& device) {
    cell(10, 3, 1e3 * line.seconds);
    cell(7, 1, 100 * line.seconds / total.seconds, total.seconds > 0);
    cell(7, 0, double(line.calls));
    cell(11, 3, 1e-6 * double(line.bytes), line.bytes > 0);
    cell(8, 1, 1e-9 * double(line.bytes) / line.seconds, line.bytes > 0 && line.seconds > 0);
    out << std::setw(8) << device << "  " << line.name << '\n';
  };
  out << "        ms      %  calls         MB    GB/s  device  kernel\n";
  for (const ProfileLine& line : lines) print(line, to_string(line.device));
  print(total, "");
  return out.str();
}

void Profile::export_chrome_trace(const std::string& path) const {
  std::ofstream out(path);
  use_plain_numbers(out);
  // Each device is drawn as a process. Kernels' names are identifiers, which need no escapes.
  std::map<int, Device> devices;
  const char* separator = "\n";
  out << R"({"traceEvents": [)";
  for (const KernelEvent& event : events()) {
    const int process = event.device.index() + 2;
    devices[process] = event.device;
    out << std::exchange(separator, ",\n") << R"({"ph": "X", "cat": "kernel", "name": ")"
        << event.name << R"(", "pid": )" << process << R"(, "tid": )" << event.thread
        << R"(, "ts": )" << 1e6 * event.start << R"(, "dur": )" << 1e6 * event.duration
        << R"(, "args": {"bytes": )" << event.bytes << "}}";
  }
  for (const auto& [process, device] : devices) {
    out << separator << R"({"ph": "M", "name": "process_name", "pid": )" << process
        << R"(, "args": {"name": ")" << device << R"("}})";
  }
  out << "\n]}\n";
  out.close();
  if (!out) detail::fail("export_chrome_trace", '\'', path, "' cannot be written");
}

}  // namespace espalier
