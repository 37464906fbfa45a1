#include "fault.hpp"

#include <cstdarg>
#include <cstdio>

namespace standin {
namespace {

[[gnu::format(printf, 1, 0)]] std::string format_list(const char* pattern, va_list values) {
  char text[1024];
  std::vsnprintf(text, sizeof text, pattern, values);
  return text;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  std::string text = format_list(pattern, values);
  va_end(values);
  return text;
}

void fail(Check check, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  std::string detail = format_list(pattern, values);
  va_end(values);
  throw Fault{check, detail};
}

}  // namespace standin
