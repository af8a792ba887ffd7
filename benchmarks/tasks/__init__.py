"""One file for each job that is timed: how jaxpls does it, and how each peer does.

Libraries are imported where they are used, so that a worker holds only the one that it times.
"""
