"""Reading a reply's final answer, and comparing it with the right one.

boxes       which boxes hold the answer
working     the result at the end of a box that holds sentences or steps
spelling    one spelling for numbers and signs
units       what a number is measured in
intervals   intervals and inequalities as ranges
symbolic    math-verify and SymPy, which compare two values
equality    the comparison that puts these together
"""
