#include "core/command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

std::string program_folders() {
  const std::string path = environment("PATH");
  return path.empty() ? "/usr/bin" : path + ":/usr/bin";
}

/// A null-terminated array of pointers, in the format of `argv` and `environ`.
std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

/// Our environment, with `PATH` set to the folders that `Command::find` searches. A compiler needs
/// that to find its assembler and linker.
std::vector<std::string> command_environment() {
  std::vector<std::string> variables{"PATH=" + program_folders()};
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    if (!std::string_view(*next).starts_with("PATH=")) variables.emplace_back(*next);
  }
  return variables;
}

}  // namespace

std::optional<Command> Command::find(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : program_folders());
  folders.exceptions(std::ios::badbit);  // Otherwise getline would swallow bad_alloc.
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string path = is_path ? name : str(folder, "/", name);
    struct stat file {};
    if (::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
        ::access(path.c_str(), X_OK) == 0) {
      return Command(path, str(path, " ", file.st_size, " ", file.st_mtime));
    }
  }
  return std::nullopt;
}

bool Command::run(std::vector<std::string> arguments, const std::string& log) const {
  arguments.insert(arguments.begin(), path_);
  std::vector<std::string> variables = command_environment();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, path_.c_str(), &files, nullptr,
                                pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("compile", "cannot run ", path_, ": ", std::strerror(error));
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace espalier::detail
