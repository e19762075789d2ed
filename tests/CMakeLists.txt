find_package(GTest REQUIRED)

# Tests of the commands are in commands/, and run by pytest.
file(GLOB sources CONFIGURE_DEPENDS core/*.cc)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE wattle::cli wattle::reference GTest::gtest_main)
add_test(NAME core COMMAND core_tests)
