"""From any kernel that the front end reads to the one form that the rest of the compiler takes.

The module then holds one function, and the globals that it uses. Every region has one block. Values are
signless integers, indices and floats. Every memref has a fixed shape and no layout, and is an argument, an
allocation or a global named at the top of the function. `normal_form.py` lists the ops that are left.
"""
