#include "rig/scratch.hpp"

#include <fstream>
#include <random>
#include <sstream>

namespace ferry::rig {

std::string unique_name(std::string_view prefix) {
  std::random_device random;
  std::ostringstream name;
  name << prefix << '-' << std::hex << random() << random();
  return name.str();
}

ScratchDir::ScratchDir() : path_{std::filesystem::temp_directory_path() / unique_name("ferry")} {
  std::filesystem::create_directory(path_);
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchDir::file(std::string_view name) const {
  return path_ / name;
}

std::string ScratchDir::write(std::string_view name, std::string_view contents) const {
  std::ofstream out;
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out.open(file(name), std::ios::binary);
  out << contents << std::flush;
  return file(name);
}

std::string ScratchDir::read(std::string_view name) const {
  std::ostringstream contents;
  contents << std::ifstream{file(name), std::ios::binary}.rdbuf();
  return contents.str();
}

}  // namespace ferry::rig
