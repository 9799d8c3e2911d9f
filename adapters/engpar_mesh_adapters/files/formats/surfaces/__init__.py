"""Formats that hold only polygons: OFF, OBJ and PLY."""
