"""The one list of the native libraries' sources and flags.

Bazel loads this file and pip_package/compiler.py runs it as Python, so it holds only plain constants. A folder's
sources are all its *.cc files but *_test.cc and *_fuzz.cc, each of which is a program of its own.
"""

# The folders that include nothing of TensorFlow's. parcelio's `_core.so` is "c_api" and what that depends on.
FOLDERS = {
    "c_api": {"copts": ["-O2"], "deps": ["core/shards", "core/example"]},
    "core/shards": {"copts": ["-O2"], "deps": ["core/runtime", "core/spec"]},
    "core/example": {"copts": ["-O3"], "deps": ["core/format"]},
    "core/format": {"copts": ["-O3"], "deps": []},
    "core/runtime": {"copts": ["-O2"], "deps": []},
    "core/spec": {"copts": ["-O1"], "deps": ["core/format"]},
}

# Each of these is compiled as one unit, because most of its files take less time than the standard headers.
ONE_UNIT = [
    "c_api",
    "core/runtime",
    "core/shards",
    "core/spec",
]

# The folders that include TensorFlow. tfparcel's `_parcel_ops.so` is these and every "core/" folder. TensorFlow's
# headers take longer to compile than all of this code, so these folders are all one unit, and read them once.
# A precompiled header costs more than it saves.
ADAPTERS = [
    "tf/example",
    "tf/gfile",
    "tf/rows",
    "tf/sources",
    "tf/values",
]

ADAPTER_COPTS = ["-O2"]

# There is no -march: code that uses wider instructions picks them at run time.
COPTS = [
    "-std=c++17",
    "-fexceptions",
    "-DNDEBUG",  # As TensorFlow's wheel is built. Some of its types change their layout without it.
    "-Wall",
    "-Wextra",
    "-fno-semantic-interposition",  # Lets the compiler inline what the linker script will hide anyway.
]

LINKOPTS = [
    "-pthread",
    "-ldl",
    "-Wl,-z,defs",  # A missing symbol fails the build, not the import.
    "-Wl,--gc-sections",
]
