"""Has Python load this package as it loads any other, from the bytecode that pip made.

pytest rewrites the assertions of every plugin. Where it cannot save the result, as in a read-only
environment, that would slow down each run. Only the suites and workloads gain from it.
"""

from pytest_rocemu.plugin.pytest_internals import narrow_assert_rewriting

narrow_assert_rewriting("pytest_rocemu", "suites", "workloads")
