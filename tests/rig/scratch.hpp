#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ferry::rig {

/// The prefix, a hyphen and random hex digits: a name for a queue that no other test has used.
std::string unique_name(std::string_view prefix);

/// A new temporary folder, removed with all that it holds.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::filesystem::path& path() const { return path_; }

  /// The path of a file in the folder.
  std::string file(std::string_view name) const;

  /// Creates or replaces a file, and returns its path.
  std::string write(std::string_view name, std::string_view contents) const;

  /// A file's contents: none if it does not exist.
  std::string read(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace ferry::rig
