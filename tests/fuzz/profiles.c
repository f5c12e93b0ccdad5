/* A profile that is taken can be written and read again, and the cost model can work with it. */
#include "src/tuner/limits.h"
#include "src/tuner/profile.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static hvd_status read_text(const void *text, size_t size, profile *out)
{
    FILE *file = fmemopen((void *)text, size, "r");
    INSIST(file);
    hvd_status status = profile_read(file, "the input", out);
    fclose(file);
    return status;
}

static void write_and_read(const profile *p)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    INSIST(file);
    profile_write(p, file);
    fclose(file);
    profile again;
    INSIST(read_text(text, size, &again) == HVD_OK);
    INSIST(again.codec_count == p->codec_count && again.cluster.nodes == p->cluster.nodes);
    free(text);
}

static void predict(profile *p)
{
    enum { NODES = 3 };
    profile_resize(p, NODES, p->cluster.ranks);
    workload counts[WORKLOADS];
    INSIST(workload_count_all(NODES, counts));
    cost_call call = {&p->cluster, limits_usual(p->on_gpus), 1 << 20, sizeof(float), 0};
    for (int i = 0; i <= p->codec_count; i++) {
        const cost_codec *with = i < p->codec_count ? &p->codecs[i].cost : NULL;
        double seconds = cost_choose(&call, with, counts, WORKLOADS).seconds;
        INSIST(seconds > 0 && isfinite(seconds));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    profile p;
    if (size > 0 && read_text(data, size, &p) == HVD_OK) {
        write_and_read(&p);
        predict(&p);
    }
    return 0;
}
