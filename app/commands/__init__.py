"""One module a command, each with a `main(args)`."""
