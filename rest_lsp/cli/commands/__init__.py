"""Each module holds the command of its name, as a function or a group of that name."""
