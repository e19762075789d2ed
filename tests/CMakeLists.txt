option(WATTLE_FUZZ "Build the fuzzer, which needs clang and the flags in scripts/fuzz" OFF)

add_library(fuzz_readers STATIC fuzz/readers.cc)
target_include_directories(fuzz_readers PUBLIC .)
target_link_libraries(fuzz_readers PUBLIC wattle::router wattle::server wattle::traces)
target_compile_definitions(fuzz_readers PUBLIC WATTLE_FUZZ_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fuzz")

if(WATTLE_FUZZ)
  add_executable(fuzzer fuzz/main.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_readers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # These read no input, and would double the build's time.
  foreach(layer model placement scheduler replay planner routing report export)
    target_compile_options(wattle_${layer} PRIVATE -O0 -fno-sanitize=all)
  endforeach()
endif()

find_package(GTest REQUIRED)

# Tests of the commands are in commands/, and run by pytest.
file(GLOB sources CONFIGURE_DEPENDS core/*.cc)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE fuzz_readers wattle::cli wattle::reference
                                         GTest::gtest_main)
add_test(NAME core COMMAND core_tests)
