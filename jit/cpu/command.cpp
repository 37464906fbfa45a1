#include "cpu/command.hpp"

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

std::optional<Command> Command::find(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : environment("PATH") + ":/usr/bin");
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
  std::vector<char*> words(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) words[i] = arguments[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, path_.c_str(), &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("compile", "cannot run ", path_, ": ", std::strerror(error));
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace espalier::detail
