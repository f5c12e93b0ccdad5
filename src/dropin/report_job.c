#include "src/dropin/report_job.h"

#include "src/dropin/choose.h"
#include "src/net/native.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- The command --------------------------------------------------------------------------- */

static void write_for_shell(FILE *to, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=/.,:@%";
    if (*text && !text[strspn(text, plain)]) {
        fputs(text, to);
        return;
    }
    fputc('\'', to);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", to);
        else
            fputc(*text, to);
    fputc('\'', to);
}

/* One that was cut short would be another command. */
static void read_command(char command[COMMAND_TEXT])
{
    FILE *from = fopen("/proc/self/cmdline", "re"), *to = fmemopen(command, COMMAND_TEXT, "w");
    char *argument = NULL;
    size_t room = 0;
    for (int i = 0; from && to && getdelim(&argument, &room, '\0', from) > 0; i++) {
        fputs(i ? " " : "", to);
        write_for_shell(to, argument);
    }
    free(argument);
    bool whole = from && to && ftell(to) < COMMAND_TEXT - 1 && !ferror(to);
    if (from)
        fclose(from);
    if ((to && fclose(to) != 0) || !whole)
        snprintf(command, COMMAND_TEXT, "PROGRAM [ARG...]");
}

void report_open(report *r, const settings *s)
{
    PMPI_Comm_rank(MPI_COMM_WORLD, &r->rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &r->size);
    r->ranks = 1;
    r->observing = s->observe.count > 0;
    r->audit = s->audit;
    r->threshold_stated = settings_decide_coding(s);
    r->least_coded = least_coded(s, &(mpi_call){.type = HVD_FLOAT32});
    if (s->codec.codec && !r->observing)
        memcpy(r->codec, s->codec.name, CODEC_NAME);
    memcpy(r->groups, s->calls, sizeof r->groups);
    read_command(r->command);
}

/* ---- The other ranks ----------------------------------------------------------------------- */

bool report_learn_link(communicator *world, report *r)
{
    if (comm_learn_link(world, "the report in MPI_Finalize") != HVD_OK)
        return false;
    const services *s = comm_services(world);
    const cost_level *network = &tuner_known_profile(s->tuner)->cluster.network;
    r->nodes = s->layout->nodes;
    r->node_size = s->layout->fullest;
    if (r->nodes > 1) {
        r->link.bytes_per_second = network->bandwidth;
        r->link.seconds = network->latency;
        snprintf(r->link.origin, sizeof r->link.origin, "%s", comm_link_origin(world));
    }
    return true;
}

/* Of the two, MPI gives the lower ranks' first. Their description of the job is the one kept. */
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void merge(void *lower, void *higher, int *count, MPI_Datatype *type)
{
    static report merged;
    (void)type;
    for (int i = 0; i < *count; i++) {
        merged = ((report *)lower)[i];
        report_merge(&merged, (report *)higher + i);
        ((report *)higher)[i] = merged;
    }
}

bool report_add_up(communicator *world, const report *mine, report *all)
{
    MPI_Datatype whole = MPI_DATATYPE_NULL;
    MPI_Op op = MPI_OP_NULL;
    bool done = !PMPI_Type_contiguous(sizeof *mine, MPI_BYTE, &whole) &&
                !PMPI_Type_commit(&whole) && !PMPI_Op_create(merge, false, &op) &&
                !PMPI_Reduce(mine, all, 1, whole, op, 0, mpi_comm_of(comm_net(world)));
    if (whole != MPI_DATATYPE_NULL)
        PMPI_Type_free(&whole);
    if (op != MPI_OP_NULL)
        PMPI_Op_free(&op);
    return done;
}
