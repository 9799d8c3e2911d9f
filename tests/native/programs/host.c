/* What a host must find unchanged after our calls, and that graphs leak nothing. It has no MPI. */
#define _GNU_SOURCE
#define ENGPAR_MESH_NO_MPI
#include <assert.h>
#include <dirent.h>
#include <engpar_mesh.h>
#include <fenv.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void on_signal(int number) { (void)number; }

static int count_threads(void) {
  int count = -2;
  DIR *tasks = opendir("/proc/self/task");
  while (readdir(tasks)) ++count;
  closedir(tasks);
  return count;
}

static long resident_bytes(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  assert(fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages * 4096;
}

static em_graph path(void) {
  enum { N = 300 };
  int32_t types[N - 1], nodes[2 * N - 2];
  for (int i = 0; i < N - 1; ++i) types[i] = EM_LINE, nodes[2 * i] = i, nodes[2 * i + 1] = i + 1;
  em_graph g;
  assert(!em_from_mesh_f(EM_NO_COMM, EM_POINTS, 0, N, NULL, 0, NULL, N - 1, NULL, types, nodes, 0,
                         NULL, NULL, NULL, NULL, &g));
  return g;
}

int main(void) {
  signal(SIGTERM, on_signal);
  struct sigaction before[32], after;
  for (int number = 1; number < 32; ++number) sigaction(number, NULL, &before[number]);
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_UNDERFLOW | FE_INVALID | FE_DIVBYZERO);

  int32_t parts[300];
  em_graph g = path();
  assert(!em_set_number(g, "threads", 2) && !em_partition(g, 3, parts, NULL));
  assert(em_partition(g, -1, parts, NULL) == EM_INPUT_ERROR && strstr(em_last_error(), "nparts"));
  em_graph stale = g;
  assert(!em_destroy_graph(&g) && !g && !em_destroy_graph(&g) && !*em_last_error());
  assert(em_check_validity(stale) == EM_INPUT_ERROR);
  assert(em_create_empty_graph_f(0, &g) == EM_INPUT_ERROR && strstr(em_last_error(), "MPI_Init"));

  assert(fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
  assert(fegetexcept() == (FE_UNDERFLOW | FE_INVALID | FE_DIVBYZERO));
  assert(!strcmp(setlocale(LC_ALL, NULL), "C") && !getenv("OPENBLAS_NUM_THREADS"));
  for (int tries = 0; count_threads() > 1; ++tries) assert(tries < 100 && !usleep(10000));
  for (int number = 1; number < 32; ++number) {
    sigaction(number, NULL, &after);
    assert(after.sa_handler == before[number].sa_handler);
  }

  long allocated = 0, resident = 0;
  for (int round = -200; round < 1000; ++round) {
    if (round == 0) allocated = (long)mallinfo2().uordblks, resident = resident_bytes();
    g = path();
    assert(!em_evaluate(g, 1, NULL) && !em_destroy_graph(&g));
  }
  printf("%ld %ld\n", (long)mallinfo2().uordblks - allocated, resident_bytes() - resident);
  return 0;
}
