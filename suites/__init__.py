"""The hosted regression suites, importable as `pytest_rocemu.suites`."""
