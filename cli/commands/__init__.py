"""One module for each group of commands. Each imports what is heavy inside its command, so that --help is quick."""
