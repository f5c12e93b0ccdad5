#include "src/base/callback.h"

#include "src/base/error.h"

static _Thread_local int depth;

void callback_begin(void)
{
    depth++;
}

void callback_end(void)
{
    depth--;
}

hvd_status callback_check_outside(void)
{
    return depth > 0 ? FAIL(HVD_ERR_STATE, "an allocator that Halved calls cannot make this call")
                     : HVD_OK;
}
