/* A box of hexahedra, distributed by PETSc and then again. Prints each rank's cells. */
#include <petscdmplex.h>

int main(int argc, char **argv) {
  DM mesh, moved;
  PetscInt first, end;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(DMCreate(PETSC_COMM_WORLD, &mesh));
  PetscCall(DMSetType(mesh, DMPLEX));
  PetscCall(DMSetFromOptions(mesh));
  PetscCall(DMPlexDistribute(mesh, 0, NULL, &moved));
  PetscCall(DMPlexGetHeightStratum(moved, 0, &first, &end));
  PetscCall(PetscSynchronizedPrintf(PETSC_COMM_WORLD, "%d\n", (int)(end - first)));
  PetscCall(PetscSynchronizedFlush(PETSC_COMM_WORLD, PETSC_STDOUT));
  PetscCall(DMDestroy(&moved));
  PetscCall(DMDestroy(&mesh));
  return PetscFinalize();
}
