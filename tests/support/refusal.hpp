// Checking what the library refuses, and in which words.
#pragma once

#include <initializer_list>
#include <string>

#include "espalier/core/error.hpp"
#include "support/compare.hpp"

inline Verdict mentions(const std::string& text, std::initializer_list<std::string> words) {
  for (const std::string& word : words) {
    if (text.find(word) == std::string::npos) {
      return {std::string("no '").append(word).append("' in: ").append(text)};
    }
  }
  return {};
}

template <class Action>
Verdict refuses(const Action& action, std::initializer_list<std::string> words) {
  try {
    action();
  } catch (const es::Error& error) {
    return mentions(error.what(), words);
  }
  return {"nothing was refused"};
}

/// Building `expression`, without evaluating it, throws an `es::Error` that has all these words.
#define CHECK_REFUSED(expression, ...)                                                      \
  do {                                                                                      \
    INFO(#expression);                                                                      \
    const Verdict refusal = refuses([&] { static_cast<void>(expression); }, {__VA_ARGS__}); \
    CHECK(refusal);                                                                         \
  } while (false)
