"""One module for each subcommand of `numeracy`."""
