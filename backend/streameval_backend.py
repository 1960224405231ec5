"""The build backend: scikit-build-core, with Zig's C++ compiler where the machine has none."""

import ctypes
import importlib.util
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import (  # noqa: F401
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

# Before 1.0, any minor release of Zig may change its command line.
ZIG = "ziglang>=0.17.1,<0.18"
# Zig would otherwise use every instruction of this processor, and a wheel may travel. It takes a
# minute to build its C++ library for a set of flags, so CMake's probes get those of the module.
ZIG_FLAGS = "-mcpu=baseline -O2 -fPIC -g0 -s"
PROBE = "#include <optional>\nint main() { return std::optional<int>(0).value(); }\n"


def get_requires_for_build_wheel(config_settings=None):
    return _requirements(build.get_requires_for_build_wheel, config_settings)


def get_requires_for_build_editable(config_settings=None):
    return _requirements(build.get_requires_for_build_editable, config_settings)


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with _with_a_compiler(config_settings or {}) as settings:
        return build.build_wheel(wheel_directory, settings, metadata_directory)


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    with _with_a_compiler(config_settings or {}) as settings:
        return build.build_editable(wheel_directory, settings, metadata_directory)


def _requirements(hook, settings):
    settings = settings or {}
    if _is_left_to_cmake(settings) or _working_compiler():
        return hook(settings)
    return [*hook(_with_ninja(settings)), ZIG]


@contextmanager
def _with_a_compiler(settings):
    if _is_left_to_cmake(settings):
        yield settings
    elif compiler := _working_compiler():
        yield settings | {"cmake.define.CMAKE_CXX_COMPILER": compiler}
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield _with_ninja(settings) | _zig_settings(Path(folder))


def _is_left_to_cmake(settings):
    """Whether the user has named a compiler, or CMake will find Visual Studio."""
    if os.environ.get("CXX") or os.environ.get("CMAKE_TOOLCHAIN_FILE"):
        return True
    variables = ["CMAKE_ARGS", "SKBUILD_CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE"]
    options = str([settings, *map(os.environ.get, variables)]).lower()
    if re.search(r"cmake_cxx_compiler\b|toolchain", options):
        return True
    return sys.platform == "win32" and _has_visual_studio()


def _has_visual_studio():
    installer = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio/Installer")
    compilers = "Microsoft.VisualStudio.Component.VC.Tools.*"
    query = ["-products", "*", "-requires", compilers, "-property", "installationPath"]
    return bool(_output([installer / "vswhere.exe", *query]))


def _working_compiler():
    """Being on the path is not enough: a compiler may predate C++17, or lack its headers, and
    macOS has a stub by that name until its developer tools are installed."""
    if sys.platform == "win32":
        return None
    pythons_own = shlex.split(sysconfig.get_config_var("CXX") or "")[:1]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.cpp")
        source.write_text(PROBE)
        for name in dict.fromkeys([*pythons_own, "c++", "g++", "clang++"]):
            if _output([name, "-std=c++17", source, "-o", source.with_suffix("")]) is not None:
                return name
    return None


def _output(command):
    """What a command prints, or None if it is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _with_ninja(settings):
    """On Windows, CMake would otherwise look for Visual Studio."""
    return settings | {"cmake.define.CMAKE_GENERATOR": "Ninja"}


def _zig_settings(folder):
    package = importlib.util.find_spec("ziglang")
    if package is None:
        raise SystemExit(
            f'No C++17 compiler was found. Name one in CXX, or run: pip install "{ZIG}"'
        )
    zig = Path(package.origin).with_name("zig")
    defines = {
        "CMAKE_CXX_COMPILER": _script(folder / "zig-c++", zig, f"c++ {ZIG_FLAGS}"),
        "CMAKE_AR": _script(folder / "zig-ar", zig, "ar"),
        "CMAKE_RANLIB": _script(folder / "zig-ranlib", zig, "ranlib"),
    }
    if unwinder := _glibcs_unwinder():
        defines["CMAKE_CXX_STANDARD_LIBRARIES"] = shlex.quote(unwinder)
    return {f"cmake.define.{name}": value for name, value in defines.items()}


def _glibcs_unwinder():
    """When Python exits, glibc unwinds the stack of a daemon thread with this library. A module
    that has Zig's own unwinder would misread that one's records, and crash."""
    with suppress(OSError):
        ctypes.CDLL("libgcc_s.so.1")
        if found := re.search(r"/.*/libgcc_s[^/\n]*$", Path("/proc/self/maps").read_text(), re.M):
            return found[0]
    return None


def _script(path, program, arguments):
    """CMake wants a program for each tool, and Zig has them as subcommands."""
    if sys.platform == "win32":
        path = path.with_suffix(".cmd")
        path.write_text(f'@"{program}" {arguments} %*\n')
    else:
        path.write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} {arguments} "$@"\n')
        path.chmod(0o755)
    return path.as_posix()
