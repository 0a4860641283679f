/* A program with a Python inside, which runs a script on a thread that Python did not start. */
#if __has_include(<Python.h>)
#include <Python.h>
#include <pthread.h>

__attribute__((noinline)) static void *run_script(void *script)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyRun_SimpleString(script);
    PyGILState_Release(state);
    return NULL;
}

int main(int count, char **arguments)
{
    (void)count;
    Py_Initialize();
    PyEval_SaveThread();
    pthread_t thread;
    pthread_create(&thread, NULL, run_script, arguments[1]);
    return pthread_join(thread, NULL);
}
#endif
