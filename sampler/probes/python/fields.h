/* The members of CPython's structures that are read, and the constants that go with them. */
#pragma once

/* Each is an offset in bytes, unless it says otherwise. 0 where a version has no such thing. */
enum python_field {
    RUNTIME_INTERPRETERS,
    RUNTIME_GIL, /* to 3.11 */
    RUNTIME_GC,  /* to 3.8 */

    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    INTERPRETER_MODULES,
    INTERPRETER_GIL, /* a pointer */
    INTERPRETER_GC,

    GIL_HOLDER,
    GIL_LOCKED,
    GIL_CONDITION, /* the first of two, each with its mutex */
    GC_SIZE,
    GC_COLLECTING,

    THREAD_NEXT,
    THREAD_INTERPRETER,
    THREAD_FRAME, /* in 3.11 and 3.12, the C frame */
    THREAD_PTHREAD,
    THREAD_TID,

    CFRAME_FRAME,
    CFRAME_PREVIOUS,

    PYFRAME_PREVIOUS,
    PYFRAME_CODE,
    PYFRAME_INSTRUCTION, /* an index up to 3.10, and then a pointer */
    PYFRAME_IS_ENTRY,    /* 3.11 */
    PYFRAME_OWNER,
    PYFRAME_BYTECODE_INDEX, /* free-threaded, from 3.14 */

    CODE_SIZE, /* from 3.11 the bytecode begins there */
    CODE_NAME, /* the qualified one, where there is one */
    CODE_FILE,
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_FLAGS,
    CODE_FIRST_TRACEABLE,
    CODE_BYTECODE_COPIES, /* free-threaded, from 3.14 */

    OBJECT_TYPE,
    OBJECT_SIZE,         /* a size: that of the header */
    OBJECT_MANAGED_DICT, /* counts backwards */
    BYTES_DATA,
    STRING_STATE,
    STRING_KIND_SHIFT, /* counts bits; the flags `compact` and `ascii` follow the kind */
    STRING_ASCII_DATA,
    STRING_OTHER_DATA,

    TYPE_NAME,
    TYPE_BASIC_SIZE,
    TYPE_FLAGS,
    TYPE_DICT_OFFSET,
    TYPE_SHARED_KEYS,
    DICT_KEYS,
    DICT_VALUES,
    KEYS_COUNT,
    KEYS_LOG2_INDEX_BYTES,
    KEYS_KIND,
    KEYS_INDEXES,
    VALUES_VALID,
    VALUES_ITEMS,

    PYTHON_FIELDS,
};
