"""IR to IR. `pipeline.py` lists every pass, in the order in which they run.

The five that tepal is built around are beside it:

    unparallelize.py     affine-ploop-unparallelize, with simplify-index-switches in index_switches.py
    lower_mod.py         lower-mod
    algebraic.py         math-algebraic-simplification
    split_results.py     split-multi-results
    binomial.py          lower-enzyme-binomial-progress

The rest are in `normalise/`, `simplify/`, `loops/` and `parallelise/`. All use `analysis/` and `rewriting/`.
"""
