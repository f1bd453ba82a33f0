"""What a task's checks need of a sandbox, known before anything runs."""

import re

from runners.grading.jobs import interpreter
from runners.tasks.spec import CommandSucceeds, TaskSpec, Validator

_TOKEN = re.compile(
    r"""(?P<blank> [ \t]+ | \\\n | \#[^\n]* )
      | (?P<redirect> \d*(?:>>|>&|<&|&>|>|<(?!<))(?!\() )
      | (?P<operator> && | \|\| | [|;\n] )
      | (?P<word> (?: [^\s;&|<>()'"\\`] | \\. | '[^']*' | "(?:[^"\\]|\\.)*" )+ )
      | (?P<other> . )""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")
_ASSIGNMENT = re.compile(r"(?!PATH=)\w+=")
_SHELL_WORDS = frozenset(
    """alias bg bind break builtin caller case cd command compgen complete compopt continue coproc declare dirs disown
    do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash help history if
    in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt
    source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while""".split()  # noqa: SIM905
)
_INERT = frozenset({"[", "cat", "cd", "cmp", "diff", "echo", "grep", "jq", "ls", "mkdir", "set", "test", "true", "wc"})
"""They install nothing and leave PATH alone."""


def needs_sandbox(task: TaskSpec) -> bool:
    return any(isinstance(check, CommandSucceeds | Validator) for check in task.rules.checks)


def programs_needed(task: TaskSpec) -> set[str]:
    """Programs that the checks plainly need on PATH. A doubtful one is left out, since a refusal must be right."""
    programs = set()
    for check in task.rules.checks:
        if isinstance(check, CommandSucceeds):
            programs |= {"bash", *_programs(check.run)}
        elif isinstance(check, Validator):
            argv = interpreter(check.script)
            programs.add("node" if "tsx" in argv else argv[0])
    return programs


def _programs(command: str) -> set[str]:
    """Those of the first pipeline, and of each later one that only inert programs precede."""
    tokens = [(match.lastgroup, match[0]) for match in _TOKEN.finditer(command) if match.lastgroup != "blank"]
    if any(kind == "other" or text == "||" for kind, text in tokens):
        return set()  # a fallback, a subshell, a function, a here-document, ...
    names: list[str] = []
    at_start, skip = True, False
    for kind, text in tokens:
        if kind == "operator":
            if text != "|" and not _INERT.issuperset(names):
                break
            at_start = True
        elif kind == "word" and at_start and not skip and not _ASSIGNMENT.match(text):
            names.append(text)
            at_start = False
            if text not in _INERT and (text in _SHELL_WORDS or not _PLAIN_NAME.fullmatch(text)):
                break
        skip = kind == "redirect"
    return {name for name in names if _PLAIN_NAME.fullmatch(name) and name not in _SHELL_WORDS}
