/* Starts Python on first use, and leaves the host's state as it found it.
 *
 * libpython is opened and not linked, so that a host which is Python keeps its own. It is never
 * finalised: numpy cannot start twice, and MPI may call back into it until the very end. */
#include <Python.h>

#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>

#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "engpar_mesh.h"
#include "environment.h" /* from build-native: LIBPYTHON, PYTHON_EXECUTABLE and CONNECT */

enum { MESSAGE_SIZE = 4096 };

static int (*dispatch)(const char *name, const int64_t *words, int count, char *message, int size);
static _Thread_local char message[MESSAGE_SIZE];
static char startup_fault[MESSAGE_SIZE];
static void *python = RTLD_DEFAULT;

#define PY(name) (*(__typeof__(name) *)dlsym(python, #name))

static void fail(const char *cause, const char *detail) {
  snprintf(startup_fault, MESSAGE_SIZE, "%s (%s); run `engpar-mesh build-native` again", cause,
           detail ? detail : "no reason given");
}

/* Isolated, so that it reads no PYTHON variable and sets neither the locale nor a signal. */
static PyStatus start_interpreter(void) {
  PyPreConfig early;
  PY(PyPreConfig_InitIsolatedConfig)(&early);
  early.utf8_mode = 1;
  PyStatus status = PY(Py_PreInitialize)(&early);
  if (PY(PyStatus_Exception)(status)) return status;
  PyConfig config;
  PY(PyConfig_InitIsolatedConfig)(&config);
  config.write_bytecode = 0;
  status = PY(PyConfig_SetBytesString)(&config, &config.executable, PYTHON_EXECUTABLE);
  if (!PY(PyStatus_Exception)(status)) status = PY(Py_InitializeFromConfig)(&config);
  PY(PyConfig_Clear)(&config);
  return status;
}

static void start(void) {
  int is_ours = !dlsym(RTLD_DEFAULT, "Py_IsInitialized") || !PY(Py_IsInitialized)();
  /* Global, because extension modules look for Python's symbols there. */
  if (is_ours && !(python = dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL))) {
    fail("Python cannot be loaded", dlerror());
    return;
  }
  struct sigaction interrupt;
  sigaction(SIGINT, NULL, &interrupt); /* importing the module `signal` takes it over */
  if (!PY(Py_IsInitialized)()) {
    PyStatus status = start_interpreter();
    if (PY(PyStatus_Exception)(status)) {
      fail("Python cannot start from " PYTHON_EXECUTABLE, status.err_msg);
      return;
    }
    PY(PyEval_SaveThread)();
  }
  char script[sizeof CONNECT + 64];
  snprintf(script, sizeof script, "(%s)(%p, %d)", CONNECT, (void *)&dispatch, is_ours);
  PyGILState_STATE lock = PY(PyGILState_Ensure)();
  if (PY(PyRun_SimpleStringFlags)(script, NULL) || !dispatch)
    fail("engpar_mesh cannot be imported by " PYTHON_EXECUTABLE, "see the traceback");
  PY(PyGILState_Release)(lock);
  sigaction(SIGINT, &interrupt, NULL);
}

int em_bridge_call(const char *name, const int64_t *words, int count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  /* The host's traps would stop scipy, and our flags would show in the host. */
  fenv_t hosts;
  fegetenv(&hosts);
  fesetenv(FE_DFL_ENV);
  pthread_once(&once, start);
  int status = EM_ERROR;
  if (dispatch)
    status = dispatch(name, words, count, message, MESSAGE_SIZE);
  else
    memcpy(message, startup_fault, MESSAGE_SIZE);
  fesetenv(&hosts);
  return status;
}

const char *em_last_error(void) { return message; }
