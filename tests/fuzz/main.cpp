// fuzz                        lists the targets
// fuzz TARGET FOLDER FLAG...  adds the target's seeds to the folder, and fuzzes from there
// fuzz TARGET FILE            runs one input again

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "fuzz/target.hpp"

namespace ferry::fuzz {
namespace {

void (*run_chosen)(std::string_view) = nullptr;

Targets all_targets() {
  Targets all;
  for (const auto& some :
       {codec_targets(), header_targets(), setting_targets(), sealing_targets(), tool_targets(),
        kafka_targets(), nats_targets(), rabbitmq_targets(), redis_targets(), sqs_targets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

void write_seeds(const Target& target, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  int number = 0;
  for (const auto& seed : target.seeds) {
    std::ofstream(folder / ("seed-" + std::to_string(++number)), std::ios::binary) << seed;
  }
}

/// Returns an exit code if there is nothing to run.
std::optional<int> choose(std::span<char*> arguments) {
  const Targets all = all_targets();
  if (arguments.empty()) {
    for (const Target& target : all) std::cout << target.name << '\n';
    return 0;
  }
  const auto target = std::ranges::find(all, std::string_view(arguments[0]), &Target::name);
  if (target == all.end() || arguments.size() < 2 || arguments[1][0] == '-') {
    std::cerr << "give a target, then a folder or a file. The targets are:";
    for (const Target& known : all) std::cerr << ' ' << known.name;
    std::cerr << '\n';
    return 2;
  }
  if (!std::filesystem::is_regular_file(arguments[1])) write_seeds(*target, arguments[1]);
  run_chosen = target->run;
  return std::nullopt;
}

}  // namespace
}  // namespace ferry::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  if (const auto code = ferry::fuzz::choose(std::span(*arguments, *count).subspan(1))) {
    std::exit(*code);
  }
  // libFuzzer would take the target's name for a folder.
  (*arguments)[1] = (*arguments)[0];
  ++*arguments;
  --*count;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ferry::fuzz::run_chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}
