#include "contender.h"

#include "../common/fail.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const char *halved_cannot(const call *wanted)
{
    (void)wanted;
    return NULL;
}

static hvd_status attempt(const call *c, const hvd_options *given)
{
    hvd_room room = {.data = c->output, .capacity = c->count};
    switch (timed) {
    case BROADCAST: return hvd_broadcast(c->input, c->output, c->count, c->type, c->root, given);
    case ALLGATHER:
        return hvd_allgather(own_share(c, c->input), share_count(c), c->type, &room, given);
    case REDUCESCATTER:
        return hvd_reducescatter(c->input, own_share(c, c->output), c->count, c->type, c->op,
                                 given);
    case ALLTOALL: return hvd_alltoall(c->input, c->count, c->type, NULL, &room, given);
    default: return hvd_allreduce(c->input, c->output, c->count, c->type, c->op, given);
    }
}

static void halved_run(const contender *self, const call *wanted)
{
    require(attempt(wanted, &self->options));
}

hvd_codec_info halved_describe(const char *codec, size_t count)
{
    hvd_codec_info info = {.size = sizeof info};
    require(hvd_codec_describe(codec, count, &info));
    return info;
}

/* HVD_CODEC may have reached only some of the ranks. */
static hvd_codec_info choose(const char *codec)
{
    hvd_codec_info mine = {.size = sizeof mine};
    const char *text = codec ? codec : getenv("HVD_CODEC");
    char agreed[HVD_CODEC_NAME_SIZE] = "";
    if (text && hvd_codec_describe(text, 0, &mine) == HVD_OK)
        snprintf(agreed, sizeof agreed, "%s", mine.name);
    MPI_Allreduce(MPI_IN_PLACE, agreed, sizeof agreed, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    return halved_describe(*agreed ? agreed : "none", 0);
}

contender halved_contender(const memory *place, const char *codec, hvd_algorithm algorithm)
{
    contender made = {
        .name = codec ? codec : "Halved",
        .is_halved = true,
        .options = *HVD_OPTIONS(.codec = codec, .algorithm = algorithm, .stream = place->stream),
        .codec = choose(codec),
        .cannot = halved_cannot,
        .run = halved_run};
    made.options.name = made.codec.needs_name ? made.name : NULL;
    return made;
}

void halved_forget(const contender *who)
{
    if (who->options.name)
        require(hvd_state_drop(&who->options));
}

hvd_statistics halved_statistics(void)
{
    hvd_statistics statistics = HVD_STATISTICS_INIT;
    require(hvd_stats(&statistics));
    return statistics;
}
