"""A regular package, so that a `tests` package which some library installs cannot hide this one."""
