// A command line of `--flag value` pairs and files.
#pragma once

#include <algorithm>
#include <charconv>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

class Arguments {
 public:
  /// The flags are those that `usage` shows, each as "[--flag ".
  Arguments(const std::vector<std::string>& words, const std::string& usage) {
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::string& flag = *word;
      if (!flag.starts_with("-")) {
        files.push_back(flag);
      } else if (usage.find('[' + flag + ' ') != std::string::npos && ++word != words.end()) {
        values_[flag] = *word;
      } else {
        throw std::runtime_error(usage);
      }
    }
  }

  std::string text(const std::string& flag, const std::string& otherwise) const {
    return values_.contains(flag) ? values_.at(flag) : otherwise;
  }

  int number(const std::string& flag, int otherwise, int least, int most) const {
    const std::string word = text(flag, std::to_string(otherwise));
    const char* end = word.data() + word.size();
    int value = least - 1;
    if (std::from_chars(word.data(), end, value).ptr == end && value >= least && value <= most)
      return value;
    throw std::runtime_error(flag + " takes a number from " + std::to_string(least) + " to " +
                             std::to_string(most) + ", not '" + word + "'");
  }

  std::vector<std::string> files;

 private:
  std::map<std::string, std::string> values_;
};

/// The body of a `main`.
inline int run_with(int count, char** words, const char* usage, void (*run)(const Arguments&)) {
  try {
    run(Arguments({words + 1, words + count}, usage));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
