// librdkafka is not instrumented, so TSan sees its calls to the C library but not the atomic
// reference counts that order them, and takes the destruction of a topic's lock for a race. This
// hides only the calls that librdkafka itself makes: Ferry's callbacks are still checked, and so is
// what passes through c11_threads.cpp.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): TSan's name.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:librdkafka.so\n";
}
