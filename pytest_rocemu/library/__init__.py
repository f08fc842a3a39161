"""The public library. Users import its names from `pytest_rocemu`."""
