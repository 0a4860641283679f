/* Splits a function's name into words, whatever its language and naming style. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MOST_WORDS 16
#define WORD_SIZE 32

/* In lower case. Longer words are cut, and of more words the middle ones are left out. */
struct words {
    char items[MOST_WORDS][WORD_SIZE];
    size_t count;
};

/* `ns::SpinLock<T>::tryAcquire` has the words "try" and "acquire", in the class "spin" "lock". */
struct name_words {
    struct words function;
    struct words class;  /* or namespace, or module: the scope next to the function */
    size_t scope_length; /* of the name up to the end of that scope; 0 if there is none */
    bool constructor;    /* or destructor */
    bool closure;        /* a lambda or a call operator: the words are of what it is in */
};

/* NULL has no words. */
void name_words_split(const char *name, struct name_words *words);
