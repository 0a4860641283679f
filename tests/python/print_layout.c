/*
 * Prints the entry of sampler/probes/python/layouts.inc for the CPython whose headers it is
 * compiled with. layouts.py compiles and runs it.
 */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#if MINOR == 7
#include <internal/pystate.h>
#elif MINOR == 8
#include <internal/pycore_pystate.h>
#elif MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#endif

#define VALUE(field, value) printf("    [%s] = {%d, 0},\n", #field, (int)(value))
#define AT(field, type, member) VALUE(field, offsetof(type, member))
#if MINOR >= 13
#define PUBLISHED(field, value, entry) \
    printf("    [%s] = {%d, %d},\n", #field, (int)(value), (int)offsetof(_Py_DebugOffsets, entry))
#else
#define PUBLISHED(field, value, entry) VALUE(field, value)
#endif
#define PUBLISHED_AT(field, type, member, entry) PUBLISHED(field, offsetof(type, member), entry)

static void print_runtime(void)
{
#if MINOR >= 7
    PUBLISHED_AT(RUNTIME_INTERPRETERS, _PyRuntimeState, interpreters.head,
                 runtime_state.interpreters_head);
    AT(GIL_HOLDER, struct _gil_runtime_state, last_holder);
    AT(GIL_LOCKED, struct _gil_runtime_state, locked);
    AT(GIL_CONDITION, struct _gil_runtime_state, cond);
    PUBLISHED(GC_SIZE, sizeof(struct _gc_runtime_state), gc.size);
    PUBLISHED_AT(GC_COLLECTING, struct _gc_runtime_state, collecting, gc.collecting);
#endif
#if MINOR >= 12
    PUBLISHED_AT(INTERPRETER_GIL, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#elif MINOR >= 7
    AT(RUNTIME_GIL, _PyRuntimeState, ceval.gil);
#endif
#if MINOR >= 9
    PUBLISHED_AT(INTERPRETER_GC, PyInterpreterState, gc, interpreter_state.gc);
#elif MINOR >= 7
    AT(RUNTIME_GC, _PyRuntimeState, gc);
#endif
}

static void print_states(void)
{
    PUBLISHED_AT(INTERPRETER_NEXT, PyInterpreterState, next, interpreter_state.next);
#if MINOR >= 11
    PUBLISHED_AT(INTERPRETER_THREADS, PyInterpreterState, threads.head,
                 interpreter_state.threads_head);
    PUBLISHED_AT(THREAD_TID, PyThreadState, native_thread_id, thread_state.native_thread_id);
#else
    AT(INTERPRETER_THREADS, PyInterpreterState, tstate_head);
#endif
#if MINOR >= 12
    PUBLISHED_AT(INTERPRETER_MODULES, PyInterpreterState, imports.modules,
                 interpreter_state.imports_modules);
#else
    AT(INTERPRETER_MODULES, PyInterpreterState, modules);
#endif
    PUBLISHED_AT(THREAD_NEXT, PyThreadState, next, thread_state.next);
    PUBLISHED_AT(THREAD_INTERPRETER, PyThreadState, interp, thread_state.interp);
    PUBLISHED_AT(THREAD_PTHREAD, PyThreadState, thread_id, thread_state.thread_id);
#if MINOR >= 13
    PUBLISHED_AT(THREAD_FRAME, PyThreadState, current_frame, thread_state.current_frame);
#elif MINOR >= 11
    AT(THREAD_FRAME, PyThreadState, cframe);
    AT(CFRAME_FRAME, _PyCFrame, current_frame);
    AT(CFRAME_PREVIOUS, _PyCFrame, previous);
#else
    AT(THREAD_FRAME, PyThreadState, frame);
#endif
}

static void print_frame(void)
{
#if MINOR >= 13
    PUBLISHED_AT(PYFRAME_CODE, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
    PUBLISHED_AT(PYFRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#elif MINOR >= 11
    AT(PYFRAME_CODE, _PyInterpreterFrame, f_code);
    AT(PYFRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
#else
    AT(PYFRAME_CODE, PyFrameObject, f_code);
    AT(PYFRAME_INSTRUCTION, PyFrameObject, f_lasti);
    AT(PYFRAME_PREVIOUS, PyFrameObject, f_back);
#endif
#if MINOR >= 11
    PUBLISHED_AT(PYFRAME_PREVIOUS, _PyInterpreterFrame, previous, interpreter_frame.previous);
    PUBLISHED_AT(PYFRAME_OWNER, _PyInterpreterFrame, owner, interpreter_frame.owner);
    _Static_assert(FRAME_OWNED_BY_THREAD == 0 && FRAME_OWNED_BY_GENERATOR == 1, "see frames.c");
#endif
#if MINOR >= 14
    _Static_assert(FRAME_OWNED_BY_INTERPRETER == 3, "see frames.c");
#elif MINOR >= 12
    _Static_assert(FRAME_OWNED_BY_CSTACK == 3, "see frames.c");
#elif MINOR == 11
    AT(PYFRAME_IS_ENTRY, _PyInterpreterFrame, is_entry);
#endif
#if MINOR >= 14 && defined Py_GIL_DISABLED
    PUBLISHED_AT(PYFRAME_BYTECODE_INDEX, _PyInterpreterFrame, tlbc_index,
                 interpreter_frame.tlbc_index);
    PUBLISHED_AT(CODE_BYTECODE_COPIES, PyCodeObject, co_tlbc, code_object.co_tlbc);
    _Static_assert(offsetof(_PyCodeArray, entries) == 8, "see code.c");
#endif
}

static void print_code(void)
{
    PUBLISHED_AT(CODE_FILE, PyCodeObject, co_filename, code_object.filename);
    PUBLISHED_AT(CODE_FIRST_LINE, PyCodeObject, co_firstlineno, code_object.firstlineno);
    AT(CODE_FLAGS, PyCodeObject, co_flags);
#if MINOR >= 11
    PUBLISHED_AT(CODE_NAME, PyCodeObject, co_qualname, code_object.qualname);
    PUBLISHED_AT(CODE_SIZE, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    AT(CODE_FIRST_TRACEABLE, PyCodeObject, _co_firsttraceable);
#else
    AT(CODE_NAME, PyCodeObject, co_name);
    VALUE(CODE_SIZE, sizeof(PyCodeObject));
#endif
#if MINOR >= 10
    PUBLISHED_AT(CODE_LINES, PyCodeObject, co_linetable, code_object.linetable);
#else
    AT(CODE_LINES, PyCodeObject, co_lnotab);
#endif
}

static void print_objects(void)
{
    PUBLISHED_AT(OBJECT_TYPE, PyObject, ob_type, pyobject.ob_type);
    PUBLISHED(OBJECT_SIZE, sizeof(PyObject), pyobject.size);
    _Static_assert(offsetof(PyVarObject, ob_size) == sizeof(PyObject) &&
                       offsetof(PyASCIIObject, length) == sizeof(PyObject),
                   "a length follows the header");
    PUBLISHED_AT(BYTES_DATA, PyBytesObject, ob_sval, bytes_object.ob_sval);
    PUBLISHED_AT(STRING_STATE, PyASCIIObject, state, unicode_object.state);
    PUBLISHED(STRING_ASCII_DATA, sizeof(PyASCIIObject), unicode_object.asciiobject_size);
    VALUE(STRING_OTHER_DATA, sizeof(PyCompactUnicodeObject));
    PyASCIIObject string = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    unsigned state;
    memcpy(&state, &string.state, sizeof state);
    if (state >> __builtin_ctz(state) != 0x19)
        abort();
    VALUE(STRING_KIND_SHIFT, __builtin_ctz(state));
}

static void print_dictionaries(void)
{
    AT(TYPE_NAME, PyTypeObject, tp_name);
    AT(TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    PUBLISHED_AT(TYPE_FLAGS, PyTypeObject, tp_flags, type_object.tp_flags);
    AT(TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    AT(TYPE_SHARED_KEYS, PyHeapTypeObject, ht_cached_keys);
    PUBLISHED_AT(DICT_KEYS, PyDictObject, ma_keys, dict_object.ma_keys);
    PUBLISHED_AT(DICT_VALUES, PyDictObject, ma_values, dict_object.ma_values);
#if MINOR >= 11
    AT(KEYS_COUNT, PyDictKeysObject, dk_nentries);
    AT(KEYS_LOG2_INDEX_BYTES, PyDictKeysObject, dk_log2_index_bytes);
    AT(KEYS_KIND, PyDictKeysObject, dk_kind);
    AT(KEYS_INDEXES, PyDictKeysObject, dk_indices);
    AT(VALUES_ITEMS, PyDictValues, values);
#endif
#if MINOR >= 13
    AT(VALUES_VALID, PyDictValues, valid);
    VALUE(OBJECT_MANAGED_DICT, -MANAGED_DICT_OFFSET);
#elif MINOR >= 11
    VALUE(OBJECT_MANAGED_DICT, 3 * sizeof(void *));
#endif
}

int main(void)
{
#ifdef Py_GIL_DISABLED
    printf("{%d, true, {\n", MINOR);
#else
    printf("{%d, false, {\n", MINOR);
#endif
    print_runtime();
    print_states();
    print_frame();
    print_code();
    print_objects();
    print_dictionaries();
    puts("}},");
    return 0;
}
#endif
