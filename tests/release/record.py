"""Records the installed release in tests/golden/release-NAME, for the tests beside this file.

Run it once per release, with every extra installed: python tests/release/record.py NAME

It keeps the facts whose names the manual shows as code. A name may have another meaning there, so
read manual.txt before committing it, and add to NOT_SHOWN what does not belong.
"""

import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "support"))
os.environ.update(KERAS_BACKEND="torch", MPLBACKEND="agg")

NOT_SHOWN = [
    r"results \S+ has (counts|curves|data|each|figure|level|log|names|trade_off)\b",
    r"results (alarms|firings)\S* has (interval|incident_count|silent_count)\b",
    r"results (alarms.outcomes has to_dict|binary.calibration_curve has exact)",
    r"results firings has incidents|keys alarms.outcomes|keys \S+ takes (f4|macro_exact)",
    r"streameval Recent has __r?add__|torch DeviceBuffer has update\(",
    r"command (compare prints \.(a\b|b\b|verdicts|wins\[]\.)|threshold prints \S+_(low|high))",
    r"route .* gives \.(horizon|labels|paired|signal|status|stream|truth)\b",
    r"route (DELETE .* gives|PUT .* gives (?!\.changed)|POST history gives \.(step|waiting))",
]
# What the manual puts before and after a name, in a key or a gauge.
AFFIXES = r"^streameval_(source_|version_)?|^([ab]_|delta_)?(pooled_)?(m[ai]cro_|weighted_)?"
AFFIXES += r"|(_bounds)?(_low|_high)?$"


def manual():
    """All that the manual shows as code. Two of its pages are not about use."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "".join(p.read_text() for p in pages if p.stem not in ("architecture", "benchmarks"))
    code = " ".join(map("".join, re.findall(r"```(.*?)```|`([^`]+)`", text, re.DOTALL)))
    metrics = " ".join(re.findall(r"^\| `([\w<>]+)` \|.*\|.*\|$", text, re.MULTILINE))
    filled = re.sub("<[rpf]>", "0.5", re.sub("<(k|beta)>", "2", metrics))
    averages = [f"macro_{key}" for key in filled.split()]
    grammar = "micro_f1 weighted_f1 pooled_f1 f1_low f1_high f1/cat macro_roc_auc_bounds_low"
    return " ".join([code, filled, *averages, grammar])


def lines():
    import released_library as library
    import released_programs as programs
    from releases import words

    names = words(code := manual())
    found = {line for part in library.NEEDS for line in library.facts(part, names)}
    with tempfile.TemporaryDirectory() as scratch:
        for line in programs.facts(Path(scratch)):
            path = re.search(r" (?:prints|gives|gauge|counter) ([^ ,]+)|$", line)[1] or ""
            if all(name in names or re.sub(AFFIXES, "", name) in names for name in words(path)):
                found.add(line)
    taken = {line.split()[-1] for line in found if line.startswith("command")}
    print("flags that no command tries:", *sorted(set(re.findall(r"--[a-z-]+", code)) - taken))
    found = {line for line in found if not re.match("|".join(NOT_SHOWN), line)}
    implied = {
        line[: cut.start()] for line in found for cut in re.finditer(r", |\(|(?<=])[.[]", line)
    }
    return sorted(found - implied)


def record(name):
    import released_data

    folder = ROOT / "tests" / "golden" / f"release-{name}"
    if folder.exists():
        sys.exit(f"{folder} exists, and a release is never recorded again")
    text = "".join(f"{line}\n" for line in lines())
    folder.mkdir()
    (folder / "manual.txt").write_text(text)
    with warnings.catch_warnings(action="ignore"):
        released_data.write(folder)
    print(f"recorded {Path(released_data.se.__file__).parent} in {folder}")


if __name__ == "__main__":
    record(sys.argv[1])
