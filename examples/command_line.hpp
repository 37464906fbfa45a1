// What the programs' command lines share. CLI11 parses them.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>
#include <limits>
#include <string>

/// An option's `transform` for a decimal integer in a range. CLI11 alone would read 064 as octal.
inline CLI::Validator whole_number(int least, int most = std::numeric_limits<int>::max()) {
  const std::string range = std::to_string(least) + " to " + std::to_string(most);
  const auto check = [=](std::string& text) -> std::string {
    int value = least - 1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, value).ptr != end || value < least || value > most)
      return "takes a whole number from " + range + ", not '" + text + "'";
    text = std::to_string(value);
    return {};
  };
  return {check, ""};
}

/// Parses the command line and calls `run`. Returns the exit status: 1 after any error.
template <class Function>
int run_program(CLI::App& app, int argc, char** argv, const Function& run) {
  // By lines even into a pipe, so that an error follows what led to it.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    app.parse(argc, argv);
    run();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", app.get_name().c_str(), error.what());
    return 1;
  }
}
