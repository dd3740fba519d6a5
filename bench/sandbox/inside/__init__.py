"""The code that runs inside a sandbox. It arrives there as text, and has only the standard library and numpy.

    host ⇄ supervisor (process 1) ⇄ solution (a fork for each)

The host keeps the expected outputs and compares. Nothing in here ever sees one.
"""
