// Other programs, run without a shell.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace espalier::detail {

class Command {
 public:
  /// `name` is a path, or a program in `PATH` or /usr/bin.
  static std::optional<Command> find(const std::string& name);

  const std::string& path() const { return path_; }
  /// Changes when the program does. Asking for its version would cost a process.
  const std::string& identity() const { return identity_; }

  /// Its output goes to the file `log`. Returns false if it is known to have failed: the status is
  /// lost if the host ignores SIGCHLD.
  bool run(std::vector<std::string> arguments, const std::string& log) const;

 private:
  Command(std::string path, std::string identity)
      : path_(std::move(path)), identity_(std::move(identity)) {}

  std::string path_, identity_;
};

}  // namespace espalier::detail
