#include "src/base/hash_table.h"

#include <stdlib.h>

void *hash_table_allocate(size_t bytes)
{
    return malloc(bytes);
}
