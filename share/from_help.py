"""Writes the man page and shell completion from `forerun --help`, so that they cannot drift."""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

_HELP_COLUMN = 28  # After an entry's indentation.


@dataclass
class Entry:
    """An option, a positional argument or a subcommand."""

    names: list[str]
    value: str
    help: str

    @property
    def choices(self) -> list[str]:
        listed = re.search(r"{(.*)}", self.value)
        return listed[1].split(",") if listed else self.value.split("|") * ("|" in self.value)


@dataclass
class Help:
    summary: str
    usage: str
    groups: dict[str, list[Entry]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def options(self) -> list[Entry]:
        entries = [entry for group in self.groups.values() for entry in group]
        return [entry for entry in entries if entry.names[0].startswith("-")]


def _parse_entry(line: str) -> Entry:
    head, wrapped, text = line.partition("\n")
    if not wrapped:
        head, text = line[:_HELP_COLUMN], line[_HELP_COLUMN:]
    names, _, value = head.strip().partition(" ")
    value = re.sub(r"\w*:(?={)|:\w+ in .*?]|=.*| \.\.\.| ?REQUIRED", "", value)
    return Entry(names.split(","), value, text.strip())


def read_help(*command: str) -> Help:
    text = subprocess.run([*command, "--help"], check=True, capture_output=True, text=True).stdout
    summary, usage, *lines = re.split(rf"\n(?! {{{_HELP_COLUMN}}})", text)
    result = Help(summary, usage.removeprefix("Usage: "))
    group, in_option_group = "", False
    for line in filter(str.strip, lines):
        if heading := re.fullmatch(r"\[Option Group: (.*)]|(\w[\w -]*):", line):
            group, in_option_group = heading[1] or heading[2], bool(heading[1])
        elif not line.startswith(" "):
            result.notes.append(line)
        elif group.startswith("Example"):
            result.examples.append(line.strip())
        elif not in_option_group or line.lstrip().startswith("-"):
            result.groups.setdefault(group, []).append(_parse_entry(line.lstrip()))
    return result


def _roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def man_section(name: str, command: Help) -> list[str]:
    lines = [f".SS {name}", f".B {_roff(command.usage)}", ".PP", _roff(command.summary + ".")]
    lines += map(_roff, command.notes)
    for group, entries in command.groups.items():
        if group not in ("Positionals", "Options"):
            lines += [".PP", _roff(f"{group}:")]
        for entry in entries:
            if "--help" in entry.names:
                continue
            value = "" if group == "Positionals" else "|".join(entry.choices) or entry.value
            term = rf"\fB{_roff(', '.join(entry.names))}\fR" + rf" \fI{_roff(value)}\fR" * bool(
                value
            )
            lines += [".TP", term.replace("|", r"|\:"), _roff(entry.help)]
    if command.examples:
        lines += [".PP", "Examples:", ".IP", ".EX", *map(_roff, command.examples), ".EE"]
    return lines


def _kind_of_value(option: Entry) -> str:
    if option.value == "DIR":
        return "folder"
    return "file" if option.value in ("FILE", "PATH", "TEXT") else "other"


def bash_cases(name: str, command: Help) -> list[str]:
    lines = []
    for option in command.options:
        if option.value:
            patterns = " | ".join(f"'{name} {each}'" for each in option.names)
            choices = " ".join(option.choices)
            lines.append(f"    {patterns}) kind={_kind_of_value(option)} words='{choices}' ;;")
    options = " ".join(each for option in command.options for each in option.names)
    return [*lines, f"    '{name} '*) options='{options}' ;;"]


def _zsh(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text).replace("'", r"'\''")


def zsh_case(name: str, command: Help) -> list[str]:
    actions = {"folder": "_files -/", "file": "_files", "other": " "}
    lines = [f"    {name}) _arguments -S \\"]
    for option in command.options:
        action = f"({' '.join(option.choices)})" if option.choices else ""
        value = f": :{action or actions[_kind_of_value(option)]}" * bool(option.value)
        lines += [f"      '*{each}[{_zsh(option.help)}]{value}' \\" for each in option.names]
    return [*lines, "      '*: :_files' ;;"]


def _fill(template: str, output: str, **fields: str) -> None:
    text = (Path(__file__).parent / template).read_text()
    Path(output).write_text(re.sub(r"@([A-Z]+)@", lambda name: fields[name[1].lower()], text))


def main(program: str) -> None:
    names = [entry.names[0] for entry in read_help(program).groups["Subcommands"]]
    commands = {name: read_help(program, name) for name in names}
    man, bash, zsh = (
        "\n".join(line for item in commands.items() for line in write(*item))
        for write in (man_section, bash_cases, zsh_case)
    )
    described = (f"'{name}:{_zsh(command.summary)}'" for name, command in commands.items())
    _fill("forerun.1.in", "forerun.1", commands=man)
    _fill("forerun.bash.in", "forerun.bash", commands=" ".join(names), cases=bash)
    _fill("forerun.zsh.in", "_forerun", commands="\n    ".join(described), cases=zsh)


if __name__ == "__main__":
    main(sys.argv[1])
