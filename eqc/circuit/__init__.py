"""One sample's flat circuit, its commutation graph, and simulators in NumPy."""
