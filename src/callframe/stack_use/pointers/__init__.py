"""Where the addresses of functions flow, and so what each indirect call can reach.

`outline` keeps the shape of each function, `lifting` turns its effects into expressions, and `terms` reduces
those to offsets from a few sources. `flow` is an inclusion-based points-to analysis over these. It keeps
variables and frames apart (`regions`, `memory`) until their addresses escape; from then on a field stands for
that field of every object of its type (`types`, `declarations`, `declared`). `targets` reads the calls off
the solution, `contexts` keeps callers apart, and `follow` puts the result into the call graph.
"""
