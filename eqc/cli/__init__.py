"""The command line. `main` lists the commands, each the function `command` in the module of its name."""
