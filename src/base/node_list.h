/* The text of HVD_NODE_MAP: the word "rank", or each rank's node as a list of numbers. */
#ifndef BASE_NODE_LIST_H
#define BASE_NODE_LIST_H

#include <stdbool.h>

#define NODE_PER_RANK "rank"

/* Reads a list's next number, with the comma or blanks after it, and moves `text` on. False at
 * the end of the list, or at anything that does not belong in one. */
bool node_list_next(const char **text, int *node);

#endif
