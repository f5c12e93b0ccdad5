#include "src/base/node_list.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool node_list_next(const char **text, int *node)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end = NULL;
    long long number = strtoll(*text, &end, 10);
    if (number > INT_MAX)
        return false;
    end += strspn(end, " \t\r\n");
    end += *end == ',';
    *text = end + strspn(end, " \t\r\n");
    *node = (int)number;
    return true;
}
