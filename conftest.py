"""Settings for this project's own tests. The hosted suites do not depend on them."""

pytest_plugins = ["pytester", "tests.support.sampling"]
