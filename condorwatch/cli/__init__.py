"""The command line. Each command is a module, which is imported only when it runs."""
