#include <algorithm>

#include "base/text.h"
#include "traces/formats.h"
#include "traces/row_reader.h"
#include "traces/trace_builder.h"

namespace wattle {

Trace read_native(const TextFile& file, const ColumnMap& columns, Warnings& warnings) {
  const auto table = Table::find(file, [&](const std::string& name) {
    return is_trace_field(name) ||
           (!name.empty() && std::ranges::any_of(columns, [&](const auto& entry) {
             return entry.second.column == name;
           }));
  });
  if (!table) {
    throw InputError({file.name, 1}, "no header row with known columns was found",
                     "start with id,submit,duration,gpus, or map other names with --columns");
  }
  RowReader reader(*table, columns);
  for (const auto* field : {"submit", "duration", "gpus"}) reader.require(field);
  if (columns.empty()) reader.require("id");

  TraceBuilder builder(file);
  bool like_serial_dates = !columns.contains("submit");
  table->for_each_row([&](Table::Cells cells, const Location& where) {
    const Time submit = reader.submit(cells);
    // The days from 1900 to the years 2009 to 2064.
    like_serial_dates = like_serial_dates && submit > std::chrono::seconds(40'000) &&
                        submit < std::chrono::seconds(60'000);
    builder.add(reader.draft(cells, builder.size() + 1), submit, reader.duration(cells),
                where.line);
    if (reader.has_start(cells)) builder.record_start([&] { return reader.start(cells); });
  });
  if (like_serial_dates && builder.size() > 1) {
    warnings.push_back(file.name +
                       ": submit is read as seconds; if it holds a spreadsheet's day numbers, add "
                       "--columns submit=submit:d");
  }
  // With a mapping, the user has looked at the columns already.
  if (const auto unused = reader.unused_columns(); !unused.empty() && columns.empty()) {
    warnings.push_back(file.name + ": ignored the columns " + some_of(unused) +
                       "; --columns maps them");
  }
  return builder.finish(warnings);
}

}  // namespace wattle
