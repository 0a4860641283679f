/* A library with a lock of its own, to be built with NAME and FRAME_SIZE. */
#include <pthread.h>

#ifndef NAME
#define NAME first
#define FRAME_SIZE 16
#endif

static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;

void NAME(void)
{
    char room[FRAME_SIZE];
    __asm__ volatile("" : : "r"(room) : "memory");
    pthread_mutex_lock(&plugin_lock);
    pthread_mutex_unlock(&plugin_lock);
}
