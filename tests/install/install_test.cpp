#include <fstream>

#include <gmock/gmock.h>

#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry {
namespace {

using testing::HasSubstr;

std::string first_example_in_readme() {
  std::ifstream readme{SOURCE_DIR "/README.md"};
  std::string line;
  while (std::getline(readme, line) && line != "```cpp") continue;
  std::string example;
  while (std::getline(readme, line) && line != "```") example += line + '\n';
  return example;
}

rig::Finished cmake(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), CMAKE_COMMAND);
  return rig::run(std::move(arguments), {}, std::chrono::minutes{5});
}

testing::AssertionResult succeeded(const rig::Finished& finished) {
  return testing::AssertionResult{finished.status == 0} << finished.out << finished.err;
}

// A user's project outside the checkout, beside an installed Ferry.
class InstalledPackage : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(succeeded(cmake({"--install", BINARY_DIR, "--prefix", project.file("prefix")})));
  }

  rig::Finished configure(const std::string& commands) const {
    project.write("CMakeLists.txt",
                  "cmake_minimum_required(VERSION 3.25)\nproject(service CXX)\n" + commands);
    return cmake({"-GNinja", "-S", project.path(), "-B", project.file("build"),
                  "-DCMAKE_PREFIX_PATH=" + project.file("prefix"),
                  std::string{"-DCMAKE_CXX_COMPILER="} + CXX_COMPILER});
  }

  rig::ScratchDir project;
};

TEST_F(InstalledPackage, BuildsTheReadmeExampleWhichDrainsOnSigterm) {
  project.write("main.cpp", first_example_in_readme());
  ASSERT_TRUE(succeeded(configure(R"(
    find_package(ferry REQUIRED)
    add_executable(service main.cpp)
    target_link_libraries(service PRIVATE ferry::ferry))")));
  ASSERT_TRUE(succeeded(cmake({"--build", project.file("build")})));

  const rig::Process service{{project.file("build/service")},
                             {.env = {{"FERRY_URL", std::nullopt}}, .directory = project.path()}};
  ASSERT_TRUE(service.wait_for_output("consumer started")) << service.err();
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 0) << service.err();
}

TEST_F(InstalledPackage, LoadsOnlyTheComponentsAskedFor) {
  EXPECT_TRUE(succeeded(configure(R"(
    find_package(ferry REQUIRED COMPONENTS core OPTIONAL_COMPONENTS pigeon)
    if(NOT TARGET ferry::core OR TARGET ferry::ferry OR ferry_pigeon_FOUND)
      message(FATAL_ERROR "wrong components")
    endif())")));
}

#ifdef OPENTELEMETRY_DIR
TEST_F(InstalledPackage, GivesMetricsTracesAndTheAlertRules) {
  project.write("main.cpp", R"(
    #include <ferry/metrics.hpp>
    #include <ferry/otel.hpp>
    int main() { return ferry::Metrics().hooks(ferry::otel::hooks()).around_publish.empty(); })");
  ASSERT_TRUE(succeeded(configure("set(opentelemetry-cpp_DIR \"" OPENTELEMETRY_DIR "\")"
                                  R"(
    find_package(ferry REQUIRED COMPONENTS metrics otel)
    add_executable(service main.cpp)
    target_link_libraries(service PRIVATE ferry::metrics ferry::otel))")));
  ASSERT_TRUE(succeeded(cmake({"--build", project.file("build")})));
  EXPECT_TRUE(succeeded(rig::run({project.file("build/service")})));
  EXPECT_THAT(project.read("prefix/share/ferry/alerts.yml"), HasSubstr("FerryConsumerDown"));
}
#endif

TEST_F(InstalledPackage, NamesAComponentThatItLacks) {
  const auto configured = configure("find_package(ferry REQUIRED COMPONENTS pigeon)");
  EXPECT_NE(configured.status, 0);
  EXPECT_THAT(configured.err, HasSubstr("has no pigeon"));
}

}  // namespace
}  // namespace ferry
