/* The text behind hvd_last_error, and warnings. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <hvd.h>

enum { ERROR_TEXT = 512 };

/* Sets this thread's error text. The arguments may include hvd_last_error(). */
__attribute__((format(printf, 1, 2))) void error_set(const char *format, ...);

/* return FAIL(HVD_ERR_MEMORY, "no room for %zu bytes", bytes); */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define REFUSE(...) FAIL(HVD_ERR_ARGUMENT, __VA_ARGS__)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                  \
    do {                           \
        hvd_status tried = (call); \
        if (tried != HVD_OK)       \
            return tried;          \
    } while (0)

/* An error as a value, which can wait for later, or go to another thread or rank. */
typedef struct saved_error {
    hvd_status status;
    char text[ERROR_TEXT];
} saved_error;

/* Saves this thread's error text if `status` is an error. */
void error_save(saved_error *saved, hvd_status status);
/* Returns the status, and makes the text this thread's if that is an error. */
hvd_status error_restore(const saved_error *saved);

/* One line on stderr. */
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);

#endif
