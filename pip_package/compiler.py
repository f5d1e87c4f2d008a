"""Builds what tf_ops/recipe.bzl lists with nothing but the host's C++ compiler."""

import hashlib
import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

_TF_OPS = Path("tf_ops")
_SANITIZERS = (
    "-O1",
    "-g",
    "-UNDEBUG",
    "-D_GLIBCXX_ASSERTIONS",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
)
_THREAD_SANITIZER = ("-O1", "-g", "-D_GLIBCXX_ASSERTIONS", "-fsanitize=thread")


class Unit(NamedTuple):
    source: Path
    flags: tuple[str, ...]


class Plan(NamedTuple):
    """How to make one library or program."""

    units: list[Unit]
    linkopts: list[str]


class Compiler:
    def __init__(self, work: Path, jobs: int) -> None:
        self._cxx = _find_compiler()
        self.name = f"the C++ compiler alone ({shlex.join(self._cxx)})"
        self._work = work
        self._jobs = jobs
        self._recipe = runpy.run_path(str(_TF_OPS / "recipe.bzl"))
        self._copts = ("-fPIC", "-ffunction-sections", "-iquote", ".", *self._recipe["COPTS"])
        work.mkdir(parents=True, exist_ok=True)

    def libraries(self, names: list[str]) -> list[Path]:
        """Builds those of tf_ops/BUILD's libraries, for the TensorFlow of this Python."""
        plans = {"_parcel_ops.so": lambda: self.ops_plan(probe_tensorflow(sys.executable)), "_core.so": self.core_plan}
        return self.build({name: plans[name]() for name in names})

    def test(self) -> None:
        for program in self.build(self._program_plans("*_test.cc", ())):
            subprocess.run([program], check=True)
            print(f"{program.name} passed", flush=True)

    def thread_tests(self) -> list[Path]:
        """Builds the tests that start threads under ThreadSanitizer."""
        threaded = ("core_runtime", "core_shards_cursor")
        plans = self._program_plans("*_test.cc", _THREAD_SANITIZER)
        return self.build({f"{name}_tsan": plan for name, plan in plans.items() if name.startswith(threaded)})

    def fuzzers(self, only: str) -> list[Path]:
        """Builds those whose folder or name holds the text `only`."""
        plans = self._program_plans("*_fuzz.cc", _SANITIZERS)
        # AddressSanitizer before GCC 14 can crash at start in a position-independent program on recent kernels.
        return self.build({name: plan for name, plan in plans.items() if only in name}, ["-no-pie"])

    def core_plan(self) -> Plan:
        return Plan(self._units(self._needs("c_api")), ["-shared", f"-Wl,--version-script={_TF_OPS}/c_api/exports.lds"])

    def ops_plan(self, tensorflow: dict[str, Any]) -> Plan:
        include = tensorflow["include"]
        flags = (*self._copts, *self._recipe["ADAPTER_COPTS"], *(f"-D{define}" for define in tensorflow["defines"]))
        flags += ("-isystem", include, "-isystem", f"{include}/external/zlib")
        sources = [path for folder in self._recipe["ADAPTERS"] for path in _sources(folder)]
        units = [
            _one_unit(sources, flags),
            Unit(_TF_OPS / "toolchain/stamp.cc", flags),
            *self._units(folder for folder in self._recipe["FOLDERS"] if folder.startswith("core/")),
        ]
        return Plan(units, ["-shared", f"-Wl,--version-script={_TF_OPS}/exports.lds", tensorflow["library"]])

    def build(self, plans: dict[str, Plan], linkopts: Iterable[str] = ()) -> list[Path]:
        """Makes a file of each name in the work directory. A unit that several plans share is compiled once."""
        units = {unit for plan in plans.values() for unit in plan.units}
        # Those of the most sources first, so that the others run beside them.
        ordered = sorted(units, key=lambda unit: (-len(unit.flags), unit))
        pool = ThreadPoolExecutor(self._jobs)
        try:
            objects = dict(zip(ordered, pool.map(self._compile, ordered), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
        for name, plan in plans.items():
            options = [*linkopts, *plan.linkopts, *self._recipe["LINKOPTS"], "-pthread"]
            subprocess.run(
                [*self._cxx, "-o", self._work / name, *map(objects.__getitem__, plan.units), *options], check=True
            )
        return [self._work / name for name in plans]

    def _program_plans(self, pattern: str, extra: tuple[str, ...]) -> dict[str, Plan]:
        plans = {}
        for folder in self._recipe["FOLDERS"]:
            for main in sorted(_TF_OPS.glob(f"{folder}/{pattern}")):
                units = [Unit(main, self._flags(folder)), *self._units(self._needs(folder))]
                name = f"{folder}/{main.stem}".replace("/", "_")
                plans[name] = Plan([Unit(source, flags + extra) for source, flags in units], list(extra))
        return plans

    def _needs(self, folder: str) -> set[str]:
        """`folder` and all that it depends on."""
        return {folder}.union(*map(self._needs, self._recipe["FOLDERS"][folder]["deps"]))

    def _flags(self, folder: str) -> tuple[str, ...]:
        return (*self._copts, *self._recipe["FOLDERS"][folder]["copts"])

    def _units(self, folders: Iterable[str]) -> list[Unit]:
        units = []
        for folder in sorted(folders):
            if folder in self._recipe["ONE_UNIT"]:
                units.append(_one_unit(_sources(folder), self._flags(folder)))
            else:
                units += [Unit(path, self._flags(folder)) for path in _sources(folder)]
        return units

    def _compile(self, unit: Unit) -> Path:
        source, flags = unit
        command = [*self._cxx, *flags, "-MMD", "-MT", "object", "-c", str(source)]
        # Another command makes another object, so a change of flags or of TensorFlow compiles again.
        output = self._work / f"{source.stem}-{hashlib.sha256(shlex.join(command).encode()).hexdigest()[:12]}.o"
        if not _is_fresh(output):
            # An interrupted compiler must not leave something that looks finished.
            partial = output.with_suffix(".partial")
            subprocess.run([*command, "-o", partial, "-MF", output.with_suffix(".d")], check=True)
            partial.replace(output)
        return output


def _one_unit(sources: list[Path], flags: tuple[str, ...]) -> Unit:
    return Unit(_TF_OPS / "unit.cc", (*flags, *(word for path in sources for word in ("-include", str(path)))))


def _find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    sys.exit(
        f"tfparcel needs a C++17 compiler, and {chosen[0] if chosen else 'c++'} was not found. "
        "Install g++ (`apt-get install g++`, or `dnf install gcc-c++`), or set CXX."
    )


def _sources(folder: str) -> list[Path]:
    return [path for path in sorted(_TF_OPS.glob(f"{folder}/*.cc")) if not path.stem.endswith(("_test", "_fuzz"))]


def probe_tensorflow(python: str) -> dict[str, Any]:
    probe = [python, str(_TF_OPS / "toolchain/probe.py")]
    done = subprocess.run(probe, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{python} cannot import TensorFlow, whose headers the build needs.\n{done.stderr}")
    return json.loads(done.stdout)


def _is_fresh(output: Path) -> bool:
    """Whether `output` is newer than each file that the compiler read to make it."""
    try:
        inputs = output.with_suffix(".d").read_text().replace("\\\n", " ").split()[1:]
        return all(Path(name).stat().st_mtime_ns <= output.stat().st_mtime_ns for name in inputs)
    except FileNotFoundError:
        return False
