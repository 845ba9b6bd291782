"""The command line. `main.py` parses the arguments, with the flags that `options.py` makes.

Each command has a module of its name: `serve`, `convert`, `detect`, `check` and `charsets`. The rest
are the parts of `convert`:

plans            its options, and the plan that they give
opening          fits the plan to a file
conversion       converts one file, with no I/O
documents        files that state their own charset
captures         files of counted datagrams
contradictions   finds text that is not in its supposed charset
reading          reads a file or a pipe
writing          replaces a file all at once
"""
