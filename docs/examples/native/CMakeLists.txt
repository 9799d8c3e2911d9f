# cmake -S docs/examples/native -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(two_part C)

find_package(MPI REQUIRED COMPONENTS C)
find_package(engpar_mesh REQUIRED)

add_executable(two_part two_part.c)
target_link_libraries(two_part engpar_mesh::engpar_mesh MPI::MPI_C)
