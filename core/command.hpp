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
  /// The program's path, size and modification time. They stand in for its version, which could
  /// only be learnt by starting a process.
  const std::string& identity() const { return identity_; }

  /// Runs the program, with stdout and stderr going to the file `log`. Returns false if it is known
  /// to have failed. The exit status is lost if the host program ignores SIGCHLD.
  bool run(std::vector<std::string> arguments, const std::string& log) const;

 private:
  Command(std::string path, std::string identity)
      : path_(std::move(path)), identity_(std::move(identity)) {}

  std::string path_, identity_;
};

}  // namespace espalier::detail
