/* Threads that the library keeps in the background of someone else's program. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

/* The thread takes none of the program's signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                  struct error *error);

/* Waits for the condition, but not past `until` on clock_steady. It may return early. */
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until);
