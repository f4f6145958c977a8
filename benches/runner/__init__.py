"""The benchmark runner. Each suite is a module, listed in `cli.SUITES`."""
