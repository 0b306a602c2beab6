"""The command line: a module a command, with its options beside it."""
