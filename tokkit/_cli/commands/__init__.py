"""One module for each subcommand, whose `add_to(commands)` declares it.

These modules only read flags and print results. The work itself is done by the library.
"""
