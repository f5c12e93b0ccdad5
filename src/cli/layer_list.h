/* A file that lists a model's tensors, as people write it or PyTorch prints it. docs/formats.md
 * has its forms. */
#ifndef CLI_LAYER_LIST_H
#define CLI_LAYER_LIST_H

#include <hvd.h>
#include <stdio.h>

enum { MAX_TENSORS = 1000000 };
#define MAX_VALUES 0x1p48 /* of a tensor, and of a model */

typedef hvd_status tensor_taker(void *argument, size_t values);

/* Hands `take` each tensor's count of values, in order. An error names `path` and the line. */
hvd_status layer_list_read(FILE *from, const char *path, tensor_taker *take, void *argument);

#endif
