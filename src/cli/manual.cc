// `wattle manual`: the table of commands as a manual page, a reference page and shell completion.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/command.h"
#include "io/console.h"

namespace wattle {
namespace {

constexpr const char* kConventions =
    "Results go to standard output, and all else to standard error. The exit status is 0 when "
    "done, "
    "1 if the answer is no or a service failed, and 2 for bad input. Times, sizes and powers take "
    "units, as in 90s, 80Gi and 132kW.";

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }
bool takes_value(const Option& option) { return !option.placeholder.empty(); }
bool takes_path(const Option& option) {
  return contains(option.placeholder, "FILE") || option.placeholder == "DIR" ||
         option.placeholder == "POLICY" || option.placeholder == "TRACE";
}

std::string option_form(const Option& option) {
  return option.name +
         (takes_value(option) && !is_positional(option) ? " " + option.placeholder : "");
}

std::string option_heading(const Option& option) {
  return (option.short_name.empty() ? "" : option.short_name + ", ") + option_form(option) +
         (option.repeated ? " ..." : "");
}

std::string synopsis(const Command& command) {
  std::string text = "wattle " + command.name;
  for (const Option& option : command.options) {
    if (option.required)
      text += " " + option_form(option);
    else if (is_positional(option))
      text += " [" + option_heading(option) + "]";
  }
  return text + " [OPTION ...]";
}

std::string escaped(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char& c : text) {
    const auto found = escapes.find(c);
    result += found == escapes.end() ? std::string_view(&c, 1) : found->second;
  }
  return result;
}

std::string roff(std::string_view text) {
  return "\\&" + escaped(text, {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'~', "\\(ti"}});
}

std::string man_page(const std::vector<Command>& all) {
  std::string page = fmt::format(
      ".TH WATTLE 1 \"\" \"wattle {}\"\n.ad l\n.nh\n.SH NAME\nwattle \\- GPU cluster scheduler\n"
      ".SH SYNOPSIS\n.B wattle\nCOMMAND [OPTION ...]\n.SH DESCRIPTION\n{}\n{}\n.SH COMMANDS\n",
      version(), kAbout, kConventions);
  for (const Command& command : all) {
    if (command.run == nullptr) continue;
    page += fmt::format(".SS {}\n{}.\n", roff(synopsis(command)), roff(command.summary));
    for (const Option& option : command.options)
      page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(option_heading(option)), roff(option.help));
    page += fmt::format(".PP\nExample:\n.RS\n{}\n.RE\n", roff(command.example));
  }
  return page + ".SH SEE ALSO\nThe manual, in share/doc/wattle beside this program's bin folder.\n";
}

std::string reference_page(const std::vector<Command>& all) {
  std::string page = fmt::format(
      "# Commands\n\n`wattle manual markdown` writes this page, and `man wattle` has the same.\n\n"
      "{}\n",
      kConventions);
  for (const Command& command : all) {
    if (command.run == nullptr) continue;
    page += fmt::format("\n## {}\n\n`{}`\n\n{}.\n\n```sh\n{}\n```\n\n", command.name,
                        synopsis(command), command.summary, command.example);
    page += "| Option | Meaning |\n| --- | --- |\n";
    for (const Option& option : command.options) {
      page += fmt::format("| `{}` | {} |\n", escaped(option_heading(option), {{'|', "\\|"}}),
                          escaped(option.help, {{'|', "\\|"}, {'*', "\\*"}, {'<', "\\<"}}));
    }
  }
  return page;
}

// The last words of the commands directly under `parent`, which is empty for the program.
std::vector<std::string> subcommands(const std::vector<Command>& all, const std::string& parent) {
  const std::string start = parent.empty() ? "" : parent + " ";
  std::vector<std::string> names;
  for (const Command& command : all) {
    if (command.name.starts_with(start) && !contains(command.name.substr(start.size()), " "))
      names.push_back(command.name.substr(start.size()));
  }
  return names;
}

std::string bash_completion(const std::vector<Command>& all) {
  std::string cases;
  // A group's pattern also matches the commands in it, which must therefore come first.
  for (auto command = all.rbegin(); command != all.rend(); ++command) {
    std::vector<std::string> flags{"--help"};
    std::vector<std::string> valued;
    for (const Option& option : command->options) {
      if (is_positional(option)) continue;
      flags.push_back(option.name);
      if (takes_value(option)) valued.push_back(option.name);
    }
    cases += fmt::format("    '{} '*) commands='{}' flags='{}' valued='{}' ;;\n", command->name,
                         join(subcommands(all, command->name), " "), join(flags, " "),
                         join(valued, " "));
  }
  return fmt::format(R"sh(_wattle() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} typed='' i
  local commands='{}' flags='--help --version' valued=''
  for ((i = 1; i < COMP_CWORD; i++)); do typed+="${{COMP_WORDS[i]}} "; done
  case $typed in
{}  esac
  # With no match, the shell completes file names.
  [[ " $valued " == *" $before "* ]] && commands='' flags=''
  [[ $word == -* ]] && commands=$flags
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$commands" -- "$word"))
}}
complete -o default -F _wattle wattle
)sh",
                     join(subcommands(all, ""), " "), cases);
}

std::string fish_completion(const std::vector<Command>& all) {
  const auto literal = [](std::string_view text) {
    return "'" + escaped(text, {{'\\', "\\\\"}, {'\'', "\\'"}}) + "'";
  };
  const auto after = [](std::string_view path) { return fmt::format("__wattle_is '{}'", path); };
  std::string script =
      "function __wattle_is\n  set -l typed (commandline -opc)\n"
      "  string match -qr -- \"^$argv[1]\\$\" \"$typed[2..]\"\nend\n";
  for (const Command& command : all) {
    const auto path = words(command.name);
    script +=
        fmt::format("complete -c wattle -n \"{}\" -f -a {} -d {}\n",
                    after(path.size() > 1 ? path[0] : ""), path.back(), literal(command.summary));
    for (const Option& option : command.options) {
      if (is_positional(option)) continue;
      script += fmt::format("complete -c wattle -n \"{}\" -l {}{} -d {}\n",
                            after(command.name + "( .*)?"), option.name.substr(2),
                            !takes_value(option) ? ""
                            : takes_path(option) ? " -r"
                                                 : " -x",
                            literal(option.help));
    }
  }
  return script;
}

struct ManualForm {
  const char* name;
  std::string (*write)(const std::vector<Command>&);
};
constexpr auto kManualForms = std::to_array<ManualForm>({{"man", man_page},
                                                         {"markdown", reference_page},
                                                         {"bash", bash_completion},
                                                         {"fish", fish_completion}});

std::vector<std::string> manual_form_names() {
  std::vector<std::string> names(kManualForms.size());
  std::ranges::transform(kManualForms, names.begin(), &ManualForm::name);
  return names;
}

int write_manual(const Arguments& arguments) {
  const std::string name = lower(arguments.text("FORM"));
  const auto* form = std::ranges::find(kManualForms, name, &ManualForm::name);
  if (form == kManualForms.end())
    throw InputError("there is no form " + quote(name), suggest(name, manual_form_names()));
  write_output(arguments.text("--output"), form->write(commands()));
  return kDone;
}

}  // namespace

Command manual_command() {
  return {"manual",
          "Write every command and option as a manual, or as a shell's completion",
          "wattle manual bash -o wattle.bash",
          {{"FORM", "NAME", "One of " + join(manual_form_names()), true}, output_option()},
          write_manual};
}

}  // namespace wattle
