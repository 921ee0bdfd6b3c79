"""One module for each command. `fuzz.cli` imports a module only when its command runs."""
