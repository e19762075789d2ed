#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/value.h"
#include "io/yaml_text.h"

namespace wattle {
namespace {

// Builds a Value from events. The library's own tree keeps repeated keys and ignores merge keys.
class Builder : public YAML::EventHandler {
 public:
  explicit Builder(const std::string& file) : file_(file) {}

  std::vector<Value> take() { return std::move(documents_); }

  // The library reports empty documents for ever at some stray characters.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      refuse(mark.line + 1, "not valid YAML or JSON: a stray character", "remove it");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { scalar(mark, anchor, {}); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    scalar(mark, anchor, text);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) refuse(mark.line + 1, "an alias refers to itself", "remove it");
    spend(mark, found->second.cost);
    finish(found->second.value, YAML::NullAnchor, 0);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Value::list());
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Value::map());
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Value value;
    YAML::anchor_t anchor;
    int spent_before;
    std::optional<Value> key;
    std::set<std::string> keys;
    std::vector<Value> merged;
  };
  struct Anchored {
    Value value;
    int cost = 0;
  };

  [[noreturn]] void refuse(int line, const std::string& cause, const std::string& remedy) const {
    throw InputError({file_, line}, cause, remedy);
  }

  void spend(const YAML::Mark& mark, int values) { check_values(mark.line + 1, spent_ += values); }

  void check_values(int line, int values) const {
    if (values <= limits::kDocumentValues) return;
    refuse(line, "more than " + counted(limits::kDocumentValues, "value") + ", counting aliases",
           "use host lists to shorten it");
  }

  void scalar(const YAML::Mark& mark, YAML::anchor_t anchor, Value value) {
    const int cost = 1 + count_of(value.text()) / 64;
    spend(mark, cost);
    value.set_line(mark.line + 1);
    finish(std::move(value), anchor, cost);
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, Value value) {
    if (count_of(open_) == limits::kDocumentDepth) {
      refuse(mark.line + 1,
             "nested more than " + counted(limits::kDocumentDepth, "level") + " deep",
             "flatten it");
    }
    value.set_line(mark.line + 1);
    open_.push_back({std::move(value), anchor, spent_});
    spend(mark, 1);
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    for (const Value& source : closed.merged) {
      for (const Value& item : source.items()) {
        if (closed.keys.insert(item.key()).second) closed.value.add(item.key(), item);
      }
    }
    finish(std::move(closed.value), closed.anchor, spent_ - closed.spent_before);
  }

  void finish(Value value, YAML::anchor_t anchor, int cost) {
    if (anchor != YAML::NullAnchor) {
      check_values(value.line(), copied_ += cost);
      anchored_[anchor] = {value, cost};
    }
    if (open_.empty()) {
      if (!value.is_null()) documents_.push_back(std::move(value));
      return;
    }
    Open& parent = open_.back();
    if (parent.value.kind() == Value::kList) {
      parent.value.add(std::move(value));
    } else if (!parent.key) {
      parent.key = std::move(value);
    } else {
      add_entry(parent, *parent.key, std::move(value));
      parent.key.reset();
    }
  }

  void add_entry(Open& map, const Value& key, Value value) const {
    if (key.text() == "<<") {
      const auto sources = value.kind() == Value::kList ? value.items() : std::vector{value};
      map.merged.insert(map.merged.end(), sources.begin(), sources.end());
      return;
    }
    if (!map.keys.insert(key.text()).second) {
      refuse(key.line(), quote(key.text()) + " is given twice", "keep one");
    }
    value.set_line(key.line());
    map.value.add(key.text(), std::move(value));
  }

  const std::string& file_;
  std::vector<Value> documents_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchored_;
  int spent_ = 0;
  int copied_ = 0;  // into `anchored_`
  int document_start_ = -1;
};

// Kubernetes would take such text, unquoted, for a number or a boolean.
bool reads_as_other_type(const std::string& text) {
  static const std::set<std::string> kWords{"true", "false", "yes", "no", "on", "off", "y", "n"};
  return kWords.contains(lower(text)) ||
         (text.find_first_not_of("0123456789abcdefABCDEFxo._+-") == std::string::npos &&
          text.find_first_of("0123456789.+-") == 0);
}

void emit(const Value& value, int depth, bool in_list, YAML::Emitter& out) {
  if (value.kind() < Value::kList) {
    if (value.kind() == Value::kText && reads_as_other_type(value.text()))
      out << YAML::DoubleQuoted;
    out << value.text();
    return;
  }
  const bool is_map = value.kind() == Value::kMap;
  if (depth > 0 && (!is_map || in_list || value.items().empty()) &&
      std::ranges::all_of(value.items(), &Value::is_scalar))
    out << YAML::Flow;
  out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Value& item : value.items()) {
    if (is_map) out << item.key();
    emit(item, depth + 1, !is_map, out);
  }
  out << (is_map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

std::vector<Value> parse_yaml_documents(const TextFile& file) {
  std::istringstream stream(text_for_yaml_parser(file));
  Builder builder(file.name);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1;
    throw InputError({file.name, line}, "not valid YAML or JSON: " + error.msg,
                     yaml_remedy(file, line));
  }
  return builder.take();
}

Value parse_yaml(const TextFile& file) {
  std::vector<Value> documents = parse_yaml_documents(file);
  if (documents.size() > 1)
    throw InputError({file.name, documents[1].line()}, "a second document starts here", "keep one");
  return documents.empty() ? Value() : std::move(documents.front());
}

std::string to_yaml(const Value& value) {
  YAML::Emitter out;
  emit(value, 0, false, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace wattle
