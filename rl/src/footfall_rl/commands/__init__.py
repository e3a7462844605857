"""The subcommands. Each imports what is heavy only when it runs, so `--help` stays quick."""
