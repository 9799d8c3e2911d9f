"""What a kernel's arrays hold. Its annotations are its signature, so it can be compiled unseen.

To a type checker each of these is an `Array`. A kernel takes an integer array of the right width
with either sign, and reads it as declared: an unsigned index is not tested for being negative.
"""

from typing import Annotated

from engpar_mesh.parallel.arrays import Array

Bool = Annotated[Array, "bool", 1]
U8 = Annotated[Array, "uint8", 1]
U16 = Annotated[Array, "uint16", 1]
U32 = Annotated[Array, "uint32", 1]
U64 = Annotated[Array, "uint64", 1]
I32 = Annotated[Array, "int32", 1]
I64 = Annotated[Array, "int64", 1]
F32 = Annotated[Array, "float32", 1]
F64 = Annotated[Array, "float64", 1]

U32_2D = Annotated[Array, "uint32", 2]
I32_2D = Annotated[Array, "int32", 2]
I64_2D = Annotated[Array, "int64", 2]
F32_2D = Annotated[Array, "float32", 2]
F64_2D = Annotated[Array, "float64", 2]
F32_3D = Annotated[Array, "float32", 3]
F64_3D = Annotated[Array, "float64", 3]
