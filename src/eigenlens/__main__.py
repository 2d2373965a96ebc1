"""`python -m eigenlens`."""

from eigenlens.cli.main import main

main(prog_name="eigenlens")
