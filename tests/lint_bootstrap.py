"""Part of `make lint`: the bootstrap imports only itself and the standard library."""

import sys

import grimp

graph = grimp.build_graph("bootstrap", include_external_packages=True, cache_dir=None)
foreign = {module.partition(".")[0] for module in graph.modules} - sys.stdlib_module_names - {"bootstrap"}
if foreign:
    sys.exit(f"bootstrap/ must use only the standard library, but imports {', '.join(sorted(foreign))}")
