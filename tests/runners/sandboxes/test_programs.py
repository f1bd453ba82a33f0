"""The CLI on PATH is what runs, however it was installed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest

from recorder.refusal import Refusal
from runners.sandboxes.contract import Cli
from runners.sandboxes.programs import Carrier
from tests.rigs.parts import CLI_FOLDERS, SYSTEM_PATH, cli_path, need
from tests.runners.sandboxes.rig import KINDS, box_of, script

AGENT = Cli(("absent", "agent"), "agent-package")
REAL = '#!/bin/sh\necho "real $*"\n'


@pytest.fixture(params=KINDS)
def box(request):
    with box_of(request.param) as box:
        yield box


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "a user's hôme"
    (home / "bin").mkdir(parents=True)
    (home / "secret").write_text("secret")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/bin:{SYSTEM_PATH}")
    return home


@pytest.fixture
def node():
    return Path(need(shutil.which("node"), "Node.js")).resolve()


def package(folder, source, **fields):
    script(folder / "index.js", source)
    (folder / "package.json").write_text(json.dumps(fields))
    return folder / "index.js"


def version(box):
    return box.sandbox.program(AGENT, box.image).version_output


@pytest.mark.parametrize("build", CLI_FOLDERS)
@pytest.mark.parametrize("name", ["claude", "codex", "qodercli"])
def test_the_real_clis_run(box, build, name, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", path := cli_path(build))
    on_host = subprocess.check_output([name, "--version"], env={"PATH": path, "HOME": str(tmp_path)}, text=True)
    assert box.sandbox.program(Cli((name,), "unused"), box.image).version_output == on_host.strip()


def test_codex_from_its_wheel_has_its_helpers(box, monkeypatch):
    monkeypatch.setenv("PATH", cli_path())
    program = box.sandbox.program(Cli(("codex",), "unused"), box.image)
    assert "ripgrep" in box.sh(f"$(dirname {program.command})/../codex-path/rg --version", program=program).stdout


def test_a_native_install_is_one_file(box, home):
    binary = home / ".local/share/agent/versions/1.2.3"
    binary.parent.mkdir(parents=True)
    shutil.copy("/bin/true", binary)
    (home / "bin/agent").symlink_to(binary)
    assert [source for source, _ in box.sandbox.program(AGENT, box.image).mounts] == [str(binary)]


@pytest.mark.parametrize(
    "line",
    [
        'exec "$HOME/lib/real" "$@"',
        'exec "${HOME}"/lib/real "$@"',
        'exec ~/lib/real "$@"',
        'exec "$(dirname "$0")/../lib/real" "$@"',
        'here=$(cd "$(dirname "$0")" && pwd)\nexec "$here/../lib/real" "$@"',
        'LIB="$HOME/lib"\n$LIB/real "$@"',
        'exec {plain}/link "$@"',
        'exec by-name "$@"',
    ],
)
def test_a_wrapper_brings_the_program_that_it_starts(home, tmp_path, line):
    real = script(home / "lib/real", REAL)
    (tmp_path / "link").symlink_to(real)
    (home / "bin/by-name").symlink_to(real)
    script(home / "bin/agent", f"#!/usr/bin/env bash\n{line.replace('{plain}', str(tmp_path))}\n")
    with box_of("bubblewrap") as box:
        assert version(box) == "real --version"


def test_a_wrapper_does_not_bring_the_other_files_that_it_names(box, home):
    script(home / "lib/real", REAL)
    script(home / "bin/agent", '#!/bin/sh\ncat "$HOME/secret"\nexec "$HOME/lib/real" "$@"\n')
    assert version(box) == "real --version"


def test_a_shim_is_asked_for_its_program(box, home, monkeypatch, tmp_path):
    script(home / "versions/1/bin/agent", REAL)
    manager = script(tmp_path / "manager", '#!/bin/sh\n[ "$1" = which ] && echo "$HOME/versions/1/bin/$2"\n')
    script(home / "shims/agent", f'#!/usr/bin/env bash\nexec "{manager}" exec "${{0##*/}}" "$@"\n')
    monkeypatch.setenv("PATH", f"{home}/shims:{SYSTEM_PATH}")
    assert version(box) == "real --version"


def test_an_npm_package_brings_its_own_node_and_its_dependencies_only(box, node, home):
    modules = home / "project/node_modules"
    source = "#!/usr/bin/env node\nconsole.log(require('hoisted'), process.execPath.includes('.nvm'))"
    entry = package(modules / "@maker/agent", source, optionalDependencies={"hoisted": "1", "other-os": "1"})
    package(modules / "hoisted", "module.exports = 'hoisted'")
    package(modules / "unrelated", "")
    (home / ".nvm/bin").mkdir(parents=True)
    (home / ".nvm/lib").symlink_to(Path(node).resolve().parents[1] / "lib")  # some builds keep libnode there
    (home / "bin/node").symlink_to(shutil.copy(node, home / ".nvm/bin/node"))
    (home / "bin/agent").symlink_to(entry)
    program = box.sandbox.program(AGENT, box.image)
    assert program.version_output == "hoisted true"
    mounted = {Path(source) for source, _ in program.mounts if source.startswith(str(home))}
    assert mounted == {entry.parent, modules / "hoisted", home / ".nvm/bin/node"}


def test_a_binary_brings_the_libraries_beside_it_and_none_of_the_systems(tmp_path):
    """Arrow's Parquet library finds libarrow as conda's Node finds libnode."""
    binary = max(Path(pyarrow.__file__).resolve().parent.glob("libparquet.so.*"))
    program = Carrier(tmp_path, (), lambda _: False).program(binary, None)
    names = [Path(target).name.partition(".")[0] for _, target in program.mounts]
    assert "libarrow" in names and "libc" not in names
    assert {Path(target).parent for _, target in program.mounts} == {Path(program.command).parent}


def test_a_pnpm_install_keeps_its_links(box, node, home):
    store = home / "global/node_modules/.pnpm"
    source = "#!/usr/bin/env node\nconsole.log(require('dep'))"
    entry = package(store / "agent@1/node_modules/agent", source, dependencies={"dep": "1"})
    package(store / "dep@1/node_modules/dep", "module.exports = 'linked'")
    (store / "agent@1/node_modules/dep").symlink_to("../../dep@1/node_modules/dep")
    (store.parent / "agent").symlink_to(entry.parent)
    (home / "bin/node").symlink_to(node)
    shim = 'basedir=$(dirname "$0")\nexec node  "$basedir/../global/node_modules/agent/index.js" "$@"'
    script(home / "bin/agent", f"#!/bin/sh\n{shim}\n")
    assert version(box) == "linked"


def test_a_python_script_brings_its_virtual_environment(home, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    (site / "agent_module.py").write_text("print('from the venv')")
    (home / "bin/agent").symlink_to(
        script(tmp_path / "venv/bin/agent", f"#!{tmp_path}/venv/bin/python\nimport agent_module")
    )
    with box_of("bubblewrap") as box:
        assert version(box) == "from the venv"


def test_a_folder_that_holds_a_hidden_path_is_never_mounted(node, home):
    entry = package(home / "node_modules/agent", "#!/bin/sh\n")
    (home / "bin/agent").symlink_to(entry)
    with box_of("bubblewrap", hidden=(entry.parent / "skill",)) as box, pytest.raises(Refusal, match="must not see"):
        version(box)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "npm install -g agent-package"),
        ("#!/usr/bin/env no-such-runtime\n", "no-such-runtime"),
        ("#!/bin/sh\necho broken >&2; exit 4", r"broken \(exit code 4\)"),
    ],
)
def test_a_program_that_cannot_run_is_refused_with_the_cause(home, text, message):
    if text:
        script(home / "bin/agent", text)
    with box_of("bubblewrap") as box, pytest.raises(Refusal, match=message):
        version(box)
