"""The values of the `format` option. Importing this module does not import NumPy."""

#: The formats with a list of ids on each line.
LIST_FORMATS = ("adjlist", "sif", "hyperedges")
_ARRAY_FORMATS = ("mtx", "npz", "npy", "mat", "hdf5")
_GRAPH_FORMATS = ("graphml", "gexf", "gml", "pajek", "metis", "dimacs", "json")

FORMATS = ("edges", "adjacency", "parquet", *LIST_FORMATS, *_ARRAY_FORMATS, *_GRAPH_FORMATS)
