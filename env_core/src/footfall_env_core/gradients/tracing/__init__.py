"""Turns a term into straight-line arithmetic on its env's memory.

`interpreter` runs the term's bytecode on the symbolic numbers of `graph`. It unrolls loops, and
takes both sides of each branch that depends on the state. `arrays` and `library` give those numbers
NumPy's behaviour, and `terms` joins them to an env.
"""
