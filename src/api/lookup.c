#include "src/api/lookup.h"

#include "src/base/sized.h"
#include "src/comm/job.h"

hvd_status lookup_default(communicator **out)
{
    *out = job_communicator();
    return *out ? HVD_OK : FAIL(HVD_ERR_STATE, NOT_INITIALISED);
}

hvd_status lookup_communicator(const hvd_options *options, communicator **out)
{
    TRY(lookup_default(out));
    /* Options that cannot be read are for the call to refuse, on all ranks. */
    hvd_options read;
    if (!options || SIZED_READ(hvd_options, &read, options) != HVD_OK || read.process_set == 0)
        return HVD_OK;
    return comm_of_set(*out, read.process_set, out);
}

hvd_status lookup_name(const hvd_options *options, communicator **out, const char **name)
{
    hvd_options read = {0};
    if (options)
        TRY(SIZED_READ(hvd_options, &read, options));
    *name = read.name ? read.name : "";
    return lookup_communicator(options, out);
}
