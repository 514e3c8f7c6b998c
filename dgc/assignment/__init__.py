"""Hard and soft assignment of vertices to fixed blocks."""
