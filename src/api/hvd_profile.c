/* internal.h: what the tuner knows of the cluster. */
#include "src/api/internal.h"
#include "src/api/lookup.h"
#include "src/base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The progress thread may be changing it. */
static hvd_status copy_known_profile(communicator *c, void *to)
{
    *(profile *)to = *tuner_known_profile(comm_services(c)->tuner);
    return HVD_OK;
}

hvd_status hvd_internal_network_of(const hvd_options *options, hvd_internal_network *out)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    profile known;
    TRY(comm_locally(c, copy_known_profile, &known));
    const layout *l = comm_services(c)->pipeline->layout;
    *out = (hvd_internal_network){l->nodes, 1.0 / l->local_size, known.cluster.network.bandwidth,
                                  comm_link_origin(c)};
    return HVD_OK;
}

hvd_status hvd_internal_profile_export(char *text, size_t size, const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    *text = '\0';
    if (!comm_has_measured(c))
        return HVD_OK;
    profile known;
    TRY(comm_locally(c, copy_known_profile, &known));
    FILE *to = fmemopen(text, size, "w");
    if (!to)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    profile_write(&known, to);
    return fclose(to) == 0 ? HVD_OK : REFUSE("the profile does not fit %zu bytes", size);
}

static hvd_status read_profile(const char *text, profile *out)
{
    FILE *from = fmemopen((char *)text, strlen(text), "r");
    if (!from)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    hvd_status status = profile_read(from, "the checkpoint's profile", out);
    fclose(from);
    return status;
}

hvd_status hvd_internal_profile_resume(const char *text, const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    profile earlier;
    char what[64];
    snprintf(what, sizeof what, "resuming profile #%016" PRIx64, hash_text(0, text));
    return comm_resume_profile(c, what, read_profile(text, &earlier), &earlier);
}
