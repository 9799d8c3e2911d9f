"""The solids as an Exodus file, since our Exodus output is a copy of an Exodus input."""

import netCDF4
import numpy as np

from compatibility import solids

ELEMENT_TYPES = {"tetra": "TETRA4", "hexahedron": "HEX8", "wedge": "WEDGE6", "pyramid": "PYRAMID5"}


def write_exodus_input(path):
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:

        def put(name, dimensions, values, dtype="i4"):
            values = np.asarray(values)
            for dimension, length in zip(dimensions.split(), values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, length)
            variable = file.createVariable(name, dtype, dimensions.split())
            variable[:] = values
            return variable

        def put_names(name, dimension, names):
            letters = np.array(names, "S33").view("S1").reshape(-1, 33)
            put(name, f"{dimension} len_name", letters, "S1")

        def put_group(prefix, dimension, names):
            put(f"{prefix}_prop1", dimension, 10 + 10 * np.arange(len(names))).setncattr(
                "name", "ID"
            )
            put(f"{prefix}_status", dimension, np.ones(len(names)))
            put_names(f"{prefix}_names", dimension, names)

        version = np.float32(8.03)
        file.setncatts({"api_version": version, "version": version, "title": "solids"})
        file.setncatts({"floating_point_word_size": np.int32(8), "file_size": np.int32(1)})
        for name, length in [("time_step", None), ("num_dim", 3), ("num_elem", solids.N_CELLS)]:
            file.createDimension(name, length)
        put("time_whole", "time_step", [0], "f8")
        for axis, values in zip("xyz", solids.POINTS.T, strict=True):
            put(f"coord{axis}", "num_nodes", values, "f8")
        put_names("name_nod_var", "num_nod_var", ["heat"])
        put("vals_nod_var1", "time_step num_nodes", [solids.HEAT], "f8")
        put_names("name_elem_var", "num_elem_var", ["density"])
        put_group("eb", "num_el_blk", list(ELEMENT_TYPES))
        densities = solids.mesh().cell_data["density"]
        for n, (cell_type, element_type) in enumerate(ELEMENT_TYPES.items(), 1):
            nodes = np.array(dict(solids.CELLS)[cell_type]) + 1
            put(
                f"connect{n}", f"num_el_in_blk{n} num_nod_per_el{n}", nodes
            ).elem_type = element_type
            put(f"vals_elem_var1eb{n}", f"time_step num_el_in_blk{n}", [densities[n - 1]], "f8")
        put_group("ns", "num_node_sets", ["clamp"])
        put("node_ns1", "num_nod_ns1", np.add(solids.POINT_SETS["clamp"], 1))
        put_group("ss", "num_side_sets", ["floor"])
        for name, values in zip(("elem", "side"), np.transpose(solids.FLOOR_SIDES), strict=True):
            put(f"{name}_ss1", "num_side_ss1", values)
