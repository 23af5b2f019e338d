"""General graphs, from NetworkX, node-link JSON or a matrix, in the one form that samples use."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.data.fields import finite
from eqc.ir.program import Graph
from eqc.samples.invalid import Invalid


def node_link(declared: Graph, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise Invalid(f"'{declared.name}' is not a graph in JSON") from None
    if hasattr(value, "is_multigraph"):
        value = {
            "directed": value.is_directed(),
            "nodes": [{**features, "id": node} for node, features in value.nodes(data=True)],
            "edges": [{**features, "source": a, "target": b} for a, b, features in value.edges(data=True)],
        }
    if not isinstance(value, Mapping):
        return _from_matrix(declared, value)
    if bool(value.get("directed", declared.directed)) != declared.directed:
        kinds = ("undirected", "directed") if declared.directed else ("directed", "undirected")
        raise Invalid(f"the graph is {kinds[0]}, but the spec declares '{declared.name}' {kinds[1]}")
    # NetworkX wrote "links" before version 3.6.
    nodes, edges = value.get("nodes"), value.get("edges", value.get("links"))
    if not isinstance(nodes, list | tuple) or not isinstance(edges, list | tuple):
        raise Invalid(f"'{declared.name}' needs a list of 'nodes' and a list of 'edges'")
    return {"nodes": [_node(node) for node in nodes], "edges": [_edge(declared, edge) for edge in edges]}


def _node(node: Any) -> dict[str, Any]:
    features = dict(node) if isinstance(node, Mapping) else {"id": node}
    return features | {"id": _identity(features["id"])} if "id" in features else features


def _edge(declared: Graph, edge: Any) -> dict[str, Any]:
    if not isinstance(edge, Mapping):
        names = ("source", "target", *(feature.name for feature in declared.edges))
        if not isinstance(edge, list | tuple | np.ndarray) or len(edge) != len(names):
            raise Invalid(f"each edge must be a dict, or a list of {', '.join(names)}")
        edge = dict(zip(names, edge, strict=True))
    return {**edge, **{end: _identity(edge[end]) for end in ("source", "target") if end in edge}}


def _identity(node: Any) -> Any:
    # JSON turns a grid's (0, 1) into a list, which cannot be a key.
    return repr(node) if isinstance(node, list | dict) else node


def _from_matrix(declared: Graph, value: Any) -> dict[str, Any]:
    """Each entry that is not zero is an edge, and the value of the edge's one feature."""
    matrix = finite(declared.name, value)
    if matrix.ndim != 2 or len(matrix) != len(matrix.T):
        raise Invalid(f"'{declared.name}' is neither a graph nor a square matrix")
    if len(declared.edges) > 1:
        raise Invalid(f"a matrix gives one edge feature, but '{declared.name}' has {len(declared.edges)}")
    if not declared.directed and not np.allclose(matrix, matrix.T, rtol=1e-9, atol=1e-12):
        raise Invalid(f"the matrix is not symmetric, but the spec declares '{declared.name}' undirected")
    ends = np.argwhere(matrix if declared.directed else np.triu(matrix)).tolist()
    edges = [{"source": a, "target": b} | {f.name: matrix[a, b] for f in declared.edges} for a, b in ends]
    return {"nodes": [{} for _ in matrix], "edges": edges}
