"""The accelerator for plain MLPs. Packing, padding and tiles are known only in here.

The learner enters through `accelerator`, and the runners through `actor` and `devices`.
"""
