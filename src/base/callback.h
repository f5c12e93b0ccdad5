/* A program's allocator may be called from the progress loop, which cannot wait for itself. */
#ifndef BASE_CALLBACK_H
#define BASE_CALLBACK_H

#include <hvd.h>

/* These stand around such a call. */
void callback_begin(void);
void callback_end(void);

/* HVD_ERR_STATE between them, on the same thread. */
hvd_status callback_check_outside(void);

#endif
