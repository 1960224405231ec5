"""Which compiler a build takes. `.ci/run` makes the real builds, one of them with Zig."""

import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
import streameval_backend as backend

import streameval as se

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the compilers are shell scripts")

ROOT = Path(__file__).parents[2]
COMPILER = "cmake.define.CMAKE_CXX_COMPILER"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """It has nothing on its path, and a build returns the settings that it was given."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in "CXX", "CMAKE_TOOLCHAIN_FILE", "CMAKE_ARGS", "SKBUILD_CMAKE_ARGS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setitem(sysconfig.get_config_vars(), "CXX", "absent-c++ -pthread")
    monkeypatch.setattr(backend.build, "build_wheel", lambda _, settings, __: settings)


def program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def asks_for_zig(settings=None):
    return backend.ZIG in backend.get_requires_for_build_wheel(settings)


def test_only_a_compiler_that_works_is_taken(tmp_path):
    assert asks_for_zig()
    assert backend.ZIG in backend.get_requires_for_build_editable()
    program(tmp_path / "c++", "exit 1")
    assert asks_for_zig()
    program(tmp_path / "clang++", "exit 0")
    assert not asks_for_zig()
    assert backend.build_wheel("") == {COMPILER: "clang++"}


@pytest.mark.parametrize(
    ("variables", "settings"),
    [
        ({"CXX": "mine"}, {}),
        ({"CMAKE_TOOLCHAIN_FILE": "mine.cmake"}, {}),
        ({"CMAKE_ARGS": "-DCMAKE_CXX_COMPILER=mine"}, {}),
        ({}, {COMPILER: "mine"}),
    ],
)
def test_the_users_choice_stands(monkeypatch, variables, settings):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert not asks_for_zig(settings)
    assert backend.build_wheel("", settings) == settings


def test_a_launcher_is_no_compiler():
    assert asks_for_zig({f"{COMPILER}_LAUNCHER": "ccache"})


def test_zig_builds_for_any_processor_from_a_path_with_spaces(tmp_path, monkeypatch):
    package = tmp_path / "it's here" / "ziglang"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    program(package / "zig", 'printf "%s," "$@"')
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(
        backend.build,
        "build_wheel",
        lambda _, settings, __: subprocess.check_output([settings[COMPILER], "a b.cpp"]),
    )
    first, *flags, last, _ = backend.build_wheel("").decode().split(",")
    assert (first, last) == ("c++", "a b.cpp")
    assert "-mcpu=baseline" in flags


def test_a_build_without_isolation_says_what_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(SystemExit, match='pip install "ziglang'):
        backend.build_wheel("")


def test_the_sdist_has_the_packages_version(tmp_path):
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as sdist:
        metadata = sdist.extractfile(f"streameval-{se.__version__}/PKG-INFO").read().decode()
    assert f"\nVersion: {se.__version__}\n" in metadata
