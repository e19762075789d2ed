#pragma once

#include <string_view>

// The files of web/, and the chart library, as they were when the program was built.
namespace wattle::web {

std::string_view chart_library();
std::string_view style();
std::string_view dashboard_page();
std::string_view dashboard_script();
std::string_view report_script();
std::string_view openapi();

}  // namespace wattle::web
